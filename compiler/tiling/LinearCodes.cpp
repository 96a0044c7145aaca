// Decodes integer codes without shifting or converting them. A code is masked where it lies in its
// byte, and given the exponent at which its lowest bit counts for 1: that float is a power of two
// plus the code, and one subtraction takes away both the power and the zero point.

#include "compiler/tiling/LinearCodes.h"

#include "compiler/math/Number.h"

using namespace mlir;

namespace corbel {

using expansion::Number;
using graph::elementTypeOf;
using graph::MapKind;
using simplify::Access;

std::optional<LinearCodes> LinearCodes::match(Value weights) {
  Access product(weights);
  if (!product.is(MapKind::Mul) || !elementTypeOf(weights).isF32() ||
      !product.operand(0).is(MapKind::Cast))
    return std::nullopt;
  Access value = product.operand(0).operand(0);
  std::optional<Access> zeroPoints;
  if (!elementTypeOf(value.tensor).isSignlessInteger(32))
    return std::nullopt;
  if (value.is(MapKind::Sub)) {
    zeroPoints = value.operand(1);
    value = value.operand(0);
  }
  if (!value.is(MapKind::Cast))
    return std::nullopt;
  Access codes = value.operand(0);
  Type type = elementTypeOf(codes.tensor);
  if (!isa<BlockArgument>(codes.tensor) ||
      !(type.isInteger(2) || type.isInteger(4) || type.isInteger(8)))
    return std::nullopt;
  return LinearCodes(codes, zeroPoints, product.operand(1));
}

Value LinearCodes::centered(tile::Builder &b, Emitter emitter, IndexRef index,
                            const Site &site) const {
  constexpr int fractionBits = 23, bias = 127;
  Type type = elementTypeOf(codes.tensor), i32 = b.getI32Type(), f32 = b.getF32Type();
  int64_t bits = storedBits(type), count = elementsPerGroup(type);
  Address address = *emitter.addressOf(codes.tensor);
  Expr offset = recombine(address.offset.at(applyMap(codes.index, index)));
  bool isInside = tile::simplifyConditions(within(offset, address.size)).empty();
  Number byte(b, b.load(address.buffer, floorDiv(offset, count), isInside ? Index() : site.guards,
                        site.sizes));

  Number shift(b, arith::IndexCastOp::create(b, tile::typeOf(site.sizes, i32),
                                             b.index(mod(offset, count) * bits, site.sizes)));
  auto inPlace = [&](int64_t field) {
    return shift.build<arith::ShLIOp>(shift.constant(field).getValue(), shift.getValue());
  };
  // Flipping its sign bit makes a signed code unsigned, and larger by that bit.
  Number origin = (bias + fractionBits - shift) << fractionBits |
                  inPlace(type.isUnsignedInteger() ? 0 : 1 << (bits - 1));
  Number raised = ((byte.to(i32) & inPlace((1 << bits) - 1)) ^ origin).asFloat(f32),
         zero = origin.asFloat(f32);
  if (zeroPoints)
    zero =
        zero + Number(b, emitter.emit(zeroPoints->tensor, applyMap(zeroPoints->index, index), site))
                   .to(f32);
  return (raised - zero).getValue();
}

bool LinearCodes::scaleVariesAlong(Expr variable, IndexRef index) const {
  return llvm::any_of(accessesOf(scales.tensor, applyMap(scales.index, index)),
                      [&](Expr access) { return access.dependsOn(variable); });
}

} // namespace corbel
