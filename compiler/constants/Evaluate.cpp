// Evaluates a constant subgraph. Values stay strided for as long as they can, so a chain of linear
// views costs one copy at its end, or none.

#include "compiler/constants/Evaluate.h"

#include "compiler/constants/BitStream.h"
#include "compiler/constants/Blocks.h"
#include "compiler/constants/Elements.h"
#include "compiler/constants/Elementwise.h"
#include "compiler/constants/IndexProgram.h"
#include "dialects/graph/Precision.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel::constants {
namespace {

using Result = std::optional<Strided>;
using Operands = ArrayRef<Strided>;

Sizes sizesOf(Value tensor) { return *typeOf(tensor).getStaticShape(); }
Result allocateLike(Value tensor) {
  return Strided::allocate(elementTypeOf(tensor), sizesOf(tensor));
}

Strided uniform(TypedAttr number, ArrayRef<int64_t> shape) {
  auto real = dyn_cast<FloatAttr>(number);
  APInt bits = real ? real.getValue().bitcastToAPInt() : cast<IntegerAttr>(number).getValue();
  auto storage = std::make_shared<uint64_t>(bits.getZExtValue());
  return {number.getType(), Sizes(shape), Sizes(shape.size(), 0),
          reinterpret_cast<char *>(storage.get()), storage};
}

/// The byte offset in `source` of the element at `index`.
Expr offsetOf(const Strided &source, IndexRef index) {
  // Going by the shape lets the digits of a reshape cancel one by one.
  if (source.isRowMajor())
    return linearize(index, Shape(source.shape.begin(), source.shape.end())) *
           bytesPerElement(source.element);
  Expr offset = 0;
  for (auto [position, stride] : llvm::zip_equal(index, source.strides))
    offset += position * stride;
  return recombine(offset);
}

std::optional<int64_t> constantStride(Expr offset, Expr index) {
  std::optional<Expr> stride = offset.strideAlong(index);
  return stride ? stride->asConstant() : std::nullopt;
}

/// Whether every offset in `range` is within what `source` spans.
bool spans(const Strided &source, Interval range) {
  Interval own{0, 0};
  for (auto [size, stride] : llvm::zip_equal(source.shape, source.strides))
    (stride < 0 ? own.low : own.high) += (size - 1) * stride;
  return source.size() != 0 && own.low <= range.low && range.high <= own.high;
}

/// `source` read through `map` without a copy, if its offsets are linear in the indices.
Result restride(const Strided &source, IndexRef map, Value result) {
  Expr offset = offsetOf(source, map);
  Strided view{source.element, sizesOf(result), {}, source.data + offset.offset(), source.owner};
  for (Expr index : identityMap(shapeOf(result))) {
    std::optional<int64_t> stride = constantStride(offset, index);
    if (!stride)
      return std::nullopt;
    view.strides.push_back(*stride);
  }
  return spans(source, offset.range()) ? Result(view) : std::nullopt;
}

/// Copies a run of `run` elements, `step` bytes apart, from each of the `offsets` of `source`.
bool copyRuns(char *to, const Strided &source, ArrayRef<int64_t> offsets, int64_t run = 1,
              int64_t step = 0) {
  auto [low, high] = std::ranges::minmax(offsets);
  int64_t reach = (run - 1) * step, bytes = bytesPerElement(source.element);
  if (!spans(source, {low + std::min<int64_t>(reach, 0), high + std::max<int64_t>(reach, 0)}))
    return false;
  for (auto [i, offset] : llvm::enumerate(offsets))
    copyRow({to + i * run * bytes, bytes}, {source.data + offset, step}, run, bytes);
  return true;
}

/// The totals of a reduction start at `initial`, are kept wide, and are rounded once at the end.
Result withTotals(Value tensor, TypedAttr initial, function_ref<void(const Strided &)> combine) {
  Builder builder(tensor.getContext());
  Type element = elementTypeOf(tensor);
  Type wide = isa<FloatType>(element) ? Type(builder.getF64Type()) : builder.getI64Type();
  Result totals = Strided::allocate(wide, sizesOf(tensor)), result = allocateLike(tensor);
  if (!totals || !result)
    return std::nullopt;
  applyFunction(MapKind::Cast, *totals, uniform(initial, totals->shape));
  combine(*totals);
  applyFunction(MapKind::Cast, *result, *totals);
  return result;
}

/// While they are being evaluated, packed elements have a byte each.
Result unpacked(Value tensor, ArrayRef<char> stream) {
  Result result = allocateLike(tensor);
  if (result)
    unpackCodes(stream, storedBits(result->element), {result->data, size_t(result->size())});
  return result;
}

Result compute(ConstantOp op, Operands) {
  Strided result = Strided::rowMajor(elementTypeOf(op), sizesOf(op), nullptr);
  int64_t size = op.getType().getNumBytes().offset();
  ArrayRef<char> bytes;
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(op.getValue())) {
    bytes = resource.getData();
  } else if (auto dense = dyn_cast<DenseElementsAttr>(op.getValue())) {
    bytes = dense.getRawData();
    if (dense.isSplat() && isPacked(result.element))
      return unpacked(op, std::vector(size, bytes.front()));
    if (dense.isSplat()) {
      llvm::fill(result.strides, 0);
      size = bytesPerElement(result.element);
    }
  }
  // A dump may have left a blob out.
  if (int64_t(bytes.size()) != size)
    return std::nullopt;
  result.data = const_cast<char *>(bytes.data());
  return isPacked(result.element) ? unpacked(op, bytes) : result;
}

