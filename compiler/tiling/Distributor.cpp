// Splits tiles among a work item's threads, and each thread's part among its registers.

#include "compiler/tiling/Distributor.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;

namespace corbel {

using tile::columnAxis;
using tile::rowAxis;
using tile::Sizes;
using tile::Values;

/// A scalar counts as a 1×1 tile.
static Sizes tileSizes(Value value) {
  Sizes sizes = tile::sizesOf(value);
  return sizes.empty() ? Sizes{1, 1} : sizes;
}

static Sizes laneSizes(IndexRef list) {
  Sizes sizes;
  for (Expr e : list)
    e.forEachVariable([&](const Atom &atom) {
      if (atom.kind == Atom::Kind::Lane && atom.extent)
        sizes = {atom.extent->offset()};
    });
  return sizes;
}

static Index withOffset(Expr offset, IndexRef conditions) {
  Index list{offset};
  llvm::append_range(list, conditions);
  return list;
}

bool Distributor::isOnDemand(Operation *op) {
  return isa<tile::LoadOp, tile::IndexOp, tile::MaskOp, arith::ConstantOp, vector::BroadcastOp>(
             op) ||
         op->hasTrait<OpTrait::Elementwise>();
}

Sizes Cell::sizes() const { return laneSizes({row, column}); }

Distributor::Distributor(func::FuncOp kernel, int64_t vectorWidth)
    : kernel(kernel), b(kernel.getLoc(), &kernel.getBody().emplaceBlock()),
      vectorWidth(vectorWidth) {
  for (BlockArgument buffer : kernel.getArguments())
    buffers.map(buffer, b.getBlock()->addArgument(buffer.getType(), buffer.getLoc()));
}

void Distributor::run() {
  Pieces::ScopeTy scope(pieces);
  lowerBlock(kernel.front());
  func::ReturnOp::create(b);
  kernel.front().erase();
}

bool Distributor::isTransposed(tile::LoadOp op) {
  Sizes sizes = tileSizes(op);
  Expr column = Expr::lane(columnAxis, sizes[columnAxis]), offset = op.getOffset();
  return offset.strideAlong(Expr::lane(rowAxis, sizes[rowAxis])) == 1 && offset.dependsOn(column) &&
         offset.strideAlong(column) != 1;
}

int64_t Distributor::widthOf(Value tile) const {
  int64_t columns = tileSizes(tile)[columnAxis];
  return columns == 1 ? 1 : std::gcd(columns / threads[columnAxis], vectorWidth);
}

SmallVector<Cell> Distributor::cellsOf(Value tile) const {
  auto positions = [&](unsigned axis, int64_t width) {
    int64_t size = tileSizes(tile)[axis];
    Index list;
    for (int64_t start = 0; start < size; start += threads[axis] * width)
      list.push_back(size == 1 ? 0 : start + thread[axis] * width + Expr::lane(columnAxis, width));
    return list;
  };
  SmallVector<Cell> cells;
  for (Expr row : positions(rowAxis, 1))
    for (Expr column : positions(columnAxis, widthOf(tile)))
      cells.push_back({row, column});
  return cells;
}

void Distributor::computeAbreast(Value tile) {
  // A processor looks far enough ahead to overlap shorter chains by itself.
  constexpr size_t longChain = 12;
  SmallVector<Cell> cells = cellsOf(tile);
  llvm::SetVector<Value> chain;
  auto visit = [&](Value value) {
    Operation *op = value.getDefiningOp();
    if (op && op->hasTrait<OpTrait::Elementwise>() && tileSizes(value) == tileSizes(tile) &&
        !pieces.count({value, cells.back().row, cells.back().column}))
      chain.insert(value);
  };
  visit(tile);
  for (size_t next = 0; next < chain.size();)
    llvm::for_each(chain[next++].getDefiningOp()->getOperands(), visit);
  if (chain.size() < longChain)
    return;

  SmallVector<Value> ordered = chain.takeVector();
  llvm::erase_if(ordered,
                 [&](Value value) { return value.getParentBlock() != tile.getParentBlock(); });
  llvm::sort(ordered, [](Value x, Value y) {
    return x.getDefiningOp()->isBeforeInBlock(y.getDefiningOp());
  });
  size_t group = llvm::divideCeil(cells.size(), llvm::divideCeil(cells.size(), abreast));
  for (ArrayRef<Cell> rest = cells; !rest.empty();
       rest = rest.drop_front(std::min(group, rest.size())))
    for (Value value : ordered)
      for (Cell cell : rest.take_front(group))
        piece(value, cell);
}

void Distributor::computeAll(Value tile) {
  if (abreast > 1)
    computeAbreast(tile);
  for (Cell cell : cellsOf(tile))
    piece(tile, cell);
}

Values Distributor::allPieces(ValueRange tiles) {
  Values values;
  for (Value tile : tiles) {
    computeAll(tile);
    for (Cell cell : cellsOf(tile))
      values.push_back(wholePiece(tile, cell));
  }
  return values;
}

void Distributor::defineAll(ValueRange tiles, ValueRange values) {
  auto next = values.begin();
  for (Value tile : tiles)
    for (Cell cell : cellsOf(tile))
      define(tile, cell, *next++);
}

Values Distributor::lowerBlock(Block &block) {
  SmallVector<Value> pending;
  for (Operation &op : block.without_terminator()) {
    if (isOnDemand(&op)) {
      pending.push_back(op.getResult(0));
      if (auto load = dyn_cast<tile::LoadOp>(op))
        anticipate(load);
      continue;
    }
    // What is still needed must not be put off past a store, or into a loop.
    if (isa<tile::StoreOp, tile::BarrierOp, scf::ForOp>(op))
      for (Value tile : std::exchange(pending, {}))
        if (llvm::any_of(tile.getUsers(), [&](Operation *user) {
              return !block.findAncestorOpInBlock(*user)->isBeforeInBlock(&op);
            }))
          computeAll(tile);
    lower(&op);
  }
  return allPieces(block.getTerminator()->getOperands());
}

void Distributor::lower(Operation *op) {
  TypeSwitch<Operation *>(op)
      .Case([&](tile::GridOp grid) {
        for (auto [value, coordinate] : llvm::zip(grid.getResults(), b.grid(grid.getExtents())))
          counters[value] = coordinate;
      })
      .Case([&](tile::FollowsOp follows) {
        counters[follows] = b.declare(b.clone(*follows)->getResult(0), 2);
      })
      .Case<tile::ScratchOp, tile::BarrierOp>([&](Operation *) { b.clone(*op, buffers); })
      .Case([&](tile::PrefetchOp prefetch) {
        b.prefetch(buffers.lookup(prefetch.getBuffer()),
                   resolve(prefetch.getIndices(), prefetch.getOffset(), {}).list[0]);
      })
      .Case([&](tile::FaultOp fault) {
        for (Cell cell : cellsOf(fault.getCondition()))
          tile::FaultOp::create(b, piece(fault.getCondition(), cell), fault.getCode());
      })
      .Case([&](scf::ForOp loop) { lowerLoop(loop); })
      .Case([&](tile::StoreOp store) { lowerStore(store); })
      .Case([&](tile::ReduceOp reduce) { lowerReduce(reduce); })
      .Case([&](tile::DotOp dot) { lowerDot(dot); })
      .DefaultUnreachable("tiling builds no other operation");
}

void Distributor::lowerLoop(scf::ForOp op) {
  emitLoop(op, [](Expr, function_ref<void()> body) { body(); });
}

void Distributor::emitLoop(scf::ForOp op, function_ref<void(Expr, function_ref<void()>)> step) {
  Values initial = allPieces(op.getInitArgs());
  defineAll(op.getResults(),
            b.loop(exprOf(op.getUpperBound()), initial, [&](Expr i, ValueRange carried) {
              Values next;
              step(i, [&] {
                atStep(op, i, [&] {
                  defineAll(op.getRegionIterArgs(), carried);
                  next = lowerBlock(*op.getBody());
                });
              });
              return next;
            }));
}

void Distributor::atStep(scf::ForOp loop, Expr step, function_ref<void()> body) {
  Pieces::ScopeTy scope(pieces);
  counters[loop.getInductionVar()] = step;
  body();
}

void Distributor::lowerStore(tile::StoreOp op) {
  for (auto [cell, value] : llvm::zip(cellsOf(op.getValue()), allPieces(op.getValue()))) {
    Index list =
        resolve(op.getIndices(), withOffset(op.getOffset(), op.getConditions()), cell).list;
    // Of the threads that hold a copy, the first stores it.
    for (unsigned axis : {rowAxis, columnAxis})
      if (tileSizes(op.getValue())[axis] == 1)
        list.push_back(-thread[axis]);
    b.store(value, buffers.lookup(op.getBuffer()), list[0], IndexRef(list).drop_front());
  }
}

void Distributor::lowerReduce(tile::ReduceOp op) {
  auto combine = [&](Value x, Value y) {
    return arith::getReductionOp(op.getKind(), b, b.getLoc(), x, y);
  };
  // Pairwise, for accuracy and for a short chain of dependencies.
  auto combineAll = [&](Values values) {
    for (size_t i = 0; i + 1 < values.size(); i += 2)
      values.push_back(combine(values[i], values[i + 1]));
    return values.back();
  };
  auto combineLanes = [&](Value vector) -> Value {
    if (tile::sizesOf(vector).empty())
      return vector;
    for (int64_t half = tile::sizesOf(vector)[0] / 2; half > 1; half /= 2) {
      auto part = [&](int64_t first) -> Value {
        return vector::ShuffleOp::create(b, vector, vector,
                                         llvm::to_vector(llvm::seq(first, first + half)));
      };
      Value low = part(0);
      vector = combine(low, part(half));
    }
    Value first = vector::ExtractOp::create(b, vector, 0);
    return combine(first, vector::ExtractOp::create(b, vector, 1));
  };

  bool alongRows = op.getAxis() == columnAxis;
  Values partial;
  for (Cell kept : cellsOf(op)) {
    Values line;
    for (Cell cell : cellsOf(op.getSource()))
      if (alongRows ? cell.row == kept.row : cell.column == kept.column)
        line.push_back(wholePiece(op.getSource(), cell));
    partial.push_back(alongRows ? combineLanes(combineAll(line)) : combineAll(line));
  }
  combineThreads(op.getKind(), op.getAxis(), partial);
  defineAll(op.getResult(), partial);
}

Expr Distributor::exprOf(Value index) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return *constant;
  if (auto op = index.getDefiningOp<tile::IndexOp>())
    return resolve(op.getIndices(), op.getValue(), {}).list[0];
  auto counter = counters.find(index);
  return counter != counters.end() ? counter->second : b.declare(piece(index, {}));
}

