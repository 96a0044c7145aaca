// The recognize-quantized-products pass. With a on the left, w on the right, and zero points za and
// zw that do not vary along the depth:
//
//   Σ (a - za)(w - zw)  =  Σ a·w  -  za·Σ (w - zw)  -  zw·Σ a
//
// Only the first sum is a product, and it is of the bytes as they are stored. 8-bit floats have no
// zero points, and their sum is all there is.

#include "compiler/Passes.h"
#include "compiler/constants/Evaluate.h"
#include "compiler/layout/Product.h"
#include "compiler/simplify/Analysis.h"
#include "dialects/graph/Maps.h"
#include "dialects/graph/Views.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel {

#define GEN_PASS_DEF_RECOGNIZEQUANTIZEDPRODUCTS
#include "compiler/Passes.h.inc"

using namespace simplify;

namespace {

/// The longest sum of products of centred bytes that cannot overflow an int32.
constexpr int64_t maxExactDepth = INT32_MAX / (255 * 255);
/// More zero points than any real layer has channels.
constexpr int64_t maxInspectedElements = 1 << 20;

bool isKnownZero(Value tensor) {
  std::optional<HostTensor> known = evaluate(tensor, maxInspectedElements);
  return known && llvm::all_of(known->bytes, [](char byte) { return byte == 0; });
}

/// What matrix instructions take. E8M0 is for scales.
bool isFloat8(Type type) {
  return isMinifloat(type) && !isPacked(type) && !isa<Float8E8M0FNUType>(type);
}

/// Whether a softmax reads the tensor, or what is made of it elementwise.
bool mayBeScores(Value tensor, int steps = 8) {
  return steps > 0 && llvm::any_of(tensor.getUsers(), [&](Operation *user) {
           return isa<SoftmaxOp>(user) ||
                  (isa<MapOp, ViewOp>(user) && mayBeScores(user->getResult(0), steps - 1));
         });
}

/// An operand that is `codes - zeroPoint` in int32, or that in floats and times `scale`, or 8-bit
/// floats times `scale`.
struct Quantized {
  static std::optional<Quantized> match(Value operand) {
    Access value(operand);
    std::optional<Access> scale, zeroPoint;
    if (isa<FloatType>(elementTypeOf(operand))) {
      // A 16-bit operand has been rounded, which the integers make unnecessary.
      if (value.is(MapKind::Cast))
        value = value.operand(0);
      if (!value.is(MapKind::Mul) || !elementTypeOf(value.tensor).isF32())
        return std::nullopt;
      scale = value.operand(1);
      if (std::optional<Access> codes = float8CodesOf(value.operand(0)))
        return Quantized{*codes, std::nullopt, scale};
      if (!value.operand(0).is(MapKind::Cast))
        return std::nullopt;
      value = value.operand(0).operand(0);
    }
    if (!elementTypeOf(value.tensor).isSignlessInteger(32))
      return std::nullopt;
    if (value.is(MapKind::Sub) && value.operand(1).is(MapKind::Cast)) {
      zeroPoint = value.operand(1).operand(0);
      value = value.operand(0);
    }
    if (!value.is(MapKind::Cast))
      return std::nullopt;
    Access codes = value.operand(0);
    Type type = elementTypeOf(codes.tensor);
    if (!type.isInteger(8) || (zeroPoint && elementTypeOf(zeroPoint->tensor) != type))
      return std::nullopt;
    return Quantized{codes, zeroPoint, scale};
  }

  static std::optional<Access> float8CodesOf(Access value) {
    if (value.is(MapKind::Sub) && isKnownZero(value.operand(1).tensor))
      value = value.operand(0);
    if (value.is(MapKind::Cast) && isFloat8(elementTypeOf(value.operand(0).tensor)))
      return value.operand(0);
    return std::nullopt;
  }

  bool isFloat() const { return isa<FloatType>(elementTypeOf(codes.tensor)); }

  /// Whether the zero point or the scale depends on any of `indices`.
  bool variesAlong(IndexRef indices) const {
    auto varies = [&](const std::optional<Access> &parameter) {
      return parameter && !parameter->tensor.getDefiningOp<SplatOp>() &&
             llvm::any_of(parameter->index, [&](Expr position) {
               return llvm::any_of(indices, [&](Expr index) { return position.dependsOn(index); });
             });
    };
    return varies(zeroPoint) || varies(scale);
  }

