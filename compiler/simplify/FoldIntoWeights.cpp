// The fold-into-weights pass: lets convolutions and products absorb the padding before them and the
// per-channel arithmetic after them.

#include "compiler/Passes.h"
#include "compiler/constants/Evaluate.h"
#include "compiler/simplify/Access.h"
#include "compiler/simplify/Analysis.h"
#include "dialects/graph/Maps.h"
#include "dialects/graph/Views.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel {

#define GEN_PASS_DEF_FOLDINTOWEIGHTS
#include "compiler/Passes.h.inc"

using namespace simplify;

namespace {

void absorbPadding(ConvOp conv) {
  Access input(conv.getInput());
  auto pad = input.tensor.getDefiningOp<PadOp>();
  auto fill = pad ? dyn_cast<FloatAttr>(pad.getFill()) : FloatAttr();
  if (!fill || !fill.getValue().isZero())
    return;
  auto order = asPermutation(input.index, shapeOf(pad), shapeOf(conv.getInput()));
  if (!order)
    return;
  Index low(conv.getLow());
  for (auto [position, axis] : llvm::enumerate(*order)) {
    Expr before = pad.getLow()[axis];
    Expr after = shapeOf(pad)[axis] - shapeOf(pad.getSource())[axis] - before;
    if (before == 0 && after == 0)
      continue;
    // What a pad has cropped, the convolution would see again.
    bool isSpatial = position > 0 && position <= low.size();
    if (!isSpatial || !isNonNegative(before) || !isNonNegative(after))
      return;
    low[position - 1] += before;
  }
  OpBuilder builder(conv);
  conv.getInputMutable().assign(transpose(builder, pad.getLoc(), pad.getSource(), *order));
  conv.setLowAttr(ExprListAttr::get(conv.getContext(), low));
}

/// Scaling weights that others read too would store them twice.
bool isUnshared(Value weights) {
  while (weights.hasOneUse() && weights.getDefiningOp<ViewOp>())
    weights = weights.getDefiningOp<ViewOp>().getSource();
  return weights.hasOneUse();
}

/// The run of operations after a convolution or a product that amounts to
/// `result × scale + shift`, with a constant scale and shift for each output channel.
class AffineTail {
public:
  AffineTail(Operation *anchor, const ValueSet &constants, const ValueSet &rounded)
      : anchor(anchor), constants(constants), rounded(rounded),
        shape(shapeOf(anchor->getResult(0))), scale(shape.back().offset(), 1),
        shift(scale.size(), -0.0), names{anchor->getLoc()} {
    Value tensor = anchor->getResult(0);
    Index position = identityMap(shape);
    SmallVector<ViewOp> passed;
    for (; Operation *user = soleUserOf(tensor); tensor = user->getResult(0)) {
      if (auto view = dyn_cast<ViewOp>(user)) {
        std::optional<Index> inverse = invertMap(view.getMap(), shapeOf(tensor), shapeOf(view));
        if (!inverse || views.size() + passed.size() == maxViews)
          break;
        position = applyMap(*inverse, position);
        passed.push_back(view);
      } else if (auto op = dyn_cast<MapOp>(user); op && absorb(op, tensor, position)) {
        llvm::append_range(views, std::exchange(passed, {}));
        last = op;
      } else {
        break;
      }
    }
  }

  /// A lone bias is as simple as it gets.
  bool isWorthFolding() const { return isScaled || shifts > 1; }

  void fold() {
    OpBuilder builder(last);
    Location location = builder.getFusedLoc(names);
    Value weights = anchor->getOperand(1);
    if (isScaled)
      weights = map(builder, location, MapKind::Mul, {weights, spread(builder, scale, weights)});
    Operation *scaled = builder.clone(*anchor);
    scaled->setOperand(1, weights);
    scaled->setLoc(location);
    Value result = scaled->getResult(0);
    if (shifts > 0)
      result = map(builder, location, MapKind::Add, {result, spread(builder, shift, result)});
    for (ViewOp op : views)
      result = view(builder, op.getLoc(), result, shapeOf(op), op.getMap());
    last.replaceAllUsesWith(result);
  }

private:
  /// Composed maps can double in size with each view.
  static constexpr size_t maxViews = 4;

