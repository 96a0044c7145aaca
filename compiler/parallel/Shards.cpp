// Computes one device's part of a tensor from parts of its operands.

#include "compiler/parallel/Shards.h"

#include "compiler/constants/Evaluate.h"
#include "dialects/graph/Views.h"

using namespace mlir;

namespace corbel {

using namespace graph;

static Shape localShape(Value tensor, Window window) {
  Shape shape(shapeOf(tensor));
  shape[window.axis] = window.length;
  return shape;
}

Shards::Shards(Block &block, int64_t devices) : devices(devices), weights(block) {
  for (Operation &op : block)
    if (isEvaluable(&op) &&
        llvm::all_of(op.getOperands(), [&](Value operand) { return constants.contains(operand); }))
      constants.insert_range(op.getResults());
}

bool Shards::multipliesWeights(Operation *op) const {
  return isa<MatMulOp>(op) && rankOf(op->getOperand(1)) == 2 &&
         constants.contains(op->getOperand(1)) && !constants.contains(op->getOperand(0));
}

std::optional<Window> Shards::across(Value tensor, int64_t axis) const {
  int64_t size = shapeOf(tensor)[axis].asConstant().value_or(0);
  return size > 0 && size % devices == 0 ? std::optional(Window{axis, 0, size / devices})
                                         : std::nullopt;
}

Shard Shards::of(Value tensor, Window window) {
  std::tuple key = {tensor, window.axis, window.start, window.length};
  if (auto found = known.find(key); found != known.end())
    return found->second;
  Operation *op = tensor.getDefiningOp();
  std::optional<Shard> shard = op ? compute(op, window) : std::nullopt;
  return known[key] = shard ? *shard : Shard{cut(tensor, window)};
}

Shard Shards::rebuild(Operation *op, Window window,
                      function_ref<std::optional<int64_t>(OpOperand &)> axisOf) {
  bool isSplit = false;
  SmallVector<Value> operands;
  for (OpOperand &operand : op->getOpOperands()) {
    std::optional<int64_t> axis = axisOf(operand);
    Shard shard =
        axis ? of(operand.get(), {*axis, window.start, window.length}) : Shard{operand.get()};
    operands.push_back(shard.tensor);
    isSplit |= shard.isSplit;
  }
  Operation *copy = OpBuilder(op).clone(*op);
  copy->setOperands(operands);
  Value result = copy->getResult(0);
  result.setType(typeOf(result).with(localShape(result, window)));
  return {result, isSplit};
}

Shard Shards::splitColumns(Operation *op, Window window) {
  auto columns = [](OpOperand &operand) {
    return operand.getOperandNumber() == 1 ? std::optional<int64_t>(1) : std::nullopt;
  };
  return {rebuild(op, window, columns).tensor, true};
}

std::optional<Shard> Shards::compute(Operation *op, Window window) {
  using Result = std::optional<Shard>;
  auto alike = [&](bool isIndependent) -> Result {
    if (!isIndependent)
      return std::nullopt;
    return rebuild(op, window, [&](OpOperand &) { return window.axis; });
  };
  int64_t fromEnd = op->getNumResults() == 1 ? rankOf(op->getResult(0)) - window.axis : 0;
  return TypeSwitch<Operation *, Result>(op)
      .Case<MapOp, SplatOp, PackOp>([&](auto) { return alike(true); })
      .Case([&](ViewOp view) { return throughView(view, window); })
      .Case([&](ConcatOp concat) {
        return int64_t(concat.getAxis()) == window.axis ? throughConcat(concat, window)
                                                        : alike(true);
      })
      .Case([&](PadOp pad) {
        return alike(pad.getLow()[window.axis] == 0 &&
                     shapeOf(pad)[window.axis] == shapeOf(pad.getSource())[window.axis]);
      })
      .Case<SoftmaxOp, NormalizeOp>(
          [&](auto sweep) { return alike(!llvm::is_contained(sweep.getAxes(), window.axis)); })
      .Case([&](ReduceOp reduce) {
        int64_t kept = otherAxes(reduce.getAxes(), rankOf(reduce.getSource()))[window.axis];
        return rebuild(op, window, [&](OpOperand &) { return kept; });
      })
      .Case([&](AttentionOp) { return alike(fromEnd > 2); })
      .Case([&](CachedAttentionOp) { return alike(window.axis == 1); })
      .Case([&](MatMulOp matmul) -> Result {
        if (!multipliesWeights(op))
          return alike(fromEnd > 2 && rankOf(matmul.getRhs()) > 2);
        return fromEnd == 1 && splitsProducts ? Result(splitColumns(op, window)) : std::nullopt;
      })
      .Default(std::nullopt);
}

std::optional<Shard> Shards::throughView(ViewOp op, Window window) {
  Shape shape = localShape(op, window);
  Expr device = Expr::index(shape.size(), devices);
  Index index = identityMap(shape);
  index[window.axis] += window.start + device * window.length;
  Index map = applyMap(op.getMap(), index);

  Shard source{op.getSource()};
  for (auto [axis, coordinate] : llvm::enumerate(map)) {
    if (!coordinate.dependsOn(device))
      continue;
    // The devices must read runs of one axis that follow each other.
    int64_t length = coordinate.strideAlong(device).value_or(0).asConstant().value_or(0);
    if (length <= 0 || source.tensor != op.getSource())
      return std::nullopt;
    Expr rest = coordinate - device * length;
    int64_t start = rest.range().low / length * length;
    if (start < 0 || rest.range().high - start >= length ||
        isLessEqual(start + devices * length, shapeOf(op.getSource())[axis]) != Answer::Yes)
      return std::nullopt;
    source = of(op.getSource(), {int64_t(axis), start, length});
    coordinate = rest - start;
  }
  OpBuilder b(op);
  return Shard{view(b, op.getLoc(), source.tensor, shape, map), source.isSplit};
}

/// Merged weights are taken apart again.
std::optional<Shard> Shards::throughConcat(ConcatOp op, Window window) {
  for (Value input : op.getInputs()) {
    std::optional<int64_t> size = shapeOf(input)[window.axis].asConstant();
    if (!size || window.start < 0)
      break;
    if (window.start + devices * window.length <= *size)
      return of(input, window);
    window.start -= *size;
  }
  return std::nullopt;
}

Value Shards::cut(Value tensor, Window window) {
  OpBuilder b(tensor.getContext());
  b.setInsertionPointAfterValue(tensor);
  Location location = tensor.getLoc();
  Shape shape = localShape(tensor, window), stacked{devices};
  llvm::append_range(stacked, shape);
  Index index = identityMap(stacked), map(llvm::drop_begin(index));
  map[window.axis] += window.start + index.front() * window.length;
  Value parts = view(b, location, tensor, stacked, map);
  TensorType type = typeOf(tensor).with(shape);
  if (weights.contains(tensor))
    return PartOp::create(b, location, type, parts);

  // The device's own number is a weight like any other.
  TensorType numbers = type.with(Shape{devices}).with(b.getI64Type());
  Value all = IotaOp::create(b, location, numbers, identityMap(numbers.getShape()).front());
  Value own = PartOp::create(b, location, numbers.with(Shape{}), all);
  return GatherOp::create(b, location, type, parts, broadcastTo(b, location, own, shape),
                          ArrayRef<int64_t>(0), identityMap(shape));
}

} // namespace corbel