Result compute(SplatOp op, Operands) { return uniform(op.getValue(), sizesOf(op)); }

Result compute(IotaOp op, Operands) {
  Result result = allocateLike(op);
  if (result)
    tabulate(op.getValue(), result->shape, [&](int64_t first, ArrayRef<int64_t> values) {
      llvm::copy(values, reinterpret_cast<int64_t *>(result->data) + first);
    });
  return result;
}

Result compute(MapOp op, Operands inputs) {

  // Along an axis on which every operand repeats, so does the result.
  Sizes shape = sizesOf(op), distinct = shape, origin(shape.size(), 0);
  for (size_t axis : llvm::seq(shape.size()))
    if (llvm::all_of(inputs, [&](const Strided &input) { return input.strides[axis] == 0; }))
      distinct[axis] = 1;
  Result result = Strided::allocate(elementTypeOf(op), distinct);
  if (!result)
    return std::nullopt;
  applyFunction(op.getKind(), *result, llvm::map_to_vector<3>(inputs, [&](const Strided &input) {
                  return input.box(origin, distinct);
                }));
  for (auto [size, stride] : llvm::zip_equal(distinct, result->strides))
    stride = size == 1 ? 0 : stride;
  result->shape = shape;
  return result;
}

Result compute(ViewOp op, Operands operands) {
  Result source = operands[0];
  if (Result view = restride(*source, op.getMap(), op))
    return view;
  if (isReshapeMap(op.getMap(), shapeOf(op.getSource()), shapeOf(op))) {
    source = toRowMajor(*source);
    return source ? restride(*source, op.getMap(), op) : std::nullopt;
  }

  Result result = allocateLike(op);
  if (!result)
    return std::nullopt;
  // Where the innermost index is linear, only each row's start has to be computed.
  Expr offset = offsetOf(*source, op.getMap());
  Sizes starts = result->shape;
  int64_t run = 1, step = 0;
  if (!starts.empty()) {
    Expr innermost = identityMap(shapeOf(op)).back();
    if (std::optional<int64_t> stride = constantStride(offset, innermost)) {
      run = std::exchange(starts.back(), 1);
      step = *stride;
    }
  }
  bool inRange = true;
  tabulate(offset, starts, [&](int64_t first, ArrayRef<int64_t> offsets) {
    char *to = result->data + first * run * bytesPerElement(result->element);
    inRange &= copyRuns(to, *source, offsets, run, step);
  });
  return inRange ? result : std::nullopt;
}

Result compute(PadOp op, Operands operands) {
  Result result = allocateLike(op);
  if (!result)
    return std::nullopt;
  // Fill the two margins along each axis in turn, narrowing `inside` to what the source covers.
  Strided inside = *result;
  Sizes sourceStart;
  for (auto [axis, low] : llvm::enumerate(op.getLow())) {
    auto along = [&](int64_t begin, int64_t end) {
      Sizes start(inside.shape.size(), 0), sizes = inside.shape;
      start[axis] = begin;
      sizes[axis] = end - begin;
      return inside.box(start, sizes);
    };
    int64_t size = inside.shape[axis];
    int64_t begin = std::clamp<int64_t>(low.offset(), 0, size);
    int64_t end = std::clamp(low.offset() + operands[0].shape[axis], begin, size);
    for (const Strided &margin : {along(0, begin), along(end, size)})
      copy(margin, uniform(op.getFill(), margin.shape));
    inside = along(begin, end);
    sourceStart.push_back(begin - low.offset());
  }
  if (inside.size() != 0)
    copy(inside, operands[0].box(sourceStart, inside.shape));
  return result;
}

