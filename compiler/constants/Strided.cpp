// Strided host tensors, and their cache-oblivious traversal.

#include "compiler/constants/Strided.h"

using namespace mlir;

namespace corbel::constants {
namespace {

/// A traversal has at most a result and the three operands of a selection.
template <typename T> using PerTensor = SmallVector<T, 4>;

struct Loop {
  int64_t count;
  PerTensor<int64_t> strides;

  /// The bytes that the loop covers in the tensor where it covers fewest. Halving the loop with the
  /// widest span breaks up the least of what is contiguous.
  int64_t span() const {
    int64_t least = 0;
    for (int64_t stride : strides)
      if (stride != 0 && (least == 0 || std::abs(stride) < least))
        least = std::abs(stride);
    return least * count;
  }
};

class Traversal {
public:
  Traversal(ArrayRef<Strided> tensors, function_ref<void(ArrayRef<Row>, int64_t)> visit)
      : visit(visit) {
    for (auto [axis, count] : llvm::enumerate(tensors.front().shape)) {
      Loop loop{count, {}};
      for (const Strided &tensor : tensors)
        loop.strides.push_back(tensor.strides[axis]);
      if (count != 1)
        appendMerging(loop);
    }
    if (loops.empty())
      loops.push_back({1, PerTensor<int64_t>(tensors.size(), 0)});
    for (auto [tensor, stride] : llvm::zip_equal(tensors, loops.back().strides))
      rows.push_back({tensor.data, stride});
  }

  /// Halves the remaining loops until they make one block.
  void run() {
    int64_t size = 1;
    for (const Loop &loop : loops)
      size *= loop.count;
    if (size <= blockElements)
      return runBlock(loops);
    Loop &widest = *std::ranges::max_element(
        loops, {}, [](const Loop &loop) { return loop.count > 1 ? loop.span() : -1; });
    int64_t count = widest.count, half = count / 2;
    widest.count = half;
    run();
    advance(widest, half);
    widest.count = count - half;
    run();
    advance(widest, -half);
    widest.count = count;
  }

private:
  void appendMerging(Loop inner) {
    auto continues = [&](int64_t outer, int64_t stride) { return outer == stride * inner.count; };
    if (!loops.empty() && std::ranges::equal(loops.back().strides, inner.strides, continues))
      inner.count *= loops.pop_back_val().count;
    loops.push_back(inner);
  }

  void advance(const Loop &loop, int64_t steps) {
    for (size_t k = 0; k < rows.size(); ++k)
      rows[k].data += steps * loop.strides[k];
  }

  void runBlock(ArrayRef<Loop> nest) {
    const Loop &outer = nest.front();
    if (nest.size() == 1)
      return visit(rows, outer.count);
    for (int64_t i = 0; i < outer.count; ++i, advance(outer, 1))
      runBlock(nest.drop_front());
    advance(outer, -outer.count);
  }

  SmallVector<Loop, 6> loops;
  PerTensor<Row> rows;
  function_ref<void(ArrayRef<Row>, int64_t)> visit;
};

template <typename T> void copyElements(Row to, Row from, int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    to.set(i, from.get<T>(i));
}

} // namespace

std::optional<Strided> Strided::allocate(Type element, ArrayRef<int64_t> shape) {
  Strided result = rowMajor(element, shape, nullptr);
  result.data = static_cast<char *>(std::malloc(result.size() * bytesPerElement(element) + 1));
  result.owner = std::shared_ptr<void>(result.data, std::free);
  return result.data ? std::optional(result) : std::nullopt;
}

Strided Strided::rowMajor(Type element, ArrayRef<int64_t> shape, const char *data) {
  Sizes strides(shape.size());
  int64_t stride = bytesPerElement(element);
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis])
    strides[axis] = stride;
  return {element, Sizes(shape), strides, const_cast<char *>(data), nullptr};
}

int64_t Strided::size() const { return llvm::product_of(shape, int64_t(1)); }

bool Strided::isRowMajor() const {
  Sizes expected = rowMajor(element, shape, data).strides;
  return llvm::all_of(llvm::seq(shape.size()), [&](size_t axis) {
    return shape[axis] == 1 || strides[axis] == expected[axis];
  });
}

Strided Strided::box(ArrayRef<int64_t> start, ArrayRef<int64_t> sizes) const {
  Strided result = *this;
  result.shape.assign(sizes);
  for (auto [position, stride] : llvm::zip_equal(start, strides))
    result.data += position * stride;
  return result;
}

Strided Strided::repeated(int64_t axis, int64_t count) const {
  Strided result = *this;
  result.shape.insert(result.shape.begin() + axis, count);
  result.strides.insert(result.strides.begin() + axis, 0);
  return result;
}

void forEachRow(ArrayRef<Strided> tensors, function_ref<void(ArrayRef<Row>, int64_t)> visit) {
  if (tensors.front().size() != 0)
    Traversal(tensors, visit).run();
}

void copyRow(Row to, Row from, int64_t count, int64_t elementBytes) {
  if (to.stride == elementBytes && from.stride == elementBytes)
    std::memcpy(to.data, from.data, count * elementBytes);
  else if (elementBytes == 1)
    copyElements<uint8_t>(to, from, count);
  else if (elementBytes == 2)
    copyElements<uint16_t>(to, from, count);
  else if (elementBytes == 4)
    copyElements<uint32_t>(to, from, count);
  else
    copyElements<uint64_t>(to, from, count);
}

void copy(const Strided &to, const Strided &from) {
  int64_t elementBytes = bytesPerElement(to.element);
  forEachRow({to, from}, [&](ArrayRef<Row> rows, int64_t count) {
    copyRow(rows[0], rows[1], count, elementBytes);
  });
}

std::optional<Strided> toRowMajor(const Strided &tensor) {
  if (tensor.isRowMajor())
    return tensor;
  std::optional<Strided> result = Strided::allocate(tensor.element, tensor.shape);
  if (result)
    copy(*result, tensor);
  return result;
}

} // namespace corbel::constants