  /// `position` says where in `tensor` each element of the anchor's result lies.
  bool absorb(MapOp op, Value tensor, IndexRef position) {
    MapKind kind = op.getKind();
    bool commutes = kind == MapKind::Add || kind == MapKind::Mul;
    bool isFirst = op.getInputs()[0] == tensor;
    if (rounded.contains(op) ||
        !(commutes || (isFirst && (kind == MapKind::Sub || kind == MapKind::Div))))
      return false;
    std::optional<HostTensor> operand = channelValues(op, {op.getInputs()[isFirst], position});
    if (!operand)
      return false;

    bool scales = kind == MapKind::Mul || kind == MapKind::Div;
    std::vector<double> newScale = scale, newShift = shift;
    for (auto [channel, factor, term] : llvm::enumerate(newScale, newShift)) {
      double value = operand->floatAt(int64_t(channel));
      if (scales) {
        value = kind == MapKind::Div ? 1 / value : value;
        factor *= value;
        term = shifts > 0 ? term * value : term;
      } else {
        term += kind == MapKind::Sub ? -value : value;
      }
      // An infinite weight would turn a sum of terms of both signs into NaN.
      if (!std::isfinite(float(factor)) || !std::isfinite(float(term)))
        return false;
    }
    scale = std::move(newScale);
    shift = std::move(newShift);
    isScaled |= scales;
    shifts += !scales;
    names.push_back(op.getLoc());
    return true;
  }

  std::optional<HostTensor> channelValues(MapOp user, const Access &access) {
    if (!isConstant(access, constants) || !isPerChannel(access, shape))
      return std::nullopt;
    OpBuilder builder(user);
    return evaluate(channelsOf(builder, user.getLoc(), access, shape));
  }

  /// A tensor like `like`, with `values` along its last axis.
  Value spread(OpBuilder &builder, const std::vector<double> &values, Value like) {
    Location location = last.getLoc();
    auto owner = std::make_shared<std::vector<double>>(values);
    ArrayRef bytes(reinterpret_cast<const char *>(owner->data()), values.size() * sizeof(double));
    auto type = graph::TensorType::get(shape.back(), builder.getF64Type());
    Value vector = createConstant(builder, location, {type, bytes, owner});
    vector = castTo(builder, location, vector, elementTypeOf(like));
    return broadcastTo(builder, location, vector, shapeOf(like));
  }

  Operation *anchor;
  const ValueSet &constants, &rounded;
  ShapeRef shape;
  std::vector<double> scale, shift;
  bool isScaled = false;
  int shifts = 0;
  SmallVector<Location> names;
  SmallVector<ViewOp> views;
  MapOp last;
};

/// A broadcast weight can have any number of channels; no stored one has this many.
constexpr int64_t maxChannels = int64_t(1) << 22;

struct FoldIntoWeights : impl::FoldIntoWeightsBase<FoldIntoWeights> {
  void runOnOperation() override {
    getOperation().walk(absorbPadding);
    eraseUnused(getOperation());

    ValueSet constants = findConstants(getOperation()), rounded = findRoundedValues(getOperation());
    SmallVector<Operation *> anchors;
    getOperation().walk([&](Operation *op) {
      if (!isa<ConvOp, MatMulOp>(op))
        return;
      // Rounding the weights again is harmless only if they have digits to spare.
      Value weights = op->getOperand(1);
      if (constants.contains(weights) && isUnshared(weights) &&
          isAtLeastAsPrecise(elementTypeOf(weights), Float32Type::get(&getContext())) &&
          shapeOf(weights).back().offset() <= maxChannels)
        anchors.push_back(op);
    });
    for (Operation *anchor : anchors)
      if (AffineTail tail(anchor, constants, rounded); tail.isWorthFolding())
        tail.fold();
    eraseUnused(getOperation());
  }
};

} // namespace
} // namespace corbel
