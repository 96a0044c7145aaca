// The element types of tensors: their numbers, and rounding to them.

#include "dialects/graph/Elements.h"

#include "llvm/ADT/APFloat.h"

#include <cmath>

using namespace mlir;

namespace corbel {
namespace {

template <typename Float> Type real(MLIRContext *context) { return Float::get(context); }
template <unsigned Width, IntegerType::SignednessSemantics Sign = IntegerType::Signless>
Type integer(MLIRContext *context) {
  return IntegerType::get(context, Width, Sign);
}
Type none(MLIRContext *) { return {}; }

constexpr auto noSign = IntegerType::Unsigned;

/// In the order of their numbers. A string is an `si32` handle, and complex numbers have no type.
constexpr auto types = std::to_array<Type (*)(MLIRContext *)>({
    none,
    real<Float32Type>,
    integer<8, noSign>,
    integer<8>,
    integer<16, noSign>,
    integer<16>,
    integer<32>,
    integer<64>,
    integer<32, IntegerType::Signed>,
    integer<1>,
    real<Float16Type>,
    real<Float64Type>,
    integer<32, noSign>,
    integer<64, noSign>,
    none,
    none,
    real<BFloat16Type>,
    real<Float8E4M3FNType>,
    real<Float8E4M3FNUZType>,
    real<Float8E5M2Type>,
    real<Float8E5M2FNUZType>,
    integer<4, noSign>,
    integer<4>,
    real<Float4E2M1FNType>,
    real<Float8E8M0FNUType>,
    integer<2, noSign>,
    integer<2>,
    real<Float6E2M3FNType>,
    real<Float6E3M2FNType>,
});

} // namespace

Type typeNumbered(MLIRContext *context, int64_t number) {
  return uint64_t(number) < types.size() ? types[number](context) : Type();
}

int32_t numberOfType(Type element) {
  auto matches = [&](auto make) { return make(element.getContext()) == element; };
  return int32_t(llvm::find_if(types, matches) - types.begin());
}

APFloat roundTo(FloatType type, double value) {
  const llvm::fltSemantics &semantics = type.getFloatSemantics();
  if (isa<Float8E8M0FNUType>(type)) {
    constexpr int bias = 127, notANumber = 255;
    int exponent = std::isnan(value) ? notANumber : std::ilogb(value);
    return {semantics, APInt(8, std::clamp(exponent, -bias, notANumber - bias) + bias)};
  }
  if (!APFloat::semanticsHasNaN(semantics)) {
    double largest = APFloat::getLargest(semantics).convertToDouble();
    value = std::isnan(value) ? -0.0 : std::clamp(value, -largest, largest);
  }
  APFloat rounded(value);
  bool losesInformation = false;
  rounded.convert(semantics, APFloat::rmNearestTiesToEven, &losesInformation);
  return rounded;
}

} // namespace corbel
