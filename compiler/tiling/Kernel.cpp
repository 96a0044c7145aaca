// What every tiling needs: the kernel's parts, its store, and loops over tiles.

#include "compiler/tiling/Kernel.h"

#include "compiler/tiling/Elementwise.h"
#include "compiler/tuning/Tuning.h"

using namespace mlir;

namespace corbel {

using namespace graph;

/// A long product is summed in chunks of this depth, each from zero, so that its rounding error
/// hardly grows with the depth. Half of it would cost a transformer 3% of its speed.
constexpr int64_t depthChunk = 256;

Span::Span(unsigned axis, Expr origin, int64_t size, std::optional<Expr> end)
    : origin(origin), size(size), position(origin + Expr::lane(axis, size)),
      guards(end ? tile::simplifyConditions(*end - 1 - position) : Index()) {}

Site siteOf(const Span &rows, const Span &columns) {
  return Site{{rows.size, columns.size}, rows.guards}.guardedBy(columns.guards);
}

Index Space::at(Expr outerIndex, Expr row, Expr column) const {
  Index index(shape.size(), 0);
  for (auto [group, position] : {std::pair{&outer, outerIndex}, {&rows, row}, {&columns, column}})
    for (auto [axis, digit] : llvm::zip(*group, delinearize(position, permute(shape, *group))))
      index[axis] = digit;
  return index;
}

Space::Axes contiguousRun(ShapeRef shape, ArrayRef<int64_t> axes, IndexRef accesses) {
  Index index = identityMap(shape);
  Expr innermost = 0, extent = 1;
  size_t length = 0;
  for (int64_t axis : llvm::reverse(axes)) {
    auto continuesRun = [&](Expr access) {
      std::optional<Expr> stride = access.strideAlong(innermost);
      return stride && access.strideAlong(index[axis]) == *stride * extent;
    };
    if (innermost == 0)
      innermost = index[axis];
    else if (index[axis] != 0 && !llvm::all_of(accesses, continuesRun))
      break;
    extent *= shape[axis];
    ++length;
  }
  return Space::Axes(axes.take_back(length));
}

static int64_t widestStreamed(FunctionType kernel) {
  auto likelySize = [](Type type) {
    Expr size = cast<graph::TensorType>(type).getNumElements();
    return size.substitute([](const Atom &atom) { return Expr(estimate(Expr::of(&atom))); })
        .offset();
  };
  int64_t widest = 1;
  for (Type type : llvm::concat<const Type>(kernel.getInputs(), kernel.getResults())) {
    // A small tensor of integers holds indices. One of floats is a bias or a table, read by
    // vectors.
    Type element = cast<graph::TensorType>(type).getElementType();
    if (likelySize(type) >= (isa<FloatType>(element) ? 2 : likelySize(kernel.getResult(0))))
      widest = std::max(widest, bytesPerElement(element));
  }
  return widest;
}

Kernel::Kernel(func::FuncOp source, tile::Builder builder, ValueRange buffers, const Target &target,
               std::optional<Band> band)
    : KernelParts(source), b(std::move(builder)), style(target.style()),
      element(computedType(elementTypeOf(anchor ? anchor->getResult(0) : core))),
      output(buffers.back()), target(target),
      function(b.getBlock()->getParent()->getParentOfType<func::FuncOp>()), buffers(buffers),
      band(band), streamedBytes(widestStreamed(source.getFunctionType())) {
  for (Operation &op : source.front())
    elementwiseCost += corbel::elementwiseCost(&op);
}

Schedule Kernel::choose(Workload workload) {
  workload.elementwiseCost = elementwiseCost;
  workload.streamedBytes = streamedBytes;
  return schedule = chooseSchedule(target, workload, function);
}

Index Kernel::accesses() const {
  Index all = accessesOf(core, identityMap(shapeOf(core)));
  all.push_back(outputOffset);
  return all;
}

bool Kernel::storesContiguously() const {
  Expr last = identityMap(shapeOf(core)).back();
  return last == 0 || outputOffset.strideAlong(last) == 1;
}

void Kernel::store(Value tile, IndexRef index, const Site &site) {
  b.store(toStored(b, tile, elementTypeOf(core)), output, recombine(outputOffset.at(index)),
          site.guards);
}

void Kernel::finish(Value anchorTile, IndexRef index, const Site &site) {
  Emitter epilogue = emitter();
  epilogue.bind(anchor->getResult(0), anchorTile);
  store(epilogue.emit(core, index, site), index, site);
}

int64_t Kernel::granule(unsigned axis) const {
  // Narrow types take as many lanes as f32, so that casts do not change the number of vectors.
  return axis == tile::rowAxis ? 1
                               : style.edgeBytes / std::max<int64_t>(bytesPerElement(element), 4);
}

void Kernel::forTiles(unsigned axis, Expr extent, int64_t size, std::optional<Share> share,
                      function_ref<void(const Span &)> body) {
  Expr first = share ? share->number * share->tiles : 0;
  auto loop = [&](Expr tiles, std::optional<Expr> end) {
    Expr count = share ? min(tiles - first, share->tiles) : tiles;
    b.loop(count, [&](Expr i) { body(Span(axis, (first + i) * size, size, end)); });
  };
  if (!style.peelsEdges())
    return loop(ceilDiv(extent, size), extent);

  Expr whole = floorDiv(extent, size), rest = mod(extent, size);
  loop(whole, std::nullopt);
  if (rest == 0)
    return;
  // Only the last share reaches the edge. A known edge is one tile, and an unknown one a loop.
  int64_t unit = std::min(granule(axis), size);
  if (rest.isConstant())
    unit = int64_t(llvm::alignTo(rest.offset(), unit));
  b.when(share ? first + share->tiles - 1 - whole : 0, [&] {
    b.loop(ceilDiv(rest, unit), [&](Expr i) {
      body(Span(axis, whole * size + i * unit, unit,
                unit == 1 ? std::nullopt : std::optional(whole * size + rest)));
    });
  });
}

Value Kernel::forDepth(Expr extent, int64_t size, Value accumulator,
                       function_ref<Value(const Span &, const Span &, Value)> body) {
  auto steps = [&](Expr start, Expr count, int64_t length, std::optional<Expr> end, Value initial) {
    return b.loop(count, initial, [&](Expr i, Value sum) {
      Expr origin = start + i * length;
      return body(Span(tile::columnAxis, origin, length, end),
                  Span(tile::rowAxis, origin, length, end), sum);
    });
  };
  if (!style.peelsEdges())
    return steps(0, ceilDiv(extent, size), size, extent, accumulator);
  Expr whole = floorDiv(extent, size), rest = mod(extent, size);
  if (isa<FloatType>(getElementTypeOrSelf(accumulator)) &&
      isLess(extent, depthChunk) != Answer::Yes) {
    int64_t most = divideUp(depthChunk, size);
    accumulator = b.loop(ceilDiv(whole, most), accumulator, [&](Expr chunk, Value total) {
      Expr count = mod(whole, most) == 0 ? most : min(whole - chunk * most, most);
      Value part = steps(chunk * most * size, count, size, std::nullopt, b.numberLike(0, total));
      return arith::AddFOp::create(b, total, part);
    });
  } else {
    accumulator = steps(0, whole, size, std::nullopt, accumulator);
  }
  int64_t unit = rest.isConstant() ? std::max<int64_t>(rest.offset(), 1) : 1;
  return steps(whole * size, floorDiv(rest, unit), unit, std::nullopt, accumulator);
}

} // namespace corbel
