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
  if (!(isa<BlockArgument>(codes.tensor) || codes.tensor.getDefiningOp<graph::PackOp>()) ||
      !(type.isInteger(2) || type.isInteger(4) || type.isInteger(8)))
    return std::nullopt;
  return LinearCodes(codes, zeroPoints, product.operand(1));
}

std::pair<Value, Expr> LinearCodes::byteOf(const Emitter &emitter, IndexRef index) const {
  Address address = *emitter.addressOf(stored.tensor);
  Expr offset = recombine(address.offset.at(applyMap(stored.index, index)));
  return {address.buffer, floorDiv(offset, elementsPerGroup(codeType()))};
}

std::pair<Value, Expr> LinearCodes::load(tile::Builder &b, const Emitter &emitter, IndexRef index,
                                         const Site &site) const {
  int64_t count = elementsPerGroup(codeType());
  Address address = *emitter.addressOf(stored.tensor);
  Expr offset = recombine(address.offset.at(applyMap(stored.index, index)));
  bool isInside = tile::simplifyConditions(within(offset, address.size)).empty();
  return {
      b.load(address.buffer, floorDiv(offset, count), isInside ? Index() : site.guards, site.sizes),
      mod(offset, count) * storedBits(codeType())};
}

Value LinearCodes::codes(tile::Builder &b, const Emitter &emitter, IndexRef index,
                         const Site &site) const {
  auto [bytes, bit] = load(b, emitter, index, site);
  if (!isPacked(codeType()))
    return bytes;
  Value shift = arith::IndexCastOp::create(b, bytes.getType(), b.index(bit, site.sizes));
  return (Number(b, arith::ShRUIOp::create(b, bytes, shift)) & ((1 << storedBits(codeType())) - 1))
      .getValue();
}

Value LinearCodes::zero(tile::Builder &b, Emitter emitter, IndexRef index, const Site &site) const {
  if (!zeroPoints)
    return b.number(0, b.getF32Type(), site.sizes);
  return Number(b, emitter.emit(zeroPoints->tensor, applyMap(zeroPoints->index, index), site))
      .to(b.getF32Type())
      .getValue();
}

std::optional<double> LinearCodes::constantZero() const {
  if (!zeroPoints)
    return 0;
  auto splat = zeroPoints->tensor.getDefiningOp<graph::SplatOp>();
  return splat ? std::optional(double(cast<IntegerAttr>(splat.getValue()).getInt())) : std::nullopt;
}

Value LinearCodes::centered(tile::Builder &b, const Emitter &emitter, IndexRef index,
                            const Site &site) const {
  constexpr int fractionBits = 23, bias = 127;
  Type type = codeType(), i32 = b.getI32Type(), f32 = b.getF32Type();
  int64_t bits = storedBits(type);
  auto [bytes, bit] = load(b, emitter, index, site);
  Number byte(b, bytes);
  Number shift(
      b, arith::IndexCastOp::create(b, tile::typeOf(site.sizes, i32), b.index(bit, site.sizes)));
  auto inPlace = [&](int64_t field) {
    return shift.build<arith::ShLIOp>(shift.constant(field).getValue(), shift.getValue());
  };
  // Flipping its sign bit makes a signed code unsigned, and larger by that bit.
  Number origin = (bias + fractionBits - shift) << fractionBits |
                  inPlace(type.isUnsignedInteger() ? 0 : 1 << (bits - 1));
  Number raised = ((byte.to(i32) & inPlace((1 << bits) - 1)) ^ origin).asFloat(f32),
         base = origin.asFloat(f32);
  if (zeroPoints)
    base = base + Number(b, zero(b, emitter, index, site));
  return (raised - base).getValue();
}

static bool variesAlong(const Access &parameter, Expr variable, IndexRef index) {
  if (parameter.tensor.getDefiningOp<graph::SplatOp>())
    return false;
  if (auto map = parameter.tensor.getDefiningOp<graph::MapOp>())
    return llvm::any_of(llvm::seq(map->getNumOperands()), [&](unsigned number) {
      return variesAlong(parameter.operand(number), variable, index);
    });
  return llvm::any_of(applyMap(parameter.index, index),
                      [&](Expr e) { return e.dependsOn(variable); });
}

bool LinearCodes::scaleVariesAlong(Expr variable, IndexRef index) const {
  return variesAlong(scales, variable, index);
}

bool LinearCodes::zeroVariesAlong(Expr variable, IndexRef index) const {
  return zeroPoints && variesAlong(*zeroPoints, variable, index);
}

} // namespace corbel