  Access codes;
  std::optional<Access> zeroPoint, scale;
};

/// Replaces one matrix product or convolution.
class QuantizedProduct {
public:
  QuantizedProduct(Operation *op, Quantized left, Quantized right)
      : op(op), conv(dyn_cast<ConvOp>(op)), b(op), location(op->getLoc()), left(std::move(left)),
        right(std::move(right)), lhsShape(shapeOf(op->getOperand(0))),
        rhsShape(shapeOf(op->getOperand(1))), shape(shapeOf(op->getResult(0))) {
    auto rank = int64_t(rhsShape.size());
    depthAxes = llvm::to_vector(llvm::seq(conv ? 0 : rank - 2, rank - 1));
    inLhs = conv ? Index(lhsShape.size(), 0) : identityMap(shape);
    inLhs.back() = 0;
    inRhs = Index(IndexRef(identityMap(shape)).take_back(rank));
    for (int64_t axis : depthAxes)
      inRhs[axis] = 0;
  }

  Expr depth() const { return product(permute(rhsShape, depthAxes)); }

  bool hasSeparableParameters() const {
    Index lhsIndex = identityMap(lhsShape);
    return !left.variesAlong(conv ? IndexRef(lhsIndex) : IndexRef(lhsIndex).take_back()) &&
           !right.variesAlong(permute(identityMap(rhsShape), depthAxes));
  }

  Value build() {
    Value sums = left.isFloat()
                     ? multiply(read(left.codes, lhsShape), read(right.codes, rhsShape), shape)
                     : integerSums();
    if (!left.scale)
      return sums;
    Value scale = map(b, location, MapKind::Mul,
                      {atResult(*left.scale, inLhs), atResult(*right.scale, inRhs)});
    Value real = map(b, location, MapKind::Mul, {castTo(b, location, sums, b.getF32Type()), scale});
    return castTo(b, location, real, elementTypeOf(op->getResult(0)));
  }

private:
  Value integerSums() {
    Type unsignedByte = b.getIntegerType(8, /*isSigned=*/false), signedByte = b.getI8Type();
    Value a = read(recode(left.codes, unsignedByte), lhsShape);
    Value w = read(recode(right.codes, signedByte), rhsShape);
    std::optional<Access> aZero = zeroPointOf(left, unsignedByte),
                          wZero = zeroPointOf(right, signedByte);
    Value centered =
        wZero ? map(b, location, MapKind::Sub, {wide(w), wide(read(*wZero, rhsShape))}) : wide(w);
    // A stencil has no instruction for bytes, and few weights, which may as well be centred.
    if (conv && conv.isDepthwise()) {
      w = castTo(b, location, centered, b.getI16Type());
      wZero.reset();
    }
    if (conv && aZero)
      a = padWith(a, *aZero);

    Value sums = multiply(a, w, shape);
    if (aZero)
      sums = subtractProduct(sums, atResult(*aZero, inLhs), columnSums(centered));
    if (wZero)
      sums = subtractProduct(sums, atResult(*wZero, inRhs), rowSums(a));
    return sums;
  }

  Value read(const Access &access, ShapeRef sizes) {
    return access.materialize(b, location, sizes);
  }
  Value wide(Value x) { return castTo(b, location, x, b.getI32Type()); }
  Value atResult(const Access &parameter, IndexRef position) {
    return view(b, location, parameter.tensor, shape, applyMap(parameter.index, position));
  }
  Value subtractProduct(Value sums, Value zeroPoint, Value others) {
    return map(b, location, MapKind::Sub,
               {sums, map(b, location, MapKind::Mul, {wide(zeroPoint), others})});
  }

  /// Changing the signedness of codes and of their zero point moves both by 128.
  Access recode(const Access &bytes, Type type) {
    if (elementTypeOf(bytes.tensor) == type)
      return bytes;
    Value flipped =
        map(b, location, MapKind::Xor, {bytes.tensor, splatLike(b, location, bytes.tensor, 128)});
    return {castTo(b, location, flipped, type), bytes.index};
  }

