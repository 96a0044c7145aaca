// Brings the operands of dots to local memory. In a loop they come some steps ahead, so that a step
// has one barrier and does not wait for memory:
//
//   fetch what every step uses, and the first steps' operands
//   for each step:
//     wait for this step's copies; barrier
//     start copying a later step's operands over the last step's; or load the next step's
//     the body
//     store what was loaded

#include "targets/gpu/ThreadDistributor.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <numeric>

using namespace mlir;

namespace corbel::gpu {
namespace {

using tile::columnAxis;
using tile::rowAxis;

/// The fewest bytes that an asynchronous copy moves.
constexpr int64_t minCopyBytes = 4;

/// `tile` and all that its pieces are computed from, down to values for which `follows` is false.
SetVector<Value> originsOf(Value tile, function_ref<bool(Operation *)> follows) {
  SetVector<Value> origins;
  origins.insert(tile);
  for (size_t i = 0; i < origins.size(); ++i)
    if (Operation *op = origins[i].getDefiningOp(); op && follows(op))
      origins.insert_range(op->getOperands());
  return origins;
}

/// Whether a tile is a function of the kernel's inputs and of counters, and of nothing else.
bool isFetchable(Value tile, function_ref<bool(Operation *)> isOnDemand) {
  return llvm::all_of(originsOf(tile, isOnDemand), [&](Value value) {
    auto argument = dyn_cast<BlockArgument>(value);
    if (!argument)
      return isOnDemand(value.getDefiningOp()) || value.getDefiningOp<tile::GridOp>();
    if (isa<MemRefType>(value.getType()))
      return argument != argument.getOwner()->getArguments().back();
    return argument.getArgNumber() == 0;
  });
}

/// A tile that is a load, with zeros where some masks are false.
struct PlainLoad {
  static std::optional<PlainLoad> match(Value tile) {
    PlainLoad plain;
    while (auto select = tile.getDefiningOp<arith::SelectOp>()) {
      Value otherwise = select.getFalseValue();
      if (!plain.masks.emplace_back(select.getCondition().getDefiningOp<tile::MaskOp>()) ||
          !(matchPattern(otherwise, m_PosZeroFloat()) || matchPattern(otherwise, m_Zero())))
        return std::nullopt;
      tile = select.getTrueValue();
    }
    plain.load = tile.getDefiningOp<tile::LoadOp>();
    auto gathers = [](auto op) {
      return llvm::any_of(op.getIndices().getTypes(), llvm::IsaPred<VectorType>);
    };
    if (!plain.load || gathers(plain.load) || llvm::any_of(plain.masks, gathers))
      return std::nullopt;
    return plain;
  }

  /// Whether each run of `width` elements along `axis` is one aligned access, with one mask.
  bool isWhole(unsigned axis, int64_t width) {
    tile::Sizes sizes = tile::sizesOf(load);
    constexpr unsigned unusedIndex = 1 << 16;
    Expr lane = Expr::lane(columnAxis, width);
    auto inRun = [&](Expr e) {
      return e.substitute([&](const Atom &atom) -> std::optional<Expr> {
        if (atom.kind != Atom::Kind::Lane)
          return std::nullopt;
        if (atom.number != axis)
          return Expr::index(unusedIndex, sizes[atom.number]);
        return width * Expr::index(unusedIndex + 1, sizes[axis] / width) + lane;
      });
    };
    auto isUniform = [&](auto op) {
      return llvm::none_of(tile::simplifyConditions(llvm::map_to_vector(op.getConditions(), inRun)),
                           [&](Expr condition) { return condition.dependsOn(lane); });
    };
    Expr first = recombine(inRun(load.getOffset())) - lane;
    return !first.dependsOn(lane) && first.divisor() % width == 0 && isUniform(load) &&
           llvm::all_of(masks, isUniform);
  }

