// What makes each graph operation well formed.

#include "dialects/graph/Graph.h"
#include "dialects/graph/Merging.h"
#include "dialects/graph/Precision.h"
#include "dialects/symbolic/Syntax.h"

using namespace mlir;

namespace corbel::graph {
namespace {

LogicalResult expectType(Operation *op, StringRef role, Value value, TensorType expected) {
  if (!value || value.getType() == expected)
    return success();
  return op->emitOpError() << "needs " << role << " of type " << expected << ", not "
                           << value.getType();
}

LogicalResult expectElementType(Operation *op, Type type) {
  return expectType(op, "a result", op->getResult(0), typeOf(op->getResult(0)).with(type));
}

/// `type`, but with the element type of `value` if both are computed in f32.
TensorType orAlike(TensorType type, Value value) {
  bool isAlike =
      value && isHalfOrSingle(type.getElementType()) && isHalfOrSingle(elementTypeOf(value));
  return isAlike ? type.with(elementTypeOf(value)) : type;
}

/// `type`, or f32 in its place if the operation sums 16-bit floats into that.
TensorType orWidened(TensorType type, Operation *op) {
  Value result = op->getResult(0);
  return elementTypeOf(result).isF32() ? orAlike(type, result) : type;
}

/// A product's operands have its element type, or are narrower integers, or narrower than its f32.
LogicalResult expectFactors(Operation *op) {
  Type result = elementTypeOf(op->getResult(0));
  for (Value operand : op->getOperands()) {
    Type type = elementTypeOf(operand);
    bool widens = (type.isInteger() ? result.isInteger() : result.isF32()) &&
                  storedBits(type) < storedBits(result);
    if (!widens && failed(expectElementType(op, type)))
      return failure();
  }
  return success();
}

LogicalResult expectEntries(Operation *op, int64_t count, std::initializer_list<size_t> sizes) {
  if (llvm::all_of(sizes, [&](size_t size) { return int64_t(size) == count; }))
    return success();
  return op->emitOpError() << "needs " << count << " entries in each list and shape";
}

LogicalResult expectPositive(Operation *op, std::initializer_list<ArrayRef<int64_t>> lists) {
  for (ArrayRef<int64_t> list : lists)
    if (llvm::any_of(list, [](int64_t entry) { return entry < 1; }))
      return op->emitOpError("needs positive sizes, strides and dilations");
  return success();
}

LogicalResult expectAxes(Operation *op, ArrayRef<int64_t> axes, int64_t rank) {
  int64_t previous = -1;
  for (int64_t axis : axes)
    if (axis <= std::exchange(previous, axis) || axis >= rank)
      return op->emitOpError() << "needs ascending axes below " << rank;
  return success();
}

/// The indices in `map` must be those of `domain`, by default the result, extents included.
LogicalResult expectOwnIndices(Operation *op, IndexRef map, Value domain = {}) {
  Index own = identityMap(shapeOf(domain ? domain : op->getResult(0)));
  bool valid = true;
  for (Expr e : map)
    e.forEachVariable([&](const Atom &atom) {
      valid &= atom.kind == Atom::Kind::Symbol || llvm::is_contained(own, Expr::of(&atom));
    });
  return valid ? success() : op->emitOpError("uses an index that its result does not have");
}

LogicalResult expectVariables(Operation *op, IndexRef variables,
                              std::initializer_list<IndexRef> values) {
  if (!llvm::all_of(variables, std::mem_fn(&Expr::isSymbol)))
    return op->emitOpError("can only bind symbols");
  if (llvm::any_of(values, [&](IndexRef list) { return list.size() != variables.size(); }))
    return op->emitOpError("needs a value for each variable");
  return success();
}

LogicalResult expectFloats(Operation *op) {
  if (isa<FloatType>(elementTypeOf(op->getResult(0))))
    return success();
  return op->emitOpError("needs floats");
}

/// A gather's or a scatter's coordinates in `table`, for each element of `domain`.
template <typename Op> LogicalResult expectCoordinates(Op op, Value table, Value domain) {
  int64_t rank = rankOf(table);
  if (op.getIndices().size() != op.getAxes().size() ||
      int64_t(op.getAxes().size() + op.getMap().size()) != rank)
    return op.emitOpError("needs an index tensor or an expression for each axis of its ")
           << (isa<GatherOp>(op) ? "source" : "target");
  for (Value indices : op.getIndices())
    if (shapeOf(indices) != shapeOf(domain) || !elementTypeOf(indices).isSignlessInteger())
      return op.emitOpError() << "needs signed indices of shape " << toString(shapeOf(domain));
  return failure(failed(expectAxes(op, op.getAxes(), rank)) ||
                 failed(expectOwnIndices(op, op.getMap(), domain)));
}

/// The operand and the result are rows of `i64`, which differ at most in their length.
LogicalResult expectKeyRows(Operation *op) {
  TensorType source = typeOf(op->getOperand(0)), result = typeOf(op->getResult(0));
  if (source.getRank() == 0 || !source.getElementType().isSignlessInteger(64))
    return op->emitOpError("needs rows of i64");
  Shape shape(source.getShape());
  if (result.getRank() > 0)
    shape.back() = result.getSize(-1);
  return expectType(op, "a result", op->getResult(0), source.with(shape));
}

Shape withLast(ShapeRef batch, Expr rows, Expr columns) {
  Shape shape(batch);
  shape.append({rows, columns});
  return shape;
}

} // namespace

LogicalResult ConstantOp::verify() {
  if (!getType().getStaticShape() || getValue().getType() != attributeTypeOf(getType()))
    return emitOpError() << "cannot hold " << getValue().getType() << " in " << getType();
  return success();
}

LogicalResult SplatOp::verify() { return expectElementType(*this, getValue().getType()); }

LogicalResult IotaOp::verify() {
  if (!getType().getElementType().isSignlessInteger(64))
    return emitOpError("needs a result of i64");
  return expectOwnIndices(*this, getValue());
}

LogicalResult MapOp::verify() {
  MapKind kind = getKind();
  if (getInputs().size() != arityOf(kind))
    return emitOpError() << stringifyMapKind(kind) << " takes " << arityOf(kind) << " operands";
  TensorType type = typeOf(getInputs().back());
  TensorType boolean = type.with(IntegerType::get(getContext(), 1));
  for (auto [position, input] : llvm::enumerate(getInputs()))
    if (failed(
            expectType(*this, "an operand", input,
                       kind == MapKind::Select && position == 0 ? boolean : orAlike(type, input))))
      return failure();

  bool isFloat = isa<FloatType>(type.getElementType());
  if (!isFloat && ((kind >= MapKind::Floor && kind <= MapKind::Cos) || kind == MapKind::Pow))
    return emitOpError() << stringifyMapKind(kind) << " needs floats";
  if (isFloat && kind >= MapKind::And && kind <= MapKind::Shr)
    return emitOpError() << stringifyMapKind(kind) << " needs integers";
  if (kind == MapKind::Bitcast &&
      storedBits(type.getElementType()) != storedBits(getType().getElementType()))
    return emitOpError("bitcast needs types of one size");
  if (kind == MapKind::Cast || kind == MapKind::Bitcast)
    type = type.with(getType().getElementType());
  return expectType(*this, "a result", getResult(),
                    isComparison(kind) ? boolean : orAlike(type, *this));
}

LogicalResult ViewOp::verify() {
  return failure(failed(expectEntries(*this, rankOf(getSource()), {getMap().size()})) ||
                 failed(expectOwnIndices(*this, getMap())) ||
                 failed(expectElementType(*this, elementTypeOf(getSource()))));
}

LogicalResult PadOp::verify() {
  return failure(failed(expectEntries(*this, rankOf(getSource()),
                                      {getLow().size(), getType().getShape().size()})) ||
                 failed(expectElementType(*this, elementTypeOf(getSource()))) ||
                 failed(expectElementType(*this, getFill().getType())));
}

LogicalResult ConcatOp::verify() {
  auto axis = int64_t(getAxis());
  if (getInputs().empty())
    return emitOpError("needs an operand");
  if (failed(expectAxes(*this, axis, getType().getRank())))
    return failure();
  Shape shape(getType().getShape());
  Expr total = 0;
  for (Value input : getInputs()) {
    if (axis < rankOf(input))
      shape[axis] = shapeOf(input)[axis];
    if (failed(expectType(*this, "an operand", input, getType().with(shape))))
      return failure();
    total += shape[axis];
  }
  shape[axis] = total;
  return expectType(*this, "a result", getResult(), getType().with(shape));
}

LogicalResult GatherOp::verify() {
  return failure(failed(expectCoordinates(*this, getSource(), getResult())) ||
                 failed(expectElementType(*this, elementTypeOf(getSource()))));
}

LogicalResult ReduceOp::verify() {
  TensorType source = getSource().getType();
  if (failed(expectAxes(*this, getAxes(), source.getRank())))
    return failure();
  Shape shape = permute(source.getShape(), otherAxes(getAxes(), source.getRank()));
  return expectType(*this, "a result", getResult(), orWidened(source.with(shape), *this));
}

LogicalResult ScanOp::verify() {
  if (getPeriod() && int64_t(*getPeriod()) < 1)
    return emitOpError("needs a positive period");
  return failure(failed(expectAxes(*this, int64_t(getAxis()), getType().getRank())) ||
                 failed(expectType(*this, "a decay", getDecay(), getType())));
}

LogicalResult ScatterOp::verify() {
  TensorType updates = getUpdates().getType();
  Type boolean = IntegerType::get(getContext(), 1);
  return failure(failed(expectCoordinates(*this, getTarget(), getUpdates())) ||
                 failed(expectType(*this, "a mask", getMask(), updates.with(boolean))) ||
                 failed(expectElementType(*this, updates.getElementType())));
}

LogicalResult LeastOp::verify() { return expectKeyRows(*this); }

LogicalResult SortOp::verify() {
  if (failed(expectKeyRows(*this)))
    return failure();
  Expr room = 2 * mergeRoom(getSource().getType().getSize(-1));
  if (getType().getSize(-1) != room)
    return emitOpError() << "needs result rows of " << room.str();
  return success();
}

LogicalResult WindowOp::verify() {
  return failure(
      failed(expectEntries(*this, rankOf(getSource()),
                           {getSizes().size(), getStrides().size(), getDilations().size(),
                            getLow().size(), getType().getShape().size()})) ||
      failed(expectPositive(*this, {getSizes(), getStrides(), getDilations()})) ||
      failed(expectElementType(*this, orWidened(getSource().getType(), *this).getElementType())));
}

LogicalResult MatMulOp::verify() {
  TensorType lhs = getLhs().getType(), rhs = getRhs().getType();
  if (lhs.getRank() < 2 || rhs.getRank() < 2)
    return emitOpError("needs operands of rank 2 or more");
  ShapeRef batch = lhs.getShape().drop_back(2);
  Shape right = withLast(rhs.getRank() == 2 ? ShapeRef() : batch, lhs.getSize(-1), rhs.getSize(-1));
  Shape result = withLast(batch, lhs.getSize(-2), rhs.getSize(-1));
  return failure(failed(expectType(*this, "a right operand", getRhs(), rhs.with(right))) ||
                 failed(expectType(*this, "a result", getResult(), getType().with(result))) ||
                 failed(expectFactors(*this)));
}

LogicalResult ConvOp::verify() {
  TensorType input = getInput().getType(), filter = getFilter().getType();
  if (input.getRank() < 3 || filter.getRank() != input.getRank() ||
      getType().getRank() != input.getRank())
    return emitOpError("needs an input, a filter and a result of one rank, 3 or more");
  auto groups = int64_t(getGroups());
  if (groups < 1 || filter.getSize(-2) * groups != input.getSize(-1) ||
      filter.getSize(-1) != getType().getSize(-1) || mod(filter.getSize(-1), groups) != 0)
    return emitOpError() << "cannot split its channels into " << groups << " groups";
  if (input.getSize(0) != getType().getSize(0))
    return emitOpError("must keep the batch");
  return failure(
      failed(expectEntries(*this, input.getRank() - 2,
                           {getStrides().size(), getDilations().size(), getLow().size()})) ||
      failed(expectPositive(*this, {getStrides(), getDilations()})) ||
      failed(expectFactors(*this)));
}

LogicalResult TransformOp::verify() {
  if (getType().getRank() != 4 || getMatrix().getType().getRank() != 2 || getMatrix().empty())
    return emitOpError("needs a result of rank 4, and a matrix");
  ShapeRef image = getType().getShape();
  Shape patches{image[0],
                ceilDiv(image[1], getBlockSize()),
                ceilDiv(image[2], getBlockSize()),
                getPatchSize(),
                getPatchSize(),
                image[3]};
  if (shapeOf(getSource()) != ShapeRef(patches))
    return emitOpError("needs one patch for each block of its result");
  return expectFloats(*this);
}

LogicalResult PlaceOp::verify() {
  if (getTarget() && getTarget().getType() != getType())
    return emitOpError("must have its target's type");
  if (failed(expectEntries(*this, getType().getRank(),
                           {getLow().size(), shapeOf(getSource()).size()})))
    return failure();
  for (auto [low, part, whole] : llvm::zip(getLow(), shapeOf(getSource()), getType().getShape()))
    if (isLess(low, 0) == Answer::Yes || isLess(whole, low + part) == Answer::Yes)
      return emitOpError("must hold all of its source");
  return success();
}

LogicalResult SoftmaxOp::verify() {
  return failure(failed(expectAxes(*this, getAxes(), getType().getRank())) ||
                 failed(expectFloats(*this)));
}

LogicalResult NormalizeOp::verify() {
  return failure(failed(expectAxes(*this, getAxes(), getType().getRank())) ||
                 failed(expectFloats(*this)));
}

LogicalResult AttentionOp::verify() {
  TensorType query = getQuery().getType();
  if (query.getRank() < 2 || rankOf(getValue()) < 2)
    return emitOpError("needs operands of rank 2 or more");
  Expr queries = query.getSize(-2), keys = typeOf(getValue()).getSize(-2);
  Expr depth = query.getSize(-1), width = typeOf(getValue()).getSize(-1);
  auto matrix = [&](Expr rows, Expr columns) {
    return query.with(withLast(query.getShape().drop_back(2), rows, columns));
  };
  TensorType scores = matrix(queries, keys);
  Type boolean = IntegerType::get(getContext(), 1);
  return failure(failed(expectType(*this, "a key", getKey(), matrix(keys, depth))) ||
                 failed(expectType(*this, "a value", getValue(), matrix(keys, width))) ||
                 failed(expectType(*this, "a bias", getBias(), orAlike(scores, getBias()))) ||
                 failed(expectType(*this, "a mask", getKeep(), scores.with(boolean))) ||
                 failed(expectType(*this, "a result", getResult(),
                                   orWidened(matrix(queries, width), *this))) ||
                 failed(expectFloats(*this)));
}

/// Checks the query and the result of causal attention.
static LogicalResult expectGroups(Operation *op) {
  TensorType query = typeOf(op->getOperand(0)), result = typeOf(op->getResult(0));
  auto isFixed = [](Expr size) { return size.isConstant() && size.offset() > 0; };
  if (query.getRank() != 4 || result.getRank() != 4 || !query.getElementType().isF32() ||
      !llvm::all_of(query.getShape().drop_front(), isFixed) || !isFixed(result.getSize(3)))
    return op->emitOpError("needs a query and a result of [tokens, heads, group, size], in f32");
  Shape shape(query.getShape());
  shape.back() = result.getSize(3);
  return expectType(op, "a result", op->getResult(0), query.with(shape));
}

LogicalResult CachedAttentionOp::verify() {
  if (failed(expectGroups(*this)))
    return failure();
  auto ungrouped = [](TensorType type) { return type.with(permute(type.getShape(), {0, 1, 3})); };
  return failure(failed(expectType(*this, "a key", getKey(), ungrouped(getQuery().getType()))) ||
                 failed(expectType(*this, "a value", getValue(), ungrouped(getType()))));
}

LogicalResult PagedAttentionOp::verify() {
  TensorType keys = getKeys().getType(), table = getTable().getType();
  if (failed(expectGroups(*this)) || failed(expectEntries(*this, 4, {keys.getShape().size()})) ||
      failed(expectEntries(*this, 2, {table.getShape().size(), shapeOf(getPositions()).size()})))
    return failure();
  Expr pages = keys.getSize(0), page = keys.getSize(3), heads = getType().getSize(1);
  return failure(failed(expectType(*this, "keys", getKeys(),
                                   keys.with({pages, heads, shapeOf(getQuery())[3], page}))) ||
                 failed(expectType(*this, "values", getValues(),
                                   keys.with({pages, heads, page, getType().getSize(3)}))) ||
                 failed(expectType(*this, "positions", getPositions(),
                                   table.with({table.getSize(0), shapeOf(getPositions())[1]}))));
}

static LogicalResult expectScales(Operation *op, Value scales) {
  ShapeRef source = shapeOf(op->getOperand(0));
  if (source.size() != 2 || mod(source[1], blockSize) != 0)
    return op->emitOpError("needs a matrix whose rows are whole blocks");
  return expectType(op, "scales", scales,
                    TensorType::get({source[0], floorDiv(source[1], blockSize)},
                                    Float16Type::get(op->getContext())));
}

LogicalResult BlockScalesOp::verify() { return expectScales(*this, getResult()); }

LogicalResult BlockCodesOp::verify() {
  return failure(
      failed(expectScales(*this, getScales())) ||
      failed(expectType(*this, "a result", getResult(), getType().with(shapeOf(getSource())))));
}

LogicalResult BindOp::verify() {
  ArrayRef<Expr> symbols = getSymbols();
  if (symbols.empty() || !llvm::all_equal(llvm::map_range(symbols, std::mem_fn(&Expr::range))))
    return emitOpError("needs symbols of one range");
  if (!elementTypeOf(getSource()).isSignlessInteger(64) ||
      getSource().getType().getNumElements() != int64_t(symbols.size()))
    return emitOpError("needs an i64 element for each symbol");
  return expectVariables(*this, symbols, {});
}

static LogicalResult expectStack(Operation *op, TensorType stack, TensorType slice) {
  if (stack.getRank() == 0 || stack.with(stack.getShape().drop_front()) != slice)
    return op->emitOpError("needs one tensor to be a stack of the other");
  return success();
}

LogicalResult PartOp::verify() { return expectStack(*this, getSource().getType(), getType()); }
LogicalResult AllGatherOp::verify() { return expectStack(*this, getType(), getSource().getType()); }

LogicalResult AllReduceOp::verify() {
  Type element = getType().getElementType();
  if (!element.isF32() && !element.isF64() && !element.isSignlessInteger(32))
    return emitOpError("needs f32, f64 or i32");
  return success();
}

LogicalResult AppendOp::verify() {
  TensorType item = getItem().getType();
  Expr length = getList().getType().getNumElements();
  return failure(failed(expectType(*this, "a list", getList(), item.with(ShapeRef(length)))) ||
                 failed(expectType(*this, "a result", *this,
                                   item.with(ShapeRef(length + item.getNumElements())))));
}

LogicalResult IfOp::verify() {
  return expectVariables(*this, getVariables(), {getThenValues(), getElseValues()});
}

LogicalResult LoopOp::verify() {
  if (getNumOperands() < getNumResults())
    return emitOpError("needs an input for each result");
  return expectVariables(*this, getVariables(), {getFirst(), getNext()});
}

} // namespace corbel::graph
