// Index arithmetic that exporters do on tensors, done on expressions instead.

#include "compiler/simplify/Access.h"
#include "compiler/simplify/Patterns.h"
#include "dialects/graph/Views.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel::simplify {
namespace {

/// Products of sums grow exponentially; real index arithmetic has a handful of atoms.
constexpr int64_t maxFormulaComplexity = 32;
/// Every view of a concat searches its parts, which must not become quadratic.
constexpr size_t maxSearchedParts = 64;

/// Whether the value cannot have wrapped, so that what Expr proves of it is true of the tensor.
/// Ranges alone would rule out `row * seq + column`, since they take every size to be huge.
bool isTame(Expr e) {
  auto isSmall = [](const Term &t) {
    return t.factors.size() <= 2 && llvm::isInt<16>(t.coefficient);
  };
  return e.complexity() <= maxFormulaComplexity &&
         ((llvm::isInt<60>(e.range().low) && llvm::isInt<60>(e.range().high)) ||
          (llvm::isInt<32>(e.offset()) && llvm::all_of(e.terms(), isSmall)));
}

std::optional<Expr> formulaOf(Value tensor) {
  std::optional<Expr> formula;
  Type element = elementTypeOf(tensor);
  if (auto iota = tensor.getDefiningOp<IotaOp>())
    formula = iota.getValue();
  else if (auto splat = tensor.getDefiningOp<SplatOp>();
           splat && (element.isSignlessInteger(32) || element.isSignlessInteger(64)))
    formula = cast<IntegerAttr>(splat.getValue()).getInt();
  return formula && isTame(*formula) ? formula : std::nullopt;
}

Answer negate(Answer answer) {
  if (answer == Answer::Unknown)
    return answer;
  return answer == Answer::Yes ? Answer::No : Answer::Yes;
}

Answer compare(MapKind kind, Expr a, Expr b) {
  if (kind == MapKind::Lt || kind == MapKind::Le)
    return kind == MapKind::Lt ? isLess(a, b) : isLessEqual(a, b);
  return kind == MapKind::Eq ? isEqual(a, b) : negate(isEqual(a, b));
}

std::optional<Expr> combine(MapKind kind, Expr a, Expr b) {
  switch (kind) {
  case MapKind::Add:
    return a + b;
  case MapKind::Sub:
    return a - b;
  case MapKind::Mul:
    return a * b;
  case MapKind::Min:
    return min(a, b);
  case MapKind::Max:
    return max(a, b);
  default:
    return std::nullopt;
  }
}

LogicalResult foldMapOfIotas(MapOp op, PatternRewriter &rewriter) {
  if (op.getInputs().size() != 2 || !elementTypeOf(op.getInputs()[0]).isSignlessInteger(64))
    return failure();
  std::optional<Expr> a = formulaOf(op.getInputs()[0]), b = formulaOf(op.getInputs()[1]);
  if (!a || !b)
    return failure();
  if (isComparison(op.getKind())) {
    Answer answer = compare(op.getKind(), *a, *b);
    if (answer == Answer::Unknown)
      return failure();
    rewriter.replaceOp(op, splatLike(rewriter, op.getLoc(), op, answer == Answer::Yes));
    return success();
  }
  std::optional<Expr> result = combine(op.getKind(), *a, *b);
  if (!result || !isTame(*result))
    return failure();
  rewriter.replaceOpWithNewOp<IotaOp>(op, op.getType(), *result);
  return success();
}

LogicalResult foldUniformIota(IotaOp op, PatternRewriter &rewriter) {
  std::optional<int64_t> value = op.getValue().asConstant();
  if (!value)
    return failure();
  rewriter.replaceOpWithNewOp<SplatOp>(op, op.getType(), rewriter.getI64IntegerAttr(*value));
  return success();
}

/// The coordinate that `indices` selects on an axis of `size`, if it can never fail the run.
std::optional<Expr> coordinateOf(Value indices, Expr size) {
  std::optional<Expr> index = formulaOf(indices);
  if (!index)
    return std::nullopt;
  Expr position = isLess(*index, 0) == Answer::Yes ? *index + size : *index;
  return isWithin(position, size) ? std::optional(position) : std::nullopt;
}

/// Moves known coordinates into the gather's map. With all of them there, it is a view.
LogicalResult foldGatherOfIotas(GatherOp op, PatternRewriter &rewriter) {
  Index known;
  SmallVector<int64_t> axes;
  SmallVector<Value> indices;
  for (auto [axis, tensor] : llvm::zip_equal(op.getAxes(), op.getIndices())) {
    std::optional<Expr> coordinate = coordinateOf(tensor, shapeOf(op.getSource())[axis]);
    known.push_back(coordinate.value_or(0));
    if (!coordinate) {
      axes.push_back(axis);
      indices.push_back(tensor);
    }
  }
  if (axes.size() == op.getAxes().size())
    return failure();
  Index map = permute(corbel::interleave(op.getAxes(), known, op.getMap()),
                      otherAxes(axes, rankOf(op.getSource())));
  if (axes.empty())
    rewriter.replaceOp(op, view(rewriter, op.getLoc(), op.getSource(), shapeOf(op), map));
  else
    rewriter.replaceOpWithNewOp<GatherOp>(op, op.getType(), op.getSource(), indices, axes, map);
  return success();
}

/// A view that stays within one part of a concat reads that part. GatherND's indices come so.
LogicalResult readPartOfConcat(ViewOp op, PatternRewriter &rewriter) {
  auto concat = op.getSource().getDefiningOp<ConcatOp>();
  if (!concat || concat.getInputs().size() > maxSearchedParts)
    return failure();
  Index map(op.getMap());
  Expr &position = map[concat.getAxis()];
  for (Value part : concat.getInputs()) {
    Expr size = shapeOf(part)[concat.getAxis()];
    if (isWithin(position, size)) {
      rewriter.replaceOp(op, view(rewriter, op.getLoc(), part, shapeOf(op), map));
      return success();
    }
    position = position - size;
  }
  return failure();
}

} // namespace

void addIndexPatterns(RewritePatternSet &patterns, PatternBenefit benefit) {
  patterns.add(foldMapOfIotas, benefit);
  patterns.add(foldUniformIota, benefit);
  patterns.add(foldGatherOfIotas, benefit);
  patterns.add(readPartOfConcat, benefit);
}

} // namespace corbel::simplify