Distributor::Resolved Distributor::resolve(ValueRange indices, IndexRef list, Cell cell) {
  Resolved resolved;
  Index operands;
  for (Value index : indices) {
    if (index.getType().isIndex()) {
      operands.push_back(exprOf(index));
      continue;
    }
    Value gathered = piece(index, cell);
    operands.push_back(b.declare(gathered));
    if (isa<VectorType>(gathered.getType()))
      resolved.sizes = tile::sizesOf(gathered);
  }
  for (Expr e : list)
    resolved.list.push_back(e.substitute([&](const Atom &atom) -> std::optional<Expr> {
      if (atom.kind == Atom::Kind::Lane)
        return atom.number == rowAxis ? cell.row : cell.column;
      return atom.kind == Atom::Kind::Index ? std::optional(operands[atom.number]) : std::nullopt;
    }));
  return resolved;
}

Value Distributor::piece(Value tile, Cell cell) {
  Sizes sizes = tileSizes(tile);
  cell = {sizes[rowAxis] == 1 ? 0 : cell.row, sizes[columnAxis] == 1 ? 0 : cell.column};
  if (Value known = pieces.lookup({tile, cell.row, cell.column}))
    return known;
  Value value = computePiece(tile.getDefiningOp(), cell);
  define(tile, cell, value);
  return value;
}

