// Selects vector instructions for elementwise operations.

#include "targets/npu/Arithmetic.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace corbel::npu {
namespace {

using arith::CmpFPredicate;
using arith::CmpIPredicate;

Type withSign(Type integer, bool hasSign) { return Type(size_t(integer) / 2 * 2 + !hasSign); }

bool isBoolean(Value value) { return getElementTypeOrSelf(value).isInteger(1); }

struct Function {
  VectorOp op;
  bool isUnsigned = false;
};

std::optional<Function> functionOf(Operation *op) {
  using enum VectorOp;
  static const llvm::StringMap<Function> functions = {{"addf", {Add}},
                                                      {"addi", {Add}},
                                                      {"subf", {Sub}},
                                                      {"subi", {Sub}},
                                                      {"mulf", {Mul}},
                                                      {"muli", {Mul}},
                                                      {"divf", {Div}},
                                                      {"divsi", {Div}},
                                                      {"divui", {Div, true}},
                                                      {"remsi", {Rem}},
                                                      {"remui", {Rem, true}},
                                                      {"minimumf", {Min}},
                                                      {"maximumf", {Max}},
                                                      {"minnumf", {MinNumber}},
                                                      {"maxnumf", {MaxNumber}},
                                                      {"minsi", {Min}},
                                                      {"maxsi", {Max}},
                                                      {"minui", {Min, true}},
                                                      {"maxui", {Max, true}},
                                                      {"andi", {And}},
                                                      {"ori", {Or}},
                                                      {"xori", {Xor}},
                                                      {"shli", {ShiftLeft}},
                                                      {"shrsi", {ShiftRight}},
                                                      {"shrui", {ShiftRight, true}},
                                                      {"fma", {MultiplyAdd}},
                                                      {"negf", {Negate}},
                                                      {"absf", {Abs}},
                                                      {"floor", {Floor}},
                                                      {"ceil", {Ceil}},
                                                      {"roundeven", {RoundEven}},
                                                      {"sqrt", {Sqrt}},
                                                      {"exp", {Exp}},
                                                      {"log", {Log}},
                                                      {"tanh", {Tanh}},
                                                      {"erf", {Erf}},
                                                      {"sin", {Sin}},
                                                      {"cos", {Cos}},
                                                      {"powf", {Pow}}};
  auto found = functions.find(op->getName().stripDialect());
  return found == functions.end() ? std::nullopt : std::optional(found->second);
}

class Selector {
public:
  Selector(VectorUnit &vector, Operation *op, ArrayRef<Tile> operands, std::optional<Tile> place)
      : vector(vector), op(op), x(operands), place(place), result(op->getResult(0)),
        to(typeOf(result.getType())) {}

  std::optional<Tile> run() {
    if (std::optional<Function> function = functionOf(op))
      return apply(*function);
    return TypeSwitch<Operation *, std::optional<Tile>>(op)
        .Case([&](arith::ConstantOp constant) { return splat(constant); })
        .Case<mlir::vector::BroadcastOp, arith::ExtFOp>([&](auto) { return x[0]; })
        .Case<arith::ExtSIOp, arith::SIToFPOp>([&](auto) { return widen(true); })
        .Case<arith::ExtUIOp, arith::UIToFPOp>([&](auto) { return widen(false); })
        .Case([&](arith::IndexCastOp) {
          return bytesOf(to) < bytesOf(from()) ? narrow() : widen(true);
        })
        .Case([&](arith::TruncIOp) { return narrow(); })
        .Case([&](arith::TruncFOp) { return x[0].type == to ? x[0] : convert(Type::F32, to); })
        .Case([&](arith::FPToSIOp) { return convert(Type::F32, to); })
        .Case([&](arith::FPToUIOp) { return convert(Type::F32, withSign(to, false)); })
        .Case([&](arith::BitcastOp) { return exact(x[0], from()).as(to); })
        .Case([&](arith::SelectOp) {
          return emit(VectorOp::Select, computedTypeOf(result.getType()), {x[1], x[2], x[0]});
        })
        .Case([&](arith::CmpIOp comparison) { return compare(comparison.getPredicate()); })
        .Case([&](arith::CmpFOp comparison) { return compare(comparison.getPredicate()); })
        .Case([&](math::CopySignOp) { return copySign(); })
        .Default([](Operation *) { return std::nullopt; });
  }

private:
  Type from() const { return typeOf(op->getOperand(0).getType()); }