Result compute(ConcatOp op, Operands inputs) {
  Result result = allocateLike(op);
  if (!result)
    return std::nullopt;
  Sizes start(result->shape.size(), 0);
  for (const Strided &input : inputs) {
    copy(result->box(start, input.shape), input);
    start[op.getAxis()] += input.shape[op.getAxis()];
  }
  return result;
}

Result compute(PackOp, Operands operands) { return operands[0]; }

/// Calls `visit` on the offsets in `table` that a gather or a scatter gives its `domain`, a block
/// at a time. False if an index is out of range, or if `visit` says so.
template <typename Op>
bool forOffsets(Op op, const Strided &table, Value domain, Operands operands,
                function_ref<bool(int64_t first, ArrayRef<int64_t> offsets)> visit) {
  SmallVector<Result, 2> indices = llvm::map_to_vector<2>(operands, toRowMajor);
  if (llvm::any_of(indices, std::logical_not()))
    return false;
  Index rest = corbel::interleave(op.getAxes(), Index(indices.size(), 0), op.getMap());
  bool inRange = true;
  tabulate(offsetOf(table, rest), sizesOf(domain), [&](int64_t first, ArrayRef<int64_t> partial) {
    SmallVector<int64_t, 0> offsets(partial), positions(partial.size());
    for (auto [axis, index] : llvm::zip_equal(op.getAxes(), indices)) {
      int64_t size = table.shape[axis], bytes = bytesPerElement(index->element);
      load<int64_t>(index->element, {index->data + first * bytes, bytes}, positions);
      for (auto [offset, position] : llvm::zip_equal(offsets, positions)) {
        inRange &= -size <= position && position < size;
        if (inRange)
          offset += (position < 0 ? position + size : position) * table.strides[axis];
      }
    }
    inRange = inRange && visit(first, offsets);
  });
  return inRange;
}

Result compute(GatherOp op, Operands operands) {
  Result result = allocateLike(op);
  auto read = [&](int64_t first, ArrayRef<int64_t> offsets) {
    return copyRuns(result->data + first * bytesPerElement(result->element), operands[0], offsets);
  };
  return result && forOffsets(op, operands[0], op, operands.drop_front(), read) ? result
                                                                                : std::nullopt;
}

Result compute(ScatterOp op, Operands operands) {
  Result result = allocateLike(op), updates = toRowMajor(operands[1]);
  if (!result || !updates)
    return std::nullopt;
  copy(*result, operands[0]);
  int64_t bytes = bytesPerElement(result->element);
  auto write = [&](int64_t first, ArrayRef<int64_t> offsets) {
    auto [low, high] = std::ranges::minmax(offsets);
    if (!spans(*result, {low, high}))
      return false;
    for (auto [i, offset] : llvm::enumerate(offsets))
      std::memcpy(result->data + offset, updates->data + (first + i) * bytes, bytes);
    return true;
  };
  return forOffsets(op, *result, op.getUpdates(), operands.drop_front(2), write) ? result
                                                                                 : std::nullopt;
}

Result compute(ScanOp op, Operands operands) {
  Result result = allocateLike(op);
  if (!result)
    return std::nullopt;
  size_t axis = op.getAxis();
  Sizes start(result->shape.size(), 0), slab = result->shape;
  int64_t length = std::exchange(slab[axis], 1);
  auto at = [&](const Strided &tensor, int64_t step) {
    start[axis] = op.getReverse() ? length - 1 - step : step;
    return tensor.box(start, slab);
  };
  copy(at(*result, 0), op.getExclusive()
                           ? uniform(identityOf(op.getCombiner(), result->element), slab)
                           : at(operands[0], 0));
  for (int64_t step = 1; step < length; ++step)
    applyFunction(mapKindOf(op.getCombiner()), at(*result, step),
                  {at(*result, step - 1), at(operands[0], step - op.getExclusive())});
  return result;
}

