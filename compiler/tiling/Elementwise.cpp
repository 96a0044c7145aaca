// The graph's elementwise functions and element types, in terms of arith and math.

#include "compiler/tiling/Elementwise.h"

#include "compiler/Schedule.h"
#include "compiler/math/Functions.h"

using namespace mlir;

namespace corbel {
namespace {

using arith::CmpFPredicate;
using arith::CmpIPredicate;
using graph::MapKind;

Type like(Value tile, Type element) { return tile::typeOf(tile::sizesOf(tile), element); }

Value select(tile::Builder &b, Value condition, Value yes, Value no) {
  return arith::SelectOp::create(b, condition, yes, no);
}

Value resizeFloat(tile::Builder &b, Value x, Type to) {
  Type from = getElementTypeOrSelf(x);
  if (from == to)
    return x;
  if (from.getIntOrFloatBitWidth() < to.getIntOrFloatBitWidth())
    return arith::ExtFOp::create(b, like(x, to), x);
  return arith::TruncFOp::create(b, like(x, to), x);
}

Value resizeInteger(tile::Builder &b, Value x, Type to, bool fromUnsigned) {
  Type from = getElementTypeOrSelf(x);
  if (from == to)
    return x;
  if (from.getIntOrFloatBitWidth() > to.getIntOrFloatBitWidth())
    return arith::TruncIOp::create(b, like(x, to), x);
  if (fromUnsigned)
    return arith::ExtUIOp::create(b, like(x, to), x);
  return arith::ExtSIOp::create(b, like(x, to), x);
}

/// The low bits of each byte, extended as the packed integer `element` is.
Value extendPacked(tile::Builder &b, Value bytes, Type element) {
  int64_t bits = storedBits(element);
  if (isUnsigned(element))
    return arith::AndIOp::create(b, bytes, b.numberLike((1 << bits) - 1, bytes));
  Value spare = b.numberLike(double(8 - bits), bytes);
  return arith::ShRSIOp::create(b, arith::ShLIOp::create(b, bytes, spare), spare);
}

/// Minimum or maximum, keeping NaN. Against a number that is a compare and a select, which is one
/// instruction on most machines.
Value floatExtreme(tile::Builder &b, bool isMax, Value x, Value y) {
  auto isNumber = [](Value value) {
    APFloat number(0.0);
    return matchPattern(value, m_ConstantFloat(&number)) && !number.isNaN();
  };
  if (isNumber(x))
    std::swap(x, y);
  Value beats = arith::CmpFOp::create(b, isMax ? CmpFPredicate::OGT : CmpFPredicate::OLT, y, x);
  Value extreme = select(b, beats, y, x);
  if (isNumber(y))
    return extreme;
  return select(b, arith::CmpFOp::create(b, CmpFPredicate::UNO, y, y), y, extreme);
}

/// The remainder with the dividend's sign, by long division in f64 with digits of 26 bits. It is
/// exact for f32, and for f64 where the multiply-add is fused.
Value floatRemainder(tile::Builder &b, Value dividend, Value divisor) {
  Value x = math::AbsFOp::create(b, resizeFloat(b, dividend, b.getF64Type()));
  Value y = math::AbsFOp::create(b, resizeFloat(b, divisor, b.getF64Type()));
  // Enough for the largest number over the smallest.
  int64_t digits = getElementTypeOrSelf(dividend).isF64() ? 81 : 11;
  auto isLess = [&](Value p, Value q) {
    return arith::CmpFOp::create(b, CmpFPredicate::OLT, p, q);
  };
  Value place = b.loop(digits, y, [&](Expr, Value current) {
    Value next = arith::MulFOp::create(b, current, b.numberLike(0x1p26, y));
    return select(b, isLess(next, x), next, current);
  });
  Value rest = b.loop(digits, tile::Values{x, place}, [&](Expr, ValueRange carried) {
    Value left = carried[0], unit = carried[1];
    Value digit = math::FloorOp::create(b, arith::DivFOp::create(b, left, unit));
    Value less = math::FmaOp::create(b, arith::NegFOp::create(b, digit), unit, left);
    // The division may have rounded up to a whole number.
    less = select(b, isLess(less, b.numberLike(0, y)), arith::AddFOp::create(b, less, unit), less);
    Value next =
        select(b, isLess(y, unit), arith::MulFOp::create(b, unit, b.numberLike(0x1p-26, y)), y);
    return tile::Values{select(b, isLess(left, unit), left, less), next};
  })[0];
  return math::CopySignOp::create(b, resizeFloat(b, rest, getElementTypeOrSelf(dividend)),
                                  dividend);
}

/// A variance subtracts one square from another, and would magnify an ulp between pow and x * x.
Value floatPower(tile::Builder &b, Value x, Value y) {
  Value isSquare = arith::CmpFOp::create(b, CmpFPredicate::OEQ, y, b.numberLike(2, y));
  Value square = arith::MulFOp::create(b, x, x);
  return select(b, isSquare, square, math::PowFOp::create(b, x, y));
}

Value floatMap(tile::Builder &b, MapKind kind, Value x, Value y) {
  switch (kind) {
    // clang-format off
  case MapKind::Neg:   return arith::NegFOp::create(b, x);
  case MapKind::Abs:   return math::AbsFOp::create(b, x);
  case MapKind::Floor: return math::FloorOp::create(b, x);
  case MapKind::Ceil:  return math::CeilOp::create(b, x);
  case MapKind::Round: return math::RoundEvenOp::create(b, x);
  case MapKind::Sqrt:  return math::SqrtOp::create(b, x);
  case MapKind::Exp:   return math::ExpOp::create(b, x);
  case MapKind::Log:   return math::LogOp::create(b, x);
  case MapKind::Tanh:  return math::TanhOp::create(b, x);
  case MapKind::Erf:   return math::ErfOp::create(b, x);
  case MapKind::Sin:   return math::SinOp::create(b, x);
  case MapKind::Cos:   return math::CosOp::create(b, x);
  case MapKind::Add:   return arith::AddFOp::create(b, x, y);
  case MapKind::Sub:   return arith::SubFOp::create(b, x, y);
  case MapKind::Mul:   return arith::MulFOp::create(b, x, y);
  case MapKind::Div:   return arith::DivFOp::create(b, x, y);
  case MapKind::Rem:   return floatRemainder(b, x, y);
  case MapKind::Pow:   return floatPower(b, x, y);
  case MapKind::Min:   return floatExtreme(b, false, x, y);
  case MapKind::Max:   return floatExtreme(b, true, x, y);
  case MapKind::Eq:    return arith::CmpFOp::create(b, CmpFPredicate::OEQ, x, y);
  case MapKind::Ne:    return arith::CmpFOp::create(b, CmpFPredicate::UNE, x, y);
  case MapKind::Lt:    return arith::CmpFOp::create(b, CmpFPredicate::OLT, x, y);
  case MapKind::Le:    return arith::CmpFOp::create(b, CmpFPredicate::OLE, x, y);
  default:             llvm_unreachable("the verifier allows no other function of floats");
    // clang-format on
  }
}

/// Division that never traps: neither by zero, nor of the most negative number by -1.
Value integerDivision(tile::Builder &b, bool wantsRemainder, bool isSigned, Value x, Value y) {
  Value zero = b.numberLike(0, x), one = b.numberLike(1, x);
  Value byZero = arith::CmpIOp::create(b, CmpIPredicate::eq, y, zero);
  Value divisor = select(b, byZero, one, y);
  if (!isSigned)
    return wantsRemainder ? arith::RemUIOp::create(b, x, divisor).getResult()
                          : select(b, byZero, zero, arith::DivUIOp::create(b, x, divisor));
  Value negates = arith::CmpIOp::create(b, CmpIPredicate::eq, y, b.numberLike(-1, x));
  divisor = select(b, negates, one, divisor);
  if (wantsRemainder)
    return arith::RemSIOp::create(b, x, divisor);
  Value quotient =
      select(b, negates, arith::SubIOp::create(b, zero, x), arith::DivSIOp::create(b, x, divisor));
  return select(b, byZero, zero, quotient);
}

Value shift(tile::Builder &b, bool isLeft, bool isSigned, Value x, Value amount) {
  Value most = b.numberLike(getElementTypeOrSelf(x).getIntOrFloatBitWidth() - 1, x);
  Value bounded = arith::MinUIOp::create(b, amount, most);
  if (!isLeft && isSigned)
    return arith::ShRSIOp::create(b, x, bounded);
  Value shifted = isLeft ? arith::ShLIOp::create(b, x, bounded).getResult()
                         : arith::ShRUIOp::create(b, x, bounded).getResult();
  return select(b, arith::CmpIOp::create(b, CmpIPredicate::ule, amount, most), shifted,
                b.numberLike(0, x));
}

Value integerMap(tile::Builder &b, MapKind kind, bool isSigned, Value x, Value y) {
  auto compare = [&](CmpIPredicate ifSigned, CmpIPredicate ifUnsigned) -> Value {
    return arith::CmpIOp::create(b, isSigned ? ifSigned : ifUnsigned, x, y);
  };
  auto negate = [&]() -> Value { return arith::SubIOp::create(b, b.numberLike(0, x), x); };
  switch (kind) {
    // clang-format off
  case MapKind::Neg: return negate();
  case MapKind::Abs: return isSigned ? arith::MaxSIOp::create(b, x, negate()) : x;
  case MapKind::Add: return arith::AddIOp::create(b, x, y);
  case MapKind::Sub: return arith::SubIOp::create(b, x, y);
  case MapKind::Mul: return arith::MulIOp::create(b, x, y);
  case MapKind::Div: return integerDivision(b, false, isSigned, x, y);
  case MapKind::Rem: return integerDivision(b, true, isSigned, x, y);
  case MapKind::Min: return select(b, compare(CmpIPredicate::slt, CmpIPredicate::ult), x, y);
  case MapKind::Max: return select(b, compare(CmpIPredicate::sgt, CmpIPredicate::ugt), x, y);
  case MapKind::And: return arith::AndIOp::create(b, x, y);
  case MapKind::Or:  return arith::OrIOp::create(b, x, y);
  case MapKind::Xor: return arith::XOrIOp::create(b, x, y);
  case MapKind::Shl: return shift(b, true, isSigned, x, y);
  case MapKind::Shr: return shift(b, false, isSigned, x, y);
  case MapKind::Eq:  return compare(CmpIPredicate::eq, CmpIPredicate::eq);
  case MapKind::Ne:  return compare(CmpIPredicate::ne, CmpIPredicate::ne);
  case MapKind::Lt:  return compare(CmpIPredicate::slt, CmpIPredicate::ult);
  case MapKind::Le:  return compare(CmpIPredicate::sle, CmpIPredicate::ule);
  default:           llvm_unreachable("the verifier allows no other function of integers");
    // clang-format on
  }
}

} // namespace

Type storedType(Type element) {
  if (element.isF32() || element.isF64())
    return element;
  return IntegerType::get(element.getContext(), 8 * bytesPerElement(element));
}

Value fromStored(tile::Builder &b, Value tile, Type element) {
  if (element.isInteger(1))
    return arith::CmpIOp::create(b, CmpIPredicate::ne, tile, b.numberLike(0, tile));
  if (isMinifloat(element))
    return expansion::fromMinifloat({b, tile}, cast<FloatType>(element)).getValue();
  if (isa<IntegerType>(element))
    return isPacked(element) ? extendPacked(b, tile, element) : tile;
  return resizeFloat(b, b.createOrFold<arith::BitcastOp>(like(tile, element), tile),
                     computedType(element));
}

Value toStored(tile::Builder &b, Value tile, Type element) {
  if (isMinifloat(element))
    return expansion::toMinifloat({b, tile}, cast<FloatType>(element)).getValue();
  if (isPacked(element))
    return arith::AndIOp::create(b, tile, b.numberLike((1 << storedBits(element)) - 1, tile));
  if (isa<IntegerType>(element))
    return resizeInteger(b, tile, storedType(element), true);
  return b.createOrFold<arith::BitcastOp>(like(tile, storedType(element)),
                                          resizeFloat(b, tile, element));
}

Value emitNumber(tile::Builder &b, TypedAttr value, const tile::Sizes &sizes) {
  Type type = computedType(value.getType());
  if (auto number = dyn_cast<FloatAttr>(value))
    return b.number(number.getValue().isNaN() ? NAN : number.getValueAsDouble(), type, sizes);
  APSInt number(cast<IntegerAttr>(value).getValue(), isUnsigned(value.getType()));
  return b.constant(IntegerAttr::get(type, number.extOrTrunc(type.getIntOrFloatBitWidth())), sizes);
}

Value emitMap(tile::Builder &b, MapKind kind, Type element, ValueRange operands) {
  if (kind == MapKind::Select)
    return select(b, operands[0], operands[1], operands[2]);
  if (isa<FloatType>(element))
    return floatMap(b, kind, operands.front(), operands.back());
  return integerMap(b, kind, !isUnsigned(element), operands.front(), operands.back());
}

Value emitCast(tile::Builder &b, Value tile, Type from, Type to) {
  Type computed = computedType(to);
  if (to.isInteger(1))
    return emitMap(b, MapKind::Ne, from, {tile, b.numberLike(0, tile)});
  if (isa<FloatType>(to)) {
    if (isa<IntegerType>(from))
      tile = isUnsigned(from) ? arith::UIToFPOp::create(b, like(tile, computed), tile).getResult()
                              : arith::SIToFPOp::create(b, like(tile, computed), tile).getResult();
    // A narrow float is computed in f32, but a cast to it must still round.
    if (isMinifloat(to))
      return fromStored(b, toStored(b, tile, to), to);
    return resizeFloat(b, resizeFloat(b, tile, to), computed);
  }
  if (isPacked(to))
    return extendPacked(b, emitCast(b, tile, from, computed), to);
  if (isa<IntegerType>(from))
    return resizeInteger(b, tile, computed, isUnsigned(from));
  if (to.isUnsignedInteger(64))
    return arith::FPToUIOp::create(b, like(tile, computed), tile);
  // Through a wider signed integer, so that what does not fit wraps as it does in C.
  Type wide = b.getIntegerType(to.isUnsignedInteger(32) || to.isInteger(64) ? 64 : 32);
  return resizeInteger(b, arith::FPToSIOp::create(b, like(tile, wide), tile), computed, false);
}

Value emitQuickMax(tile::Builder &b, Value first, Value second) {
  return select(b, arith::CmpFOp::create(b, CmpFPredicate::OGT, first, second), first, second);
}

arith::AtomicRMWKind reductionKind(graph::Combiner combiner, Type element) {
  using enum arith::AtomicRMWKind;
  constexpr std::array floats = {addf, mulf, minimumf, maximumf};
  constexpr std::array signedIntegers = {addi, muli, mins, maxs};
  constexpr std::array unsignedIntegers = {addi, muli, minu, maxu};
  if (isa<FloatType>(element))
    return floats[size_t(combiner)];
  return (isUnsigned(element) ? unsignedIntegers : signedIntegers)[size_t(combiner)];
}

int64_t elementwiseCost(Operation *op) {
  constexpr int64_t transcendental = 16, irregular = 8;
  auto map = dyn_cast<graph::MapOp>(op);
  if (!map)
    return isa<graph::GatherOp, graph::PadOp, graph::ConcatOp>(op) ? irregular : 0;
  MapKind kind = map.getKind();
  if ((kind >= MapKind::Exp && kind <= MapKind::Cos) || kind == MapKind::Pow ||
      kind == MapKind::Rem)
    return transcendental;
  return kind == MapKind::Div || kind == MapKind::Cast ? irregular : 1;
}

} // namespace corbel