  /// A result that is only narrowed is written narrow at once.
  Tile emit(VectorOp function, Type type, ArrayRef<Tile> sources) {
    Type written = to;
    if (Operation *user = result.hasOneUse() ? *result.user_begin() : nullptr;
        isa_and_nonnull<arith::TruncFOp, arith::TruncIOp>(user) && !isBoolean(user->getResult(0)))
      written = typeOf(user->getResult(0).getType());
    Tile tile = place ? *place : vector.allocateFor(written, sources);
    vector.map(function, type, sources, tile);
    return tile;
  }

  Tile lowestBit(const Tile &tile) {
    return vector.map(VectorOp::And, Type::U8, {tile, Tile::splat(Type::U8, 1)});
  }

  Tile apply(Function function) {
    Type type = computedTypeOf(result.getType());
    if (function.isUnsigned)
      type = withSign(type, false);
    if (isBoolean(result) && (function.op == VectorOp::Add || function.op == VectorOp::Sub))
      function.op = VectorOp::Xor;
    return emit(function.op, type, x);
  }

  std::optional<Tile> splat(arith::ConstantOp constant) {
    Attribute value = constant.getValue();
    if (auto elements = dyn_cast<SplatElementsAttr>(value))
      value = elements.getSplatValue<Attribute>();
    if (auto number = dyn_cast<FloatAttr>(value))
      return Tile::splat(to, number.getValue().bitcastToAPInt().getSExtValue());
    if (auto number = dyn_cast<IntegerAttr>(value))
      return Tile::splat(to, isBoolean(result) ? !number.getValue().isZero()
                                               : number.getValue().getSExtValue());
    return std::nullopt;
  }

  Tile exact(const Tile &tile, Type type) {
    return !tile.slot && tile.type == type ? tile : vector.stored(tile, type);
  }

  Tile convert(Type through, Type type) {
    Tile tile = vector.allocateFor(type, x);
    vector.map(VectorOp::Move, through, x, tile);
    return tile;
  }

  /// Readers extend by the tile's own sign.
  Tile widen(bool isSignedSource) {
    if (isBoolean(op->getOperand(0)))
      return isSignedSource ? vector.map(VectorOp::Sub, Type::I8, {Tile::splat(Type::I8, 0), x[0]})
                            : x[0];
    if (bytesOf(x[0].type) < bytesOf(from()) && (isSignedSource || !isSigned(x[0].type)))
      return x[0];
    Tile whole = bytesOf(x[0].type) == bytesOf(from()) ? x[0] : vector.stored(x[0], from());
    return whole.as(withSign(from(), isSignedSource));
  }

  Tile narrow() {
    if (isBoolean(result))
      return lowestBit(x[0]);
    return bytesOf(x[0].type) <= bytesOf(to) ? x[0] : convert(to, to);
  }

  Tile compare(CmpIPredicate predicate) {
    using enum CmpIPredicate;
    Type type = withSign(from(), predicate < ult);
    if (predicate == eq || predicate == ne)
      return emit(predicate == eq ? VectorOp::Equal : VectorOp::NotEqual, type, x);
    bool isStrict = llvm::is_contained({slt, sgt, ult, ugt}, predicate);
    bool isReversed = llvm::is_contained({sgt, sge, ugt, uge}, predicate);
    return emit(isStrict ? VectorOp::Less : VectorOp::LessEqual, type,
                {x[isReversed], x[!isReversed]});
  }

  std::optional<Tile> compare(CmpFPredicate predicate) {
    using enum CmpFPredicate;
    auto test = [&](VectorOp function, size_t lhs, size_t rhs) {
      return vector.map(function, Type::F32, {x[lhs], x[rhs]});
    };
    switch (predicate) {
    case OEQ:
    case UNE:
      return test(predicate == OEQ ? VectorOp::Equal : VectorOp::NotEqual, 0, 1);
    case OLT:
    case OGT:
      return test(VectorOp::Less, predicate == OGT, predicate == OLT);
    case OLE:
    case OGE:
      return test(VectorOp::LessEqual, predicate == OGE, predicate == OLE);
    case UNO:
      return vector.map(VectorOp::Or, Type::U8,
                        {test(VectorOp::NotEqual, 0, 0), test(VectorOp::NotEqual, 1, 1)});
    default:
      return std::nullopt;
    }
  }