  tile::LoadOp load;
  SmallVector<tile::MaskOp> masks;
};

} // namespace

unsigned ThreadDistributor::contiguousAxis(Value tile) {
  tile::Sizes sizes = tile::sizesOf(tile);
  // Far enough to get past the elements that share a byte.
  int64_t step = std::min({int64_t(8), sizes[rowAxis] - 1, sizes[columnAxis] - 1});
  // The load that reaches furthest is the operand itself, and not its scales.
  unsigned axis = columnAxis;
  int64_t furthest = 0;
  for (Value origin : originsOf(tile, isOnDemand)) {
    auto load = origin.getDefiningOp<tile::LoadOp>();
    if (!load)
      continue;
    auto at = [&](int64_t row, int64_t column) {
      return load.getOffset()
          .substitute([&](const Atom &atom) -> Expr {
            if (atom.kind == Atom::Kind::Lane)
              return atom.number == rowAxis ? row : column;
            return atom.kind == Atom::Kind::Symbol ? estimate(Expr::of(&atom)) : 0;
          })
          .offset();
    };
    int64_t down = std::abs(at(step, 0) - at(0, 0)), across = std::abs(at(0, step) - at(0, 0));
    if (down * across > furthest) {
      furthest = down * across;
      axis = down < across ? rowAxis : columnAxis;
    }
  }
  return axis;
}

ThreadDistributor::Operand &ThreadDistributor::operandOf(tile::DotOp op, unsigned number) {
  auto [entry, isNew] = operands.try_emplace(&op->getOpOperand(number));
  Operand &operand = entry->second;
  if (!isNew)
    return operand;
  operand.tile = op->getOperand(number);
  operand.depthAxis = number == 0 ? columnAxis : rowAxis;

  auto load = operand.tile.getDefiningOp<tile::LoadOp>();
  if (load && load.getBuffer().getDefiningOp<tile::ScratchOp>()) {
    operand.source = Operand::Source::Scratch;
  } else if (isFetchable(operand.tile, isOnDemand)) {
    operand.shared.axis = contiguousAxis(operand.tile);
    arrange(operand, op);
    chooseCopies(operand);
  } else if (number == 0 && staysInRegisters(operand.tile)) {
    operand.source = Operand::Source::Registers;
  } else {
    operand.source = Operand::Source::Threads;
    arrange(operand, op);
  }
  return operand;
}

/// The elements in a thread's widest access.
static int64_t widestRun(const Device &device, Value tile) {
  int64_t bytes = bytesPerElement(getElementTypeOrSelf(tile));
  return device.vectorWidth * 4 / (device.instructions ? bytes : std::max<int64_t>(bytes, 4));
}

/// Suits the layout to the way in which Dots.cpp reads it.
void ThreadDistributor::arrange(Operand &operand, tile::DotOp op) const {
  SharedTile &shared = operand.shared;
  tile::Sizes sizes = tile::sizesOf(operand.tile);
  shared.length = sizes[shared.axis];
  shared.lines = sizes[1 - shared.axis];
  int64_t widest = widestRun(device, operand.tile);
  if (operand.linesRunAlongDepth()) {
    shared.unit = widest;
    if (operand.depthAxis == rowAxis)
      shared.order = {threads[columnAxis], widthOf(op), instruction ? instruction->ownColumns : 1};
  } else if (lanes.size() > 1) {
    shared.unit = std::max(widest, lanes.rows);
    bool transposes = device.loadsMatrices && bytesOf(instruction->lhs) == 2;
    if (!transposes && !instruction->repeatsLines)
      shared.order = {lanes.columns, runOf(op), 1};
  }
}

void ThreadDistributor::chooseCopies(Operand &operand) const {
  operand.width = std::gcd(operand.shared.length, widestRun(device, operand.tile));
  std::optional<PlainLoad> plain = PlainLoad::match(operand.tile);
  if (!plain || !device.instructions)
    return;
  while (operand.width > 1 && !plain->isWhole(operand.shared.axis, operand.width))
    operand.width /= 2;
  int64_t bytes = operand.width * bytesPerElement(getElementTypeOrSelf(operand.tile));
  operand.isCopied = device.copiesAsynchronously && bytes >= minCopyBytes;
}

void ThreadDistributor::allocate(Operand &operand, int64_t turns) {
  SharedTile &shared = operand.shared;
  operand.turns = turns;
  shared.buffer =
      b.scratch(turns * shared.lines * shared.length, getElementTypeOrSelf(operand.tile));
}

/// Neighbouring threads take neighbouring runs of a line.
ThreadDistributor::Stores ThreadDistributor::fetch(const Operand &operand, Expr turn) {
  SharedTile shared = operand.shared;
  shared.turn = turn;
  auto startCopy = [&](Cell cell) {
    PlainLoad plain = PlainLoad::match(operand.tile).value_or(PlainLoad());
    Index conditions = resolve(plain.load.getIndices(), plain.load.getConditions(), cell).list;
    for (tile::MaskOp mask : plain.masks)
      llvm::append_range(conditions, resolve(mask.getIndices(), mask.getConditions(), cell).list);
    Expr source = recombine(resolve(plain.load.getIndices(), plain.load.getOffset(), cell).list[0]);
    Value to =
        b.address(shared.buffer, shared.offset(cell), b.getType<LLVM::LLVMPointerType>(localSpace));
    Value from = b.address(bufferOf(plain.load.getBuffer()), source,
                           b.getType<LLVM::LLVMPointerType>(globalSpace));
    device.instructions->startCopy(b, to, from, operand.width * shared.elementBytes(),
                                   b.mask(conditions, {}));
  };

  Stores stores;
  int64_t runs = shared.length / operand.width, total = runs * shared.lines;
  for (int64_t first = 0; first < total; first += count) {
    // A thread with nothing left to copy reads something harmless, and stores nothing.
    Expr run = mod(first + id, total), hasWork = total - 1 - first - id;
    Expr slot = floorDiv(run, runs), position = mod(run, runs) * operand.width;
    if (operand.isCopied) {
      b.when(hasWork, [&] { startCopy(shared.cellAt(slot, position)); });
      continue;
    }
    Cell cell = shared.cellAt(slot, position + Expr::lane(columnAxis, operand.width));
    stores.push_back({wholePiece(operand.tile, cell), shared.buffer, shared.offset(cell), hasWork});
  }
  return stores;
}

void ThreadDistributor::finish(const Stores &stores) {
  for (const Store &store : stores)
    b.store(store.value, store.buffer, store.offset, store.condition);
}

bool ThreadDistributor::stage(tile::DotOp op) {
  bool isStaged = false, isCopied = false;
  for (unsigned number : {0, 1}) {
    Operand &operand = operandOf(op, number);
    if (operand.turns > 0 || operand.source == Operand::Source::Registers)
      continue;
    isStaged = true;
    isCopied |= operand.isCopied;
    if (operand.source == Operand::Source::Scratch)
      continue;
    allocate(operand, 1);
    if (operand.source == Operand::Source::Memory)
      finish(fetch(operand, 0));
    else
      for (Cell cell : cellsOf(operand.tile))
        b.store(wholePiece(operand.tile, cell), operand.shared.buffer, operand.shared.offset(cell));
  }
  if (isCopied) {
    device.instructions->commitCopies(b);
    device.instructions->awaitCopies(b, 0);
  }
  if (isStaged)
    b.barrier();
  return isStaged;
}

/// Read as it is dealt, a tile would use a part of each sector at a time, and wait for it.
std::optional<ThreadDistributor::Operand> ThreadDistributor::asSideLoad(tile::LoadOp op) const {
  tile::Sizes sizes = tile::sizesOf(op);
  if (sizes.empty() || !PlainLoad::match(op) || !isFetchable(op, isOnDemand) ||
      op.getOffset().strideAlong(Expr::lane(columnAxis, sizes[columnAxis])) != 1)
    return std::nullopt;
  auto variesDown = [&](Expr e) { return e.dependsOn(Expr::lane(rowAxis, sizes[rowAxis])); };
  bool isFull = variesDown(op.getOffset()) || llvm::any_of(op.getConditions(), variesDown);
  Operand operand{
      .tile = op,
      .shared = {.lines = isFull ? sizes[rowAxis] : 1,
                 .length = sizes[columnAxis],
                 .unit = std::max(widestRun(device, op), threads[columnAxis] * widthOf(op))}};
  chooseCopies(operand);
  return operand;
}

void ThreadDistributor::lowerLoop(scf::ForOp op) {
  // Those that change with the step are either copied, or pass through registers.
  SmallVector<Operand *> fixed, copied, loaded;
  DenseSet<Value> covered;
  auto add = [&](Operand &operand) {
    SetVector<Value> origins = originsOf(operand.tile, isOnDemand);
    covered.insert_range(origins);
    if (!origins.contains(op.getInductionVar())) {
      allocate(operand, 1);
      return fixed.push_back(&operand);
    }
    allocate(operand, operand.isCopied ? stages : 2);
    (operand.isCopied ? copied : loaded).push_back(&operand);
  };
  // What the dots themselves will allocate.
  int64_t reserved = 0;
  for (auto dot : op.getBody()->getOps<tile::DotOp>())
    for (unsigned number = 0; number < 2 && stages > 1; ++number) {
      Operand &operand = operandOf(dot, number);
      if (operand.source == Operand::Source::Memory)
        add(operand);
      else
        reserved += operand.bytes();
    }
  for (auto load : op.getBody()->getOps<tile::LoadOp>()) {
    std::optional<Operand> side =
        covered.empty() || covered.contains(load) ? std::nullopt : asSideLoad(load);
    // The schedule has left room for the masks, but a fused formula may read more than it gives.
    if (side &&
        tile::ScratchLayout(kernel).bytes + reserved + stages * side->bytes() <= device.localBytes)
      add(sideLoads[load] = *side);
  }
  if (fixed.empty() && copied.empty() && loaded.empty())
    return Distributor::lowerLoop(op);

  Expr steps = exprOf(op.getUpperBound());
  auto fetchAll = [&](ArrayRef<Operand *> list, Expr step, Expr place) {
    Stores stores;
    atStep(op, step, [&] {
      for (Operand *operand : list)
        stores.append(fetch(*operand, mod(place, operand->turns)));
    });
    return stores;
  };
  auto fetchIfAny = [&](ArrayRef<Operand *> list, Expr step) {
    if (!list.empty())
      b.when(steps - 1 - step, [&] { finish(fetchAll(list, step, step)); });
  };
  bool copies = !copied.empty() || llvm::any_of(fixed, std::mem_fn(&Operand::isCopied));
  // A step with nothing to copy is a group too, so that groups can be counted.
  auto copyStep = [&](Expr step) {
    fetchIfAny(copied, step);
    if (copies)
      device.instructions->commitCopies(b);
  };

  fetchIfAny(fixed, 0);
  for (int64_t step = 0; step < stages - 1; ++step)
    copyStep(step);
  fetchIfAny(loaded, 0);
  pipelined = op;
  emitLoop(op, [&](Expr step, function_ref<void()> body) {
    if (copies)
      device.instructions->awaitCopies(b, stages - 2);
    b.barrier();
    copyStep(step + stages - 1);
    // The last step loads itself again, which costs less than a branch.
    Stores next = fetchAll(loaded, min(step + 1, steps - 1), step + 1);
    for (Operand *operand : llvm::concat<Operand *>(copied, loaded))
      operand->shared.turn = mod(step, operand->turns);
    keepOrder();
    body();
    keepOrder();
    finish(next);
  });
  // An outer loop may come round to the first fetches again.
  if (op->getParentOp() != kernel)
    b.barrier();
}

} // namespace corbel::gpu
