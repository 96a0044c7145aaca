// The operations that a Number's operators build.

#include "compiler/math/Number.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

namespace corbel::expansion {
namespace {

bool isFloat(Number x) { return isa<FloatType>(x.elementType()); }

template <typename FloatOp, typename IntegerOp = FloatOp> Number binary(Operand a, Operand b) {
  Number x = a.beside(b), y = b.beside(a);
  return isFloat(x) ? x.build<FloatOp>(x.getValue(), y.getValue())
                    : x.build<IntegerOp>(x.getValue(), y.getValue());
}

Number compare(CmpFPredicate forFloats, CmpIPredicate forIntegers, Operand a, Operand b) {
  Number x = a.beside(b), y = b.beside(a);
  return isFloat(x) ? x.build<arith::CmpFOp>(forFloats, x.getValue(), y.getValue())
                    : x.build<arith::CmpIOp>(forIntegers, x.getValue(), y.getValue());
}

Number uniformLike(Number like, TypedAttr element) {
  if (auto vector = dyn_cast<VectorType>(like.getValue().getType()))
    element = DenseElementsAttr::get(vector, Attribute(element));
  return like.build<arith::ConstantOp>(element);
}

} // namespace

Type Number::elementType() const { return getElementTypeOrSelf(value); }

Type Number::withElement(Type element) const {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.clone(element) : element;
}

int Number::fractionBits() const {
  return int(cast<FloatType>(elementType()).getFPMantissaWidth()) - 1;
}

int Number::exponentBias() const {
  return APFloat::semanticsMaxExponent(cast<FloatType>(elementType()).getFloatSemantics());
}

Number Number::constant(double real) const {
  return uniformLike(*this, FloatAttr::get(elementType(), real));
}

Number Number::constant(int64_t integer) const {
  if (isFloat(*this))
    return constant(double(integer));
  APInt bits = APInt(64, integer).trunc(elementType().getIntOrFloatBitWidth());
  return uniformLike(*this, IntegerAttr::get(elementType(), bits));
}

Number Number::bits() const {
  Type integer = builder->getIntegerType(elementType().getIntOrFloatBitWidth());
  return build<arith::BitcastOp>(withElement(integer), value);
}

Number Number::asFloat(Type element) const {
  return build<arith::BitcastOp>(withElement(element), value);
}

Number Number::to(Type element) const {
  if (element == elementType())
    return *this;
  Type type = withElement(element);
  bool widens = element.getIntOrFloatBitWidth() > elementType().getIntOrFloatBitWidth();
  if (isFloat(*this))
    return widens ? build<arith::ExtFOp>(type, value) : build<arith::TruncFOp>(type, value);
  if (isa<FloatType>(element))
    return build<arith::SIToFPOp>(type, value);
  return widens ? build<arith::ExtUIOp>(type, value) : build<arith::TruncIOp>(type, value);
}

Number Operand::beside(const Operand &other) const {
  if (const auto *number = std::get_if<Number>(&content))
    return *number;
  Number like = std::get<Number>(other.content);
  const auto *real = std::get_if<double>(&content);
  return real ? like.constant(*real) : like.constant(std::get<int64_t>(content));
}

Number operator+(Operand a, Operand b) { return binary<arith::AddFOp, arith::AddIOp>(a, b); }
Number operator-(Operand a, Operand b) { return binary<arith::SubFOp, arith::SubIOp>(a, b); }
Number operator*(Operand a, Operand b) { return binary<arith::MulFOp, arith::MulIOp>(a, b); }
Number operator/(Operand a, Operand b) { return binary<arith::DivFOp>(a, b); }
Number operator-(Number a) { return a.build<arith::NegFOp>(a.getValue()); }

Number operator&(Operand a, Operand b) { return binary<arith::AndIOp>(a, b); }
Number operator|(Operand a, Operand b) { return binary<arith::OrIOp>(a, b); }
Number operator^(Operand a, Operand b) { return binary<arith::XOrIOp>(a, b); }
Number operator<<(Number a, int count) { return binary<arith::ShLIOp>(a, count); }
Number operator>>(Number a, int count) { return binary<arith::ShRUIOp>(a, count); }

Number operator<(Operand a, Operand b) {
  return compare(CmpFPredicate::OLT, CmpIPredicate::slt, a, b);
}
Number operator>(Operand a, Operand b) {
  return compare(CmpFPredicate::OGT, CmpIPredicate::sgt, a, b);
}
Number operator==(Operand a, Operand b) {
  return compare(CmpFPredicate::OEQ, CmpIPredicate::eq, a, b);
}
Number operator!=(Operand a, Operand b) {
  return compare(CmpFPredicate::UNE, CmpIPredicate::ne, a, b);
}

Number select(Number condition, Operand ifTrue, Operand ifFalse) {
  Number a = ifTrue.beside(ifFalse), b = ifFalse.beside(ifTrue);
  return a.build<arith::SelectOp>(condition.getValue(), a.getValue(), b.getValue());
}

Number atMost(Number x, double high) { return select(x > high, high, x); }
Number clamp(Number x, double low, double high) { return atMost(select(x < low, low, x), high); }

Number abs(Number x) { return x.build<math::AbsFOp>(x.getValue()); }
Number copySign(Number magnitude, Number sign) { return binary<math::CopySignOp>(magnitude, sign); }

Number fma(Number a, Operand b, Operand c) {
  Number factor = b.beside(a), addend = c.beside(a);
  return a.build<math::FmaOp>(a.getValue(), factor.getValue(), addend.getValue());
}

Number polynomial(Number x, ArrayRef<double> coefficients) {
  Number sum = x.constant(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = fma(sum, x, coefficient);
  return sum;
}

} // namespace corbel::expansion