  Tile copySign() {
    auto keep = [&](const Tile &tile, int64_t bits) {
      return vector.map(VectorOp::And, Type::I32,
                        {exact(tile, Type::F32).as(Type::I32), Tile::splat(Type::I32, bits)});
    };
    return vector.map(VectorOp::Or, Type::I32, {keep(x[0], INT32_MAX), keep(x[1], INT32_MIN)})
        .as(Type::F32);
  }

  VectorUnit &vector;
  Operation *op;
  ArrayRef<Tile> x;
  std::optional<Tile> place;
  Value result;
  Type to;
};

/// Whether `select` is `y` where that is above `x`, or below it, and else `x`.
std::optional<bool> takesGreater(arith::SelectOp select) {
  auto beats = select.getCondition().getDefiningOp<arith::CmpFOp>();
  if (!beats || beats.getLhs() != select.getTrueValue() ||
      beats.getRhs() != select.getFalseValue() ||
      (beats.getPredicate() != CmpFPredicate::OGT && beats.getPredicate() != CmpFPredicate::OLT))
    return std::nullopt;
  return beats.getPredicate() == CmpFPredicate::OGT;
}

} // namespace

Type typeOf(mlir::Type type) {
  type = getElementTypeOrSelf(type);
  if (isa<FloatType>(type))
    return type.isF16() ? Type::F16 : type.isBF16() ? Type::BF16 : Type::F32;
  if (type.isIndex() || type.isInteger(1))
    return type.isIndex() ? Type::I64 : Type::U8;
  return Type(2 * llvm::Log2_32(type.getIntOrFloatBitWidth() / 8) + type.isUnsignedInteger());
}

Type computedTypeOf(mlir::Type type) { return isFloat(typeOf(type)) ? Type::F32 : typeOf(type); }

std::pair<VectorOp, Type> combinerOf(arith::AtomicRMWKind kind, mlir::Type element) {
  using enum arith::AtomicRMWKind;
  Type type = computedTypeOf(element);
  switch (kind) {
  case addf:
  case addi:
    return {VectorOp::Add, type};
  case mulf:
  case muli:
    return {VectorOp::Mul, type};
  case minnumf:
  case maxnumf:
    return {kind == minnumf ? VectorOp::MinNumber : VectorOp::MaxNumber, type};
  case minu:
  case maxu:
    return {kind == minu ? VectorOp::Min : VectorOp::Max, withSign(type, false)};
  case andi:
  case ori:
    return {kind == andi ? VectorOp::And : VectorOp::Or, type};
  default:
    return {kind == minimumf || kind == mins ? VectorOp::Min : VectorOp::Max, type};
  }
}

void recognizeExtremes(func::FuncOp kernel) {
  kernel.walk([](arith::SelectOp op) {
    // Unless `y` is a number, a second select must keep its NaN.
    Value y = op.getTrueValue();
    arith::SelectOp choice = op;
    auto isNaN = op.getCondition().getDefiningOp<arith::CmpFOp>();
    APFloat number(0.0);
    if (isNaN && isNaN.getPredicate() == CmpFPredicate::UNO && isNaN.getLhs() == y &&
        isNaN.getRhs() == y)
      choice = op.getFalseValue().getDefiningOp<arith::SelectOp>();
    else if (!matchPattern(y, m_ConstantFloat(&number)) || number.isNaN())
      return;
    std::optional<bool> isMax = choice ? takesGreater(choice) : std::nullopt;
    if (!isMax || choice.getTrueValue() != y)
      return;
    // The instruction takes the first of two zeros, as the selects did.
    ImplicitLocOpBuilder b(op.getLoc(), op);
    Value x = choice.getFalseValue();
    op.replaceAllUsesWith(*isMax ? arith::MaximumFOp::create(b, x, y).getResult()
                                 : arith::MinimumFOp::create(b, x, y).getResult());
  });
}

std::optional<Tile> lowerElementwise(VectorUnit &vector, Operation *op, ArrayRef<Tile> operands,
                                     std::optional<Tile> place) {
  return Selector(vector, op, operands, place).run();
}

} // namespace corbel::npu