/// For `graph.least` and `graph.sort`.
Result sortRows(Value tensor, const Strided &source) {
  Result result = allocateLike(tensor), rows = Strided::allocate(source.element, source.shape);
  if (!result || !rows)
    return std::nullopt;
  copy(*rows, source);
  int64_t length = source.shape.back(), width = result->shape.back();
  auto *from = reinterpret_cast<int64_t *>(rows->data);
  auto *to = reinterpret_cast<int64_t *>(result->data);
  std::fill_n(to, result->size(), 0);
  for (int64_t row : llvm::seq(result->size() / width))
    std::partial_sort_copy(from + row * length, from + (row + 1) * length, to + row * width,
                           to + (row + 1) * width);
  return result;
}

Result compute(LeastOp op, Operands operands) { return sortRows(op, operands[0]); }
Result compute(SortOp op, Operands operands) { return sortRows(op, operands[0]); }

Result compute(ReduceOp op, Operands operands) {
  return withTotals(op, identityOf(op.getCombiner(), elementTypeOf(op)), [&](Strided totals) {
    for (int64_t axis : op.getAxes())
      totals = totals.repeated(axis, operands[0].shape[axis]);
    accumulate(op.getCombiner(), totals, operands[0]);
  });
}

Result compute(MatMulOp op, Operands operands) {
  return withTotals(op, numberOf(elementTypeOf(op), 0), [&](const Strided &totals) {
    // All three are spread over [batch..., M, K, N].
    const Strided &lhs = operands[0];
    Strided rhs = operands[1];
    int64_t rank = rankOf(op);
    for (int64_t axis : llvm::seq(rank - rankOf(op.getRhs())))
      rhs = rhs.repeated(axis, lhs.shape[axis]);
    accumulateProducts(totals.repeated(rank - 1, lhs.shape.back()),
                       lhs.repeated(rank, rhs.shape.back()),
                       rhs.repeated(rank - 2, lhs.shape[rank - 2]));
  });
}

Result compute(TransformOp op, Operands operands) {
  Result source = toRowMajor(operands[0]), result = allocateLike(op);
  if (!source || !result)
    return std::nullopt;
  int64_t block = op.getBlockSize(), patch = op.getPatchSize(), channels = result->shape[3];
  // A run of channels at a time, which stays in the cache.
  constexpr int64_t run = 256;
  using Line = std::array<double, run>;
  auto multiply = [&](int64_t row, const Line *lines, int64_t stride) {
    Line sum{};
    for (int64_t k : llvm::seq(patch))
      if (double factor = op.getCoefficient(row, k); factor != 0)
        for (int64_t i = 0; i < run; ++i)
          sum[i] += factor * lines[k * stride][i];
    return sum;
  };
  std::vector<Line> given(patch * patch), halfway(patch);
  for (int64_t first = 0; first < channels; first += run) {
    size_t count = std::min(run, channels - first);
    auto lineOf = [&](const Strided &tensor, int64_t pixel) {
      int64_t bytes = bytesPerElement(tensor.element);
      return Row{tensor.data + (pixel * channels + first) * bytes, bytes};
    };
    for (int64_t pixel : llvm::seq(patch * patch))
      load<double>(source->element, lineOf(*source, pixel), {given[pixel].data(), count});
    for (int64_t y : llvm::seq(block)) {
      for (int64_t k : llvm::seq(patch))
        halfway[k] = multiply(y, &given[k], patch);
      for (int64_t x : llvm::seq(block))
        store<double>(result->element, lineOf(*result, y * block + x),
                      {multiply(x, halfway.data(), 1).data(), count});
    }
  }
  return result;
}

Result compute(BlockScalesOp op, Operands operands) {
  Result source = toRowMajor(operands[0]), result = allocateLike(op);
  if (!source || !result)
    return std::nullopt;
  findScales(*result, *source, int64_t(op.getBits()));
  return result;
}

Result compute(BlockCodesOp op, Operands operands) {
  Result source = toRowMajor(operands[0]), scales = toRowMajor(operands[1]);
  Result result = allocateLike(op);
  if (!source || !scales || !result)
    return std::nullopt;
  findCodes(*result, *source, *scales);
  return result;
}

Result compute(Operation *op, Operands operands) {
  if (typeOf(op->getResult(0)).getNumElements() == 0)
    return allocateLike(op->getResult(0));
  return TypeSwitch<Operation *, Result>(op)
      .Case<ConstantOp, SplatOp, IotaOp, MapOp, ViewOp, PadOp, ConcatOp, PackOp, GatherOp,
            ScatterOp, ReduceOp, ScanOp, LeastOp, SortOp, MatMulOp, TransformOp, BlockScalesOp,
            BlockCodesOp>([&](auto typed) { return compute(typed, operands); });
}

