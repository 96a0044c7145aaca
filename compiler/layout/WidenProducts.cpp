// Converts the operands of narrow products to what the target multiplies, once, and not every time
// that they are read.

#include "compiler/Passes.h"
#include "compiler/TargetPass.h"
#include "compiler/constants/Weights.h"
#include "compiler/layout/Product.h"
#include "compiler/quantization/Decoding.h"
#include "dialects/graph/Maps.h"
#include "dialects/graph/Precision.h"
#include "dialects/graph/Views.h"

using namespace mlir;

namespace corbel {

#define GEN_PASS_DEF_WIDENPRODUCTS
#include "compiler/Passes.h.inc"

namespace {

using namespace graph;
using simplify::Access;

class Widener {
public:
  Widener(const Product &product, const Target &target, const Weights &weights)
      : product(product), target(target), weights(weights), b(product.op),
        location(product.op->getLoc()), lhs(product.op->getOpOperand(0)),
        rhs(product.op->getOpOperand(1)) {}

  void run() {
    Type left = elementTypeOf(lhs.get()), right = elementTypeOf(rhs.get());
    if (left.isUnsignedInteger(8) && !multiplies(left, right)) {
      if (multiplies(b.getI8Type(), right))
        makeSigned();
      else if (multiplies(b.getI16Type(), right))
        convertCodes([&](Value codes) { return castTo(b, location, codes, b.getI16Type()); });
      return;
    }
    // A CPU decodes weights into f32, whatever else it could multiply.
    bool decodes = target.style().hasCaches && weights.isDecoded(Access(rhs.get()).tensor);
    if ((!isMinifloat(left) && !isHalf(left)) || (multiplies(left, right) && !decodes))
      return;
    Type fnuz = b.getType<Float8E4M3FNUZType>();
    if (isa<Float8E4M3FNType>(left) && right == left && multiplies(fnuz, fnuz))
      halveCodes(fnuz);
    else if (isMinifloat(left))
      widenCodes(multiplies(b.getF16Type(), b.getF16Type()) ? Type(b.getF16Type())
                                                            : b.getF32Type());
    else
      widenHalves();
  }

private:
  bool multiplies(Type left, Type right) const {
    Workload work = product.workload();
    work.lhs = left;
    work.rhs = right;
    return target.schedule(work).multipliesStored;
  }

  /// Of the left side, and its padding too.
  void convertCodes(function_ref<Value(Value)> convert) {
    if (auto conv = dyn_cast<ConvOp>(product.op)) {
      lhs.set(paddedInput(b, conv));
      conv.setLow(Index(conv.getLow().size(), 0));
    }
    Access codes(lhs.get());
    codes.tensor = convert(codes.tensor);
    lhs.set(codes.materialize(b, location, shapeOf(lhs.get())));
  }

  /// Σ a·w = Σ (a - 128)·w + 128·Σ w, and flipping the top bit subtracts 128.
  void makeSigned() {
    auto with128 = [&](MapKind kind, Value x) {
      return map(b, location, kind, {x, splatLike(b, location, x, 128)});
    };
    convertCodes([&](Value codes) {
      return castTo(b, location, with128(MapKind::Xor, codes), b.getI8Type());
    });

    Value result = product.op->getResult(0);
    Value terms = castTo(b, location, product.rhs(b), elementTypeOf(result));
    Value sums = ReduceOp::create(b, location, Combiner::Sum, terms,
                                  llvm::to_vector(llvm::seq<int64_t>(1, rankOf(terms) - 1)));
    Index at = product.positionInResult(identityMap(shapeOf(result)));
    Value lost = view(b, location, with128(MapKind::Mul, sums), shapeOf(result), {at[0], at[2]});
    b.setInsertionPointAfter(product.op);
    Value whole = map(b, location, MapKind::Add, {result, lost});
    result.replaceAllUsesExcept(whole, whole.getDefiningOp());
  }

  Value scaled(Value tensor, float factor) {
    Value real = castTo(b, location, tensor, b.getF32Type());
    Value splat = SplatOp::create(b, location, real.getType(), b.getF32FloatAttr(factor));
    return map(b, location, MapKind::Mul, {real, splat});
  }

  /// The exponent's bias is one more in e4m3fnuz, which so holds half of every e4m3fn exactly.
  /// With e5m2 the infinities would be lost.
  void halveCodes(Type fnuz) {
    for (OpOperand *operand : {&lhs, &rhs}) {
      Access codes(operand->get());
      codes.tensor = castTo(b, location, scaled(codes.tensor, 0.5), fnuz);
      operand->set(codes.materialize(b, location, shapeOf(operand->get())));
    }
    Value quarter = product.op->getResult(0);
    b.setInsertionPointAfter(product.op);
    Value whole = scaled(quarter, 4);
    quarter.replaceAllUsesExcept(whole, whole.getDefiningOp());
  }

  /// f16 holds every 8-bit float exactly.
  void widenCodes(Type wide) {
    Access codes(rhs.get());
    if (isa<MatMulOp>(product.op) && weights.contains(codes.tensor) &&
        typeOf(codes.tensor).getNumElements().offset() > maxExpandedElements) {
      codes.tensor = PackOp::create(b, location, codes.tensor.getType(), codes.tensor);
      rhs.set(codes.materialize(b, location, shapeOf(rhs.get())));
    }
    rhs.set(castTo(b, location, rhs.get(), wide));
    // Ahead of any view, so that it joins the kernel that quantises.
    codes = Access(lhs.get());
    codes.tensor = castTo(b, location, codes.tensor, wide);
    lhs.set(codes.materialize(b, location, shapeOf(lhs.get())));
  }

  void widenHalves() {
    Access decoded(rhs.get());
    bool isDecoded = weights.isDecoded(decoded.tensor) && decoded.is(MapKind::Cast) &&
                     elementTypeOf(decoded.operand(0).tensor).isF32();
    // A single row reads each weight once, and is faster with half the bytes. Nor are matrices
    // that data chooses read often.
    bool widensBoth =
        target.style().hasCaches && (isDecoded || (product.rows != 1 && !product.chosenMatrices()));
    if (isDecoded)
      rhs.set(decoded.operand(0).materialize(b, location, shapeOf(rhs.get())));
    if (widensBoth)
      for (OpOperand *operand : {&lhs, &rhs})
        operand->set(castTo(b, location, operand->get(), b.getF32Type()));
    if (isDecoded || widensBoth)
      retype(product.op, b.getF32Type());
  }

  const Product &product;
  const Target &target;
  const Weights &weights;
  OpBuilder b;
  Location location;
  OpOperand &lhs, &rhs;
};

struct WidenProducts : TargetPass<impl::WidenProductsBase<WidenProducts>> {
  using TargetPass::TargetPass;

  void runFor(const Target &target) override {
    Block &body = getOperation().front();
    Weights weights(body);
    for (Operation &op : body)
      if (auto product = Product::match(&op); product && !weights.contains(op.getResult(0)))
        Widener(*product, target, weights).run();
    eraseUnused(body);
  }
};

} // namespace
} // namespace corbel