Value Distributor::computePiece(Operation *op, Cell cell) {
  auto sizesFor = [](const Resolved &resolved, IndexRef used) {
    return resolved.sizes.empty() ? laneSizes(used) : resolved.sizes;
  };
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](arith::ConstantOp constant) {
        auto splat = dyn_cast<SplatElementsAttr>(constant.getValue());
        return b.constant(splat ? splat.getSplatValue<TypedAttr>() : constant.getValue(), {});
      })
      .Case([&](vector::BroadcastOp broadcast) { return piece(broadcast.getSource(), cell); })
      .Case([&](tile::IndexOp index) {
        Resolved at = resolve(index.getIndices(), index.getValue(), cell);
        return b.index(at.list[0], sizesFor(at, at.list));
      })
      .Case([&](tile::MaskOp mask) {
        Resolved at = resolve(mask.getIndices(), mask.getConditions(), cell);
        Index open = tile::simplifyConditions(at.list);
        return b.mask(open, sizesFor(at, open));
      })
      .Case([&](tile::LoadOp load) {
        Resolved at =
            resolve(load.getIndices(), withOffset(load.getOffset(), load.getConditions()), cell);
        Index open = tile::simplifyConditions(IndexRef(at.list).drop_front());
        Sizes sizes = sizesFor(at, withOffset(at.list[0], open));
        // A piece that runs down and then across may be contiguous once its digits are joined.
        Expr offset = at.list[0], lane = Expr::lane(columnAxis, sizes.empty() ? 1 : sizes[0]);
        if (offset.dependsOn(lane) && !offset.strideAlong(lane))
          offset = recombine(offset);
        return b.load(buffers.lookup(load.getBuffer()), offset, open, sizes);
      })
      .Default([&](Operation *) { return computeElementwise(op, cell); });
}

Value Distributor::computeElementwise(Operation *op, Cell cell) {
  assert(op->hasTrait<OpTrait::Elementwise>() && "this piece of a held tile was not dealt");
  // A mask that this piece settles saves computing the other side.
  if (auto select = dyn_cast<arith::SelectOp>(op))
    if (std::optional<int64_t> known = getConstantIntValue(piece(select.getCondition(), cell)))
      return piece(*known != 0 ? select.getTrueValue() : select.getFalseValue(), cell);

  Values operands;
  Sizes sizes;
  for (Value operand : op->getOperands())
    if (isa<VectorType>(operands.emplace_back(piece(operand, cell)).getType()))
      sizes = tile::sizesOf(operands.back());
  for (Value &operand : operands)
    operand = b.broadcast(operand, sizes);
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(tile::typeOf(sizes, getElementTypeOrSelf(op->getResult(0))));
  return copy->getResult(0);
}

} // namespace corbel