/// Whether `tensor` has at most `maxElements`, and few enough that byte offsets cannot overflow.
bool fits(Value tensor, int64_t maxElements) {
  uint64_t size = 1;
  for (int64_t extent : sizesOf(tensor))
    size = llvm::SaturatingMultiply<uint64_t>(size, extent);
  return size <= uint64_t(std::min(maxElements, INT64_MAX / 16));
}

/// The operations that a tensor depends on, each after its operands, and how often each is read.
struct Schedule {
  SmallVector<Operation *> order;
  DenseMap<Operation *, int64_t> reads;
};

std::optional<Schedule> schedule(Value tensor, int64_t maxElements) {
  Schedule result;
  SmallVector<std::pair<Operation *, unsigned>> path;
  auto enter = [&](Value value) {
    Operation *op = value.getDefiningOp();
    if (!op || result.reads[op]++ > 0)
      return op != nullptr;
    path.emplace_back(op, 0);
    // A stored constant is no intermediate: reading a part of a large one costs nothing.
    bool isReadInPlace = isa<ConstantOp>(op) && value != tensor && !isPacked(elementTypeOf(value));
    return isEvaluable(op) && (isReadInPlace || fits(value, maxElements));
  };
  if (!enter(tensor))
    return std::nullopt;
  while (!path.empty()) {
    auto &[op, next] = path.back();
    if (next == op->getNumOperands())
      result.order.push_back(path.pop_back_val().first);
    else if (!enter(op->getOperand(next++)))
      return std::nullopt;
  }
  return result;
}

bool hasNoSymbols(IndexRef list) {
  bool found = false;
  for (Expr e : list)
    e.forEachVariable([&](const Atom &atom) { found |= atom.kind != Atom::Kind::Index; });
  return !found;
}

bool isStatic(Type type) { return cast<graph::TensorType>(type).getStaticShape().has_value(); }

} // namespace
} // namespace corbel::constants

namespace corbel {

using namespace constants;

bool isEvaluable(Operation *op) {
  return TypeSwitch<Operation *, bool>(op)
             .Case<ConstantOp, SplatOp, ConcatOp, PackOp, ReduceOp, LeastOp, SortOp, MatMulOp,
                   BlockScalesOp, BlockCodesOp>([](auto) { return true; })
             .Case([](MapOp map) { return !mixesFloats(map); })
             .Case<ViewOp, GatherOp>([](auto indexed) { return hasNoSymbols(indexed.getMap()); })
             .Case([](ScatterOp scatter) {
               return hasNoSymbols(scatter.getMap()) && !scatter.getMask() &&
                      !scatter.getCombiner();
             })
             .Case([](ScanOp scan) { return !scan.getDecay() && !scan.getPeriod(); })
             .Case([](TransformOp one) {
               int64_t block = one.getBlockSize();
               return shapeOf(one).drop_back() == ShapeRef({1, block, block});
             })
             .Case([](IotaOp iota) { return hasNoSymbols(iota.getValue()); })
             .Case([](PadOp pad) { return hasNoSymbols(pad.getLow()); })
             .Default(false) &&
         llvm::all_of(op->getOperandTypes(), isStatic) && isStatic(op->getResult(0).getType());
}

std::optional<HostTensor> evaluate(Value tensor, int64_t maxElements) {
  std::optional<Schedule> steps = schedule(tensor, maxElements);
  if (!steps)
    return std::nullopt;
  DenseMap<Operation *, Strided> live;
  for (Operation *op : steps->order) {
    SmallVector<Strided, 3> operands;
    for (Value operand : op->getOperands()) {
      Operation *producer = operand.getDefiningOp();
      operands.push_back(live.at(producer));
      if (--steps->reads[producer] == 0)
        live.erase(producer);
    }
    Result value = compute(op, operands);
    if (!value)
      return std::nullopt;
    live[op] = std::move(*value);
  }
  Result result = toRowMajor(live.at(tensor.getDefiningOp()));
  if (!result)
    return std::nullopt;
  size_t bytes = result->size() * bytesPerElement(result->element);
  if (isPacked(result->element)) {
    auto stream = std::make_shared<std::vector<char>>(
        packCodes({result->data, bytes}, storedBits(result->element)));
    return HostTensor{typeOf(tensor), *stream, stream};
  }
  return HostTensor{typeOf(tensor), {result->data, bytes}, result->owner};
}

} // namespace corbel
