// Bounds, overlaps and conversions. Each gives the same bits on any host.

#include "runtime/drivers/npu/simulator/Scratchpad.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace corbel::npu {
namespace {

using std::bit_cast;

struct Half {
  uint16_t bits;

  /// 2^-14, and what is added to an exponent on the way to 32 bits.
  static constexpr uint32_t leastNormal = 113 << 23, bias = 112 << 23;

  static Half from(float number) {
    uint32_t all = bit_cast<uint32_t>(number), magnitude = all & 0x7fffffff;
    // Adding a half rounds to a multiple of 2^-24, and leaves the multiple in the low bits.
    uint32_t subnormal = bit_cast<uint32_t>(bit_cast<float>(magnitude) + 0.5F) - 0x3f000000;
    uint32_t normal = (magnitude - bias + 0xfff + (magnitude >> 13 & 1)) >> 13;
    uint32_t rounded = magnitude < leastNormal ? subnormal : std::min(normal, 0x7c00U);
    return {
        static_cast<uint16_t>((all >> 16 & 0x8000) | (magnitude > 0x7f800000 ? 0x7e00 : rounded))};
  }

  explicit operator float() const {
    uint32_t shifted = (bits & 0x7fffU) << 13, exponent = bits & 0x7c00U;
    float subnormal = bit_cast<float>(shifted + leastNormal) - bit_cast<float>(leastNormal);
    uint32_t other = shifted + (exponent == 0x7c00 ? 2 * bias : bias);
    return bit_cast<float>((exponent == 0 ? bit_cast<uint32_t>(subnormal) : other) |
                           (bits & 0x8000U) << 16);
  }
};

struct BFloat {
  uint16_t bits;

  static BFloat from(float number) {
    auto all = bit_cast<uint32_t>(number);
    return {static_cast<uint16_t>(std::isnan(number) ? all >> 16 | 0x40
                                                     : (all + 0x7fff + (all >> 16 & 1)) >> 16)};
  }

  explicit operator float() const { return bit_cast<float>(uint32_t{bits} << 16); }
};

/// Calls `action` with an element of the type.
void withElement(Type type, auto action) {
  // clang-format off
  // NOLINTBEGIN(bugprone-branch-clone): it overlooks the types.
  switch (type) {
  case Type::I8:   return action(int8_t());
  case Type::U8:   return action(uint8_t());
  case Type::I16:  return action(int16_t());
  case Type::U16:  return action(uint16_t());
  case Type::I32:  return action(int32_t());
  case Type::U32:  return action(uint32_t());
  case Type::I64:  return action(int64_t());
  case Type::U64:  return action(uint64_t());
  case Type::F16:  return action(Half());
  case Type::BF16: return action(BFloat());
  case Type::F32:  return action(float());
  }
  // NOLINTEND(bugprone-branch-clone)
  // clang-format on
}

[[gnu::noinline]] int64_t saturate(float number, Type type) {
  if (std::isnan(number) || (number <= 0 && !isSigned(type)))
    return 0;
  uint64_t greatest = ~uint64_t{0} >> (64 - 8 * bytesOf(type) + isSigned(type));
  float limit = 2 * static_cast<float>((greatest >> 1) + 1);
  if (std::abs(number) >= limit)
    return static_cast<int64_t>(number > 0 ? greatest : ~greatest);
  return number < 0 ? static_cast<int64_t>(number)
                    : static_cast<int64_t>(static_cast<uint64_t>(number));
}

template <typename Element> Element fromFloat(float number, Type type) {
  if constexpr (std::integral<Element>)
    return static_cast<Element>(saturate(number, type));
  else if constexpr (std::same_as<Element, float>)
    return number;
  else
    return Element::from(number);
}

struct Extent {
  int64_t begin, end;
};

/// The sizes and strides are within the capacity, so this does not overflow.
Extent extentOf(const Matrix &matrix) {
  int64_t lastRow = matrix.rows - 1, lastColumn = matrix.columns - 1;
  bool isUp = matrix.rowStride < 0, isLeft = matrix.columnStride < 0;
  return {matrix.addressOf(isUp ? lastRow : 0, isLeft ? lastColumn : 0),
          matrix.addressOf(isUp ? 0 : lastRow, isLeft ? 0 : lastColumn) + bytesOf(matrix.type)};
}

} // namespace

