// Finds the rows of a kernel, and proves that each reads and writes only its own part of a tensor.

#include "compiler/fusion/Chain.h"

#include "compiler/fusion/Calls.h"
#include "compiler/fusion/KernelParts.h"
#include "compiler/layout/Product.h"
#include "dialects/tile/Tile.h"

using namespace mlir;

namespace corbel {
namespace {

using namespace graph;

/// `a / b`, if that is a number.
std::optional<int64_t> ratio(Expr a, Expr b) {
  auto leading = [](Expr e) { return e.isConstant() ? e.offset() : e.terms()[0].coefficient; };
  int64_t quotient = leading(b) > 0 ? leading(a) / leading(b) : 0;
  return quotient > 0 && b * quotient == a ? std::optional(quotient) : std::nullopt;
}

/// The elements of a kernel that belong to one row, whose number is index 0.
struct Row {
  Expr count;
  Index result;
  /// In the anchor's first operand, or without an anchor in the result. Empty if rows share theirs.
  Index source;

  Expr number() const { return Expr::index(0, count); }

  /// How many elements of `tensor` a row has, if `offset` stays within this row's.
  std::optional<int64_t> partOf(Value tensor, Expr offset) const {
    std::optional<int64_t> part = ratio(typeOf(tensor).getNumElements(), count);
    Expr within = recombine(offset) - number() * part.value_or(0);
    return part && isNonNegative(within) && isNonNegative(*part - 1 - within) ? part : std::nullopt;
  }
};

bool isPointwise(ConvOp conv) {
  return product(shapeOf(conv.getFilter()).drop_back(2)) == 1 &&
         llvm::all_of(conv.getStrides(), [](int64_t stride) { return stride == 1; }) &&
         llvm::all_of(conv.getLow(), [](Expr low) { return low == 0; }) &&
         shapeOf(conv).drop_back() == shapeOf(conv.getInput()).drop_back();
}

Row rowOf(const Product &product) {
  Row row{product.rows};
  row.result = product.resultIndex(Expr::index(1, product.batch), row.number(),
                                   Expr::index(2, product.columns));
  if (auto conv = dyn_cast<ConvOp>(product.op); !conv || isPointwise(conv)) {
    row.source = row.result;
    row.source.back() = Expr::index(3, shapeOf(product.op->getOperand(0)).back());
  }
  return row;
}

Row rowOf(TransformOp op) {
  ShapeRef source = shapeOf(op.getSource());
  Row row{product(source.take_front(3))};
  Index place = delinearize(row.number(), source.take_front(3));
  int64_t block = op.getBlockSize();
  row.result = {place[0], place[1] * block + Expr::index(1, block),
                place[2] * block + Expr::index(2, block), Expr::index(5, source[5])};
  row.source = place;
  llvm::append_range(row.source, IndexRef(identityMap(source)).drop_front(3));
  return row;
}

std::optional<Row> rowOf(const KernelParts &parts) {
  Operation *anchor = parts.anchor;
  if (auto transform = dyn_cast_or_null<TransformOp>(anchor))
    return rowOf(transform);
  if (std::optional<Product> product = anchor ? Product::match(anchor) : std::nullopt)
    return parts.decodesWeights() ? std::nullopt : std::optional(rowOf(*product));
  ShapeRef shape = shapeOf(parts.core);
  if (shape.size() != 4 ||
      (anchor ? !isa<ConvOp, WindowOp>(anchor) : !parts.core.getDefiningOp<MapOp>()))
    return std::nullopt;
  Row row{shape[0] * shape[1]};
  row.result = delinearize(row.number(), shape.take_front(2));
  row.result.append({Expr::index(2, shape[2]), Expr::index(3, shape[3])});
  return row;
}

/// A stencil that moves over an image's lines, and keeps images apart.
std::optional<Slide> slideOverLines(Operation *stencil) {
  std::optional<Slide> lines = slideOf(stencil, 1);
  auto window = dyn_cast<WindowOp>(stencil);
  bool mixesImages = window && (window.getSizes()[0] != 1 || window.getStrides()[0] != 1 ||
                                window.getLow()[0] != 0);
  return mixesImages ? std::nullopt : lines;
}

/// Where `anchor` reads `argument` for this index of its first operand, if nothing else reads it.
std::optional<Expr> offsetIn(BlockArgument argument, Operation *anchor, IndexRef index) {
  Value operand = anchor->getOperand(0);
  auto view = operand.getDefiningOp<ViewOp>();
  if ((view ? view.getSource() : operand) != argument || !argument.hasOneUse() ||
      !operand.hasOneUse())
    return std::nullopt;
  return linearize(view ? applyMap(view.getMap(), index) : Index(index), shapeOf(argument));
}

} // namespace

bool Chain::append(func::CallOp call, func::FuncOp kernel) {
  KernelParts parts(kernel);
  std::optional<Row> row = rowOf(parts);
  if (!row || call->hasAttr(faultsAttribute) || kernel->hasAttr(tile::updatesAttribute) ||
      isPacked(elementTypeOf(parts.core)) || typeOf(parts.core).getNumElements() == 0)
    return false;
  // Seven lines times the batch are few, whatever `estimate` makes of them.
  int64_t least = atOnes(row->count);
  Stage stage{call, kernel, row->count, least > 1 ? least : estimate(row->count)};
  stage.rowElements = row->partOf(call.getResult(0), parts.outputOffset.at(row->result));
  if (parts.anchor && Product::match(parts.anchor))
    stage.weightBytes = estimate(typeOf(parts.anchor->getOperand(1)).getNumBytes());

  if (!stages.empty()) {
    if (!stages.back().rowElements || !parts.anchor)
      return false;
    BlockArgument passed =
        kernel.getArgument(stages.back().call.getResult(0).use_begin()->getOperandNumber());
    if (row->source.empty()) {
      // A stencil is checked as the copy of its input that it would be with a single tap.
      stage.slide = slideOverLines(parts.anchor);
      if (!stage.slide || pivot() != 0)
        return false;
      ShapeRef input = shapeOf(parts.anchor->getOperand(0));
      row = Row{input[0] * input[1]};
      row->source = delinearize(row->number(), input.take_front(2));
      row->source.append({Expr::index(2, input[2]), Expr::index(3, input[3])});
    }
    std::optional<Expr> offset = offsetIn(passed, parts.anchor, row->source);
    if (!offset || !row->partOf(passed, *offset))
      return false;
  }

  stages.push_back(stage);
  bool divides = llvm::all_of(llvm::enumerate(stages), [&](auto each) {
    return ratio(each.value().rows, lines(each.index())).has_value();
  });
  if (!divides)
    stages.pop_back();
  return divides;
}

size_t Chain::pivot() const {
  const auto *found =
      llvm::find_if(stages, [](const Stage &stage) { return stage.slide.has_value(); });
  return found == stages.end() ? 0 : found - stages.begin();
}

Expr Chain::lines(size_t stage) const {
  const Stage &middle = stages[pivot()];
  if (middle.slide)
    return stage >= pivot() ? middle.rows
                            : floorDiv(middle.rows, middle.slide->lines) * middle.slide->inputLines;
  Expr fewest = middle.rows;
  for (const Stage &other : stages)
    if (ratio(fewest, other.rows))
      fewest = other.rows;
  return fewest;
}

int64_t Chain::rowsInLine(size_t stage) const {
  return ratio(stages[stage].rows, lines(stage)).value_or(0);
}

int64_t Chain::reach(size_t stage, int64_t band) const {
  const std::optional<Slide> &slide = stages[pivot()].slide;
  return slide && stage < pivot() ? slide->reach(band) : band;
}

} // namespace corbel