  /// Nothing if it is known to be zero.
  std::optional<Access> zeroPointOf(const Quantized &operand, Type type) {
    auto scalar = typeOf(operand.codes.tensor).with(ShapeRef());
    Access given =
        operand.zeroPoint
            ? *operand.zeroPoint
            : Access(SplatOp::create(b, location, scalar, numberOf(scalar.getElementType(), 0)));
    Access zeroPoint = recode(given, type);
    if (isKnownZero(zeroPoint.tensor))
      return std::nullopt;
    return zeroPoint;
  }

  /// Padding stands for a real zero, whose code is the zero point. That may be known only at run
  /// time, so it is taken out before a pad with zeros and put back after.
  Value padWith(Value codes, const Access &zeroPoint) {
    auto pad = paddedInput(b, conv).getDefiningOp<PadOp>();
    if (!pad || pad == conv.getInput().getDefiningOp())
      return codes;
    auto toggle = [&](Value x) {
      return map(
          b, location, MapKind::Xor,
          {x, view(b, location, zeroPoint.tensor, shapeOf(x), applyMap(zeroPoint.index, inLhs))});
    };
    conv.setLow(Index(conv.getLow().size(), 0));
    Type byte = elementTypeOf(codes);
    return toggle(PadOp::create(b, location, pad.getType().with(byte), toggle(codes), pad.getLow(),
                                numberOf(byte, 0)));
  }

  Value multiply(Value lhs, Value rhs, ShapeRef sizes) {
    Operation *copy = b.clone(*op);
    copy->setOperands({lhs, rhs});
    Type sum = left.isFloat() ? Type(b.getF32Type()) : b.getI32Type();
    copy->getResult(0).setType(graph::TensorType::get(sizes, sum));
    return copy->getResult(0);
  }

  Value columnSums(Value rhs) {
    Value sums = ReduceOp::create(b, location, Combiner::Sum, rhs, depthAxes);
    return view(b, location, sums, shape, permute(inRhs, otherAxes(depthAxes, rankOf(rhs))));
  }

  Value rowSums(Value lhs) {
    int64_t last = rankOf(lhs) - 1;
    if (!conv)
      return broadcastAlong(
          b, location, ReduceOp::create(b, location, Combiner::Sum, wide(lhs), last), shape, last);
    // Each group's sum is its convolution with a filter of ones.
    auto groups = int64_t(conv.getGroups());
    Shape filter(rhsShape), sums(shape);
    filter.back() = sums.back() = groups;
    Value ones = SplatOp::create(b, location, graph::TensorType::get(filter, b.getI8Type()),
                                 b.getI8IntegerAttr(1));
    Index index = identityMap(shape);
    index.back() = floorDiv(index.back(), max(floorDiv(shape.back(), groups), 1));
    return view(b, location, multiply(lhs, ones, sums), shape, index);
  }

  Operation *op;
  ConvOp conv;
  OpBuilder b;
  Location location;
  Quantized left, right;
  ShapeRef lhsShape, rhsShape, shape;
  /// The right operand's axes that are summed over.
  SmallVector<int64_t> depthAxes;
  /// For an element of the result, the first element that it reads of each operand.
  Index inLhs, inRhs;
};

struct RecognizeQuantizedProducts
    : impl::RecognizeQuantizedProductsBase<RecognizeQuantizedProducts> {
  void runOnOperation() override {
    ValueSet constants = findConstants(getOperation()), rounded = findRoundedValues(getOperation());
    for (Operation &op : llvm::make_early_inc_range(getOperation().front())) {
      if (!isa<MatMulOp, ConvOp>(op))
        continue;
      std::optional<Quantized> left = Quantized::match(op.getOperand(0)),
                               right = Quantized::match(op.getOperand(1));
      if (!left || !right || left->isFloat() != right->isFloat())
        continue;
      QuantizedProduct product(&op, *left, *right);
      // Integers wrap where floats would not, and scores that stay floats may be attention's.
      bool mayChange =
          !left->scale ||
          (product.depth().range().high <= maxExactDepth &&
           (constants.contains(op.getOperand(1)) || rounded.contains(op.getResult(0))));
      // No instruction helps a stencil of floats.
      if (left->isFloat())
        mayChange = Product::match(&op) &&
                    (constants.contains(op.getOperand(1)) || !mayBeScores(op.getResult(0)));
      if (mayChange && product.hasSeparableParameters() && product.depth() != 0)
        op.getResult(0).replaceAllUsesWith(product.build());
    }
    eraseUnused(getOperation());
  }
};

} // namespace
} // namespace corbel
