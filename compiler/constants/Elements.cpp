// Loading and storing elements of every type.

#include "compiler/constants/Elements.h"

#include <bit>
#include <cmath>

using namespace mlir;

namespace corbel::constants {
namespace {

struct Boolean {
  uint8_t byte;

  Boolean() = default;
  explicit Boolean(double value) : byte(value != 0) {}
  explicit operator double() const { return byte != 0; }
};

struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;
  explicit BFloat16(double value) {
    // Whole models are narrowed from f32, for which APFloat is too slow.
    if (auto single = std::bit_cast<uint32_t>(float(value)); float(value) == value) {
      bits = (single + 0x7fff + (single >> 16 & 1)) >> 16;
      return;
    }
    APFloat rounded(value);
    bool losesInformation = false;
    rounded.convert(APFloat::BFloat(), APFloat::rmNearestTiesToEven, &losesInformation);
    bits = rounded.bitcastToAPInt().getZExtValue();
  }
  explicit operator double() const { return std::bit_cast<float>(uint32_t(bits) << 16); }
};

/// Calls `use` with a value of the C++ type that stores `type`.
template <typename Use> void withStorageType(Type type, Use use) {
  if (type.isF32())
    return use(float());
  if (type.isF64())
    return use(double());
  if (type.isF16())
    return use(_Float16());
  if (type.isBF16())
    return use(BFloat16());
  bool zeroExtends = isUnsigned(type);
  switch (type.getIntOrFloatBitWidth()) {
  case 1:
    return use(Boolean());
  case 8:
    return zeroExtends ? use(uint8_t{}) : use(int8_t{});
  case 16:
    return zeroExtends ? use(uint16_t{}) : use(int16_t{});
  case 32:
    return zeroExtends ? use(uint32_t{}) : use(int32_t{});
  default:
    return zeroExtends ? use(uint64_t{}) : use(int64_t{});
  }
}

/// A float of 8 bits or fewer, or an integer of fewer, has a byte to itself here. Its code is in
/// the low bits.
bool isCoded(Type type) { return isMinifloat(type) || isPacked(type); }

double decode(Type type, uint8_t byte) {
  APInt code = APInt(8, byte).trunc(type.getIntOrFloatBitWidth());
  auto real = dyn_cast<FloatType>(type);
  if (!real)
    return code.roundToDouble(!isUnsigned(type));
  // E8M0's NaN has no fraction, and would be converted to infinity.
  APFloat value(real.getFloatSemantics(), code);
  return value.isNaN() ? NAN : value.convertToDouble();
}

/// Truncates to 64 bits, signed or not. Out of their range, where C++ has no answer, it saturates.
uint64_t truncate(double value) {
  if (value >= 0)
    return value < 0x1p64 ? uint64_t(value) : UINT64_MAX;
  return value > -0x1p63 ? int64_t(value) : INT64_MIN;
}

template <typename To, typename From> To convert(From value) {
  if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>)
    return To(truncate(double(value)));
  else if constexpr (std::is_class_v<To> || std::is_class_v<From>)
    return To(double(value));
  else
    return To(value);
}

template <typename Number> uint8_t encode(Type type, Number value) {
  if (auto real = dyn_cast<FloatType>(type))
    return roundTo(real, double(value)).bitcastToAPInt().getZExtValue();
  return convert<uint8_t>(value);
}

} // namespace

template <typename Number> void load(Type type, Row row, MutableArrayRef<Number> values) {
  if (isCoded(type)) {
    std::array<std::optional<Number>, 256> decoded;
    for (size_t i = 0; i < values.size(); ++i) {
      auto byte = row.get<uint8_t>(i);
      if (!decoded[byte])
        decoded[byte] = convert<Number>(decode(type, byte));
      values[i] = *decoded[byte];
    }
    return;
  }
  withStorageType(type, [&]<typename Stored>(Stored) {
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = convert<Number>(row.get<Stored>(i));
  });
}

template <typename Number> void store(Type type, Row row, ArrayRef<Number> values) {
  if (isCoded(type)) {
    for (size_t i = 0; i < values.size(); ++i)
      row.set(i, encode(type, values[i]));
    return;
  }
  withStorageType(type, [&]<typename Stored>(Stored) {
    for (size_t i = 0; i < values.size(); ++i)
      row.set(i, convert<Stored>(values[i]));
  });
}

template void load(Type, Row, MutableArrayRef<double>);
template void load(Type, Row, MutableArrayRef<int64_t>);
template void load(Type, Row, MutableArrayRef<uint64_t>);
template void store(Type, Row, ArrayRef<double>);
template void store(Type, Row, ArrayRef<int64_t>);
template void store(Type, Row, ArrayRef<uint64_t>);

} // namespace corbel::constants
