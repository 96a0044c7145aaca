// Conversions between element types, as Cast and QuantizeLinear make them.

#include "compiler/import/operators/Casts.h"

#include "compiler/import/operators/Strings.h"

using namespace mlir;

namespace corbel::importer {
namespace {

/// The power of two that `x`, an f32 or f64, rounds to. It works on the bits, because the least of
/// them is a denormal in f32.
Tensor toPowerOfTwo(const Node &node, Tensor x, Type type) {
  constexpr int bias = 127, largest = 254, notANumber = 255;
  StringRef mode = node.choice("round_mode", {"up", "down", "nearest"});
  auto real = cast<FloatType>(x.type());
  int fraction = int(real.getFPMantissaWidth()) - 1;
  double one = std::ldexp(1, fraction);
  double carry = mode == "up" ? one - 1 : mode == "nearest" ? one / 2 : 0;

  Tensor magnitude = abs(x), isSmall = magnitude < 1;
  Tensor bits = where(isSmall, magnitude * 4, magnitude)
                    .bitcast(node.builder.getIntegerType(real.getWidth()));
  Tensor code = ((bits + carry) >> fraction) +
                (bias - APFloat::semanticsMaxExponent(real.getFloatSemantics()));
  code = where(isSmall, code - 2, code);
  code = node.flag("saturate", true) ? clamp(code, 0, largest)
                                     : where((code < 0) | (code > largest), notANumber, code);
  return where(notEqual(x, x), notANumber, code).cast(node.builder.getI8Type()).bitcast(type);
}

/// Out of range, where the specification has no answer, this gives 0 as onnx.reference does.
Tensor toPackedInteger(Tensor x, Type type) {
  int count = 1 << storedBits(type), least = type.isUnsignedInteger() ? 0 : -count / 2;
  return where((x > least - 1) & (x < least + count), x, 0).cast(type);
}

} // namespace

Tensor convert(const Node &node, Tensor x, Type type) {
  if (graph::isString(type))
    return x.type() == type ? x : formatNumbers(x);
  if (graph::isString(x.type()))
    x = parseNumbers(x, type);
  if (x.isFloat() && type.isInteger() && isPacked(type))
    return toPackedInteger(x.widen(), type);
  if (!isMinifloat(type))
    return x.cast(type);
  if (isa<Float8E8M0FNUType>(type))
    return x.type() == type ? x : toPowerOfTwo(node, x.real(), type);
  // A float of fewer bits has no infinity or NaN, and saturates of itself.
  if (isPacked(type) || !node.flag("saturate", true))
    return x.cast(type);
  double largest = APFloat::getLargest(cast<FloatType>(type).getFloatSemantics()).convertToDouble();
  return clamp(x.isFloat() ? x.widen() : x.cast(node.builder.getF32Type()), -largest, largest)
      .cast(type);
}

} // namespace corbel::importer
