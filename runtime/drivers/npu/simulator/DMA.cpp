// Walks a transfer's box a line at a time: guards clip a line, and what is left moves as one.

#include "runtime/drivers/npu/simulator/DMA.h"

#include "runtime/drivers/npu/simulator/Integers.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace corbel::npu {
namespace {

/// Where a walk is: in elements, or the value of each guard.
struct Point {
  int64_t far, near, index;
  std::array<int64_t, maxGuards> guards;
};

/// Elements that are `stride` elements apart.
struct Line {
  std::byte *first;
  int64_t stride;
};

template <size_t Bytes> void copyEach(Line to, Line from, int64_t count) {
  for (int64_t index = 0; index < count; ++index)
    std::memmove(to.first + index * to.stride * int64_t{Bytes},
                 from.first + index * from.stride * int64_t{Bytes}, Bytes);
}

class Walk : Mover {
public:
  explicit Walk(const Mover &mover) : Mover(mover) {}

  Traffic run() {
    if (std::ranges::none_of(box.axes, [](const Box::Axis &axis) { return axis.count == 0; }))
      walk(0, {box.offset, 0, 0, box.guardStarts});
    return traffic;
  }

private:
  void walk(size_t depth, Point point) {
    if (depth == box.axes.size())
      return moveLine(point, {.count = 1, .farStride = 1, .nearStride = 1});
    const Box::Axis &axis = box.axes[depth];
    if (depth + 1 == box.axes.size() && axis.indexStride == 0)
      return moveLine(point, axis);
    for (int64_t step = 0; step < axis.count; ++step) {
      walk(depth + 1, point);
      point.far += axis.farStride;
      point.near += axis.nearStride;
      point.index += axis.indexStride;
      for (size_t guard = 0; guard < guardCount; ++guard)
        point.guards[guard] += axis.guardSteps[guard];
    }
  }

  void moveLine(const Point &point, const Box::Axis &axis) {
    int64_t index = transfer.indices ? readIndex(point.index) : 0;
    int64_t begin = 0, end = index < 0 ? 0 : axis.count;
    for (size_t guard = 0; guard < guardCount; ++guard) {
      int64_t value = point.guards[guard], step = axis.guardSteps[guard];
      if (step > 0 && value < 0)
        begin = std::max(begin, ceilDivide(-value, step));
      else if (value < 0)
        end = 0;
      else if (step < 0)
        end = std::min(end, value / -step + 1);
    }
    begin = std::min(begin, end);
    pad(point.near, axis.nearStride, begin);
    if (begin < end)
      move(point.far + index + begin * axis.farStride, point.near + begin * axis.nearStride, axis,
           end - begin);
    pad(point.near + end * axis.nearStride, axis.nearStride, axis.count - end);
  }

  int64_t readIndex(int64_t position) {
    Line line = inScratchpad(Type::I64, box.indices + 8 * position, 1, 1, /*isWrite=*/false);
    int64_t index = 0;
    if (races)
      std::memcpy(&index, line.first, sizeof index);
    return index;
  }

  void pad(int64_t near, int64_t stride, int64_t count) {
    if (count == 0 || transfer.isStore)
      return;
    int64_t padding = box.padding;
    copy(inScratchpad(type, box.address + near * size, stride, count, /*isWrite=*/true),
         {reinterpret_cast<std::byte *>(&padding), 0}, count);
    traffic.nearBytes += count * size;
    traffic.runs += stride == 1 ? near != nextNear : count;
    nextNear = near + count;
  }

  void move(int64_t far, int64_t near, const Box::Axis &axis, int64_t count) {
    bool isStore = transfer.isStore;
    Line nearLine = inScratchpad(type, box.address + near * size, axis.nearStride, count, !isStore);
    Line farLine = buffer ? inBuffer(far, axis.farStride, count)
                          : inScratchpad(type, far * size, axis.farStride, count, isStore);
    copy(isStore ? farLine : nearLine, isStore ? nearLine : farLine, count);

    // Indices that are not known are not taken to be neighbours.
    bool continues = far == nextFar && near == nextNear && (races || !transfer.indices);
    traffic.runs += axis.farStride == 1 && axis.nearStride == 1 ? !continues : count;
    traffic.nearBytes += count * size;
    nextFar = far + count;
    nextNear = near + count;
  }

  void copy(Line to, Line from, int64_t count) const {
    if (!races)
      return;
    if (to.stride == 1 && from.stride == 1)
      std::memmove(to.first, from.first, count * size);
    else
      std::array{copyEach<1>, copyEach<2>, copyEach<4>, copyEach<8>}[sizeLog](to, from, count);
  }

  Line inScratchpad(Type element, int64_t address, int64_t stride, int64_t count, bool isWrite) {
    scratchpad.claim({.type = element,
                      .rows = 1,
                      .columns = count,
                      .address = address,
                      .columnStride = count > 1 ? stride : 0});
    if (races)
      races->touch({access.agent, isWrite, access.instruction}, scratchpad.at(address),
                   bytesOf(element), count, stride);
    return {scratchpad.at(address), stride};
  }

  Line inBuffer(int64_t first, int64_t stride, int64_t count) {
    if (transfer.isStore && buffer->isReadOnly)
      violation("it writes to buffer ", transfer.buffer, ", which is an input or a weight");
    countTraffic(first, stride, count);
    if (transfer.indices && !races)
      return {};
    auto elements = static_cast<int64_t>(buffer->bytes.size() >> sizeLog);
    for (int64_t element : {first, first + (count - 1) * stride})
      if (element < 0 || element >= elements || (count > 1 && std::abs(stride) >= elements))
        violation("overflow: it uses element ", element, " of buffer ", transfer.buffer,
                  ", which has ", elements);
    Line line = {buffer->bytes.data() + first * size, stride};
    if (races && !buffer->isReadOnly)
      races->touch({access.agent, transfer.isStore, access.instruction}, line.first, size, count,
                   stride);
    return line;
  }

  void countTraffic(int64_t first, int64_t stride, int64_t count) {
    if (transfer.indices && !races)
      lastBurst = -1;
    traffic.farBytes += (stride == 0 ? 1 : count) * size;
    // Twice the sum of the elements' numbers, which does not depend on how lines are cut.
    traffic.fingerprint += count * (2 * first + (count - 1) * stride);
    if (stride == 0 || stride == 1)
      return countStretch(first * size, (stride == 0 ? 1 : count) * size);
    for (int64_t index = 0; index < count; ++index)
      countStretch((first + index * stride) * size, size);
  }

  /// A burst that the last stretch ended in is not moved again.
  void countStretch(int64_t offset, int64_t bytes) {
    int64_t onChip = std::clamp<int64_t>(buffer->onChipBytes - offset, 0, bytes);
    traffic.sharedBytes += onChip;
    if (onChip == bytes)
      return;
    int64_t first = (offset + onChip) / burstBytes, last = (offset + bytes - 1) / burstBytes;
    traffic.dramBytes += (last - first + (first != lastBurst)) * burstBytes;
    lastBurst = last;
  }

  const int64_t size = transfer.elementBytes;
  const int sizeLog = std::countr_zero(transfer.elementBytes);
  const Type type = std::array{Type::U8, Type::U16, Type::U32, Type::U64}[sizeLog];
  const size_t guardCount = transfer.guards.size();
  Traffic traffic;
  int64_t nextFar = INT64_MIN, nextNear = INT64_MIN, lastBurst = -1;
};

} // namespace

Traffic perform(const Mover &mover) { return Walk(mover).run(); }

} // namespace corbel::npu