void Scratchpad::claim(const Matrix &matrix) {
  if (matrix.isEmpty())
    return;
  if (std::max(matrix.rows, matrix.columns) > capacity || matrix.elements() > capacity)
    violation("overflow: ", matrix.rows, " x ", matrix.columns,
              " elements are more than the scratchpad's ", capacity, " bytes");
  if (matrix.isSplat)
    return;
  for (int64_t stride : {matrix.rowStride, matrix.columnStride})
    if (stride < -capacity / bytesOf(matrix.type) || stride > capacity / bytesOf(matrix.type))
      violation("overflow: a stride of ", stride, " leaves the scratchpad's ", capacity, " bytes");
  auto [begin, end] = extentOf(matrix);
  if (begin < 0 || end < begin || end > capacity)
    violation("overflow: it uses bytes ", begin, " to ", end - 1, " of a scratchpad of ", capacity);
  if ((matrix.address & (bytesOf(matrix.type) - 1)) != 0)
    violation("address ", matrix.address, " is not a multiple of ", bytesOf(matrix.type));
  if (end > used) {
    std::memset(at(used), 0xff, end - used);
    used = end;
  }
}

void Scratchpad::touch(RaceDetector &races, RaceDetector::Access access, Matrix matrix) const {
  if (!matrix.isInMemory())
    return;
  if (matrix.rowStride == 1 || matrix.columnStride == 0)
    matrix = matrix.transposed();
  if (matrix.rowStride == matrix.columns * matrix.columnStride)
    matrix.columns *= std::exchange(matrix.rows, 1);
  for (int64_t row = 0; row < (matrix.rowStride == 0 ? 1 : matrix.rows); ++row)
    races.touch(access, at(matrix.addressOf(row, 0)), bytesOf(matrix.type), matrix.columns,
                matrix.columnStride);
}

bool Scratchpad::overlap(const Matrix &first, const Matrix &second) const {
  if (!first.isInMemory() || !second.isInMemory())
    return false;
  Extent one = extentOf(first), other = extentOf(second);
  if (one.end <= other.begin || other.end <= one.begin)
    return false;
  // They may be interleaved, as two blocks of columns are. They overlap if they would race.
  try {
    RaceDetector races(2);
    touch(races, {.agent = 0, .isWrite = true}, first);
    touch(races, {.agent = 1, .isWrite = true}, second);
    return false;
  } catch (const RaceDetector::Race &) {
    return true;
  }
}

template <typename Number, typename Convert>
void Scratchpad::gather(const Matrix &matrix, Number *numbers, int64_t pitch,
                        Convert convert) const {
  withElement(matrix.type, [&]<typename Element>(Element element) {
    int64_t columns = matrix.columns, stride = matrix.columnStride;
    for (int64_t row = 0; row < matrix.rows; ++row) {
      const auto *first = matrix.isSplat ? reinterpret_cast<const std::byte *>(&matrix.address)
                                         : at(matrix.addressOf(row, 0));
      Number *line = numbers + row * pitch;
      auto get = [&](int64_t index) {
        std::memcpy(&element, first + index * int64_t{sizeof element}, sizeof element);
        return convert(element);
      };
      if (stride == 0)
        std::fill_n(line, columns, get(0));
      else
        for (int64_t column = 0; column < columns; ++column)
          line[column] = get(column * stride);
    }
  });
}

template <typename Number, typename Convert>
void Scratchpad::scatter(const Matrix &matrix, const Number *numbers, Convert convert) {
  withElement(matrix.type, [&]<typename Element>(Element element) {
    int64_t columns = matrix.columns, stride = matrix.columnStride * int64_t{sizeof element};
    for (int64_t row = 0; row < matrix.rows; ++row) {
      std::byte *first = at(matrix.addressOf(row, 0));
      for (int64_t column = 0; column < columns; ++column) {
        element = convert(element, numbers[row * columns + column]);
        std::memcpy(first + column * stride, &element, sizeof element);
      }
    }
  });
}

void Scratchpad::read(const Matrix &matrix, float *numbers, int64_t pitch) const {
  if (!matrix.isEmpty())
    gather(matrix, numbers, pitch, [](auto element) { return static_cast<float>(element); });
}

void Scratchpad::read(const Matrix &matrix, int64_t *numbers, Type type) const {
  if (matrix.isEmpty())
    return;
  gather(matrix, numbers, matrix.columns, [&]<typename Element>(Element element) {
    if constexpr (std::integral<Element>)
      return static_cast<int64_t>(element);
    else
      return saturate(static_cast<float>(element), type);
  });
  if (type != matrix.type)
    std::transform(numbers, numbers + matrix.elements(), numbers,
                   [&](int64_t number) { return wrap(number, type); });
}

void Scratchpad::write(const Matrix &matrix, const float *numbers) {
  scatter(matrix, numbers, [&]<typename Element>(Element, float number) {
    return fromFloat<Element>(number, matrix.type);
  });
}

void Scratchpad::write(const Matrix &matrix, const int64_t *numbers, Type type) {
  scatter(matrix, numbers, [&]<typename Element>(Element, int64_t number) {
    if constexpr (std::integral<Element>)
      return static_cast<Element>(number);
    else
      return fromFloat<Element>(type == Type::U64
                                    ? static_cast<float>(static_cast<uint64_t>(number))
                                    : static_cast<float>(number),
                                matrix.type);
  });
}

} // namespace corbel::npu
