// Tiles become slots of the scratchpad, loads and stores DMA, dots the array's instructions, and
// all else the vector unit's. Work item i runs on tile i modulo the number of tiles.

#include "targets/npu/Lowering.h"

#include "targets/npu/Arithmetic.h"
#include "targets/npu/Synchronize.h"
#include "targets/npu/Transfers.h"

#include "dialects/tile/Builder.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/RegionUtils.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace corbel::npu {
namespace {

std::pair<int64_t, int64_t> extentsOf(Value value) {
  tile::Sizes sizes = tile::sizesOf(value);
  return sizes.empty() ? std::pair<int64_t, int64_t>(1, 1) : std::pair(sizes[0], sizes[1]);
}

bool isZero(const Tile &tile) { return !tile.slot && tile.bits == 0; }

/// Whether the operation's result may be its operand's own slot.
bool mayAlias(Operation *op) {
  return isa<CastOpInterface, vector::BroadcastOp, tile::IndexOp>(op);
}

class Lowering {
public:
  Lowering(func::FuncOp kernel, ShapeRef grid, const Machine &machine)
      : kernel(kernel), machine(machine), a(tile::symbolsOf(kernel)), vector(a),
        transfers(a, vector, machine.dma.engines > 1 ? Engine::Store : Engine::Load), grid(grid) {}

  llvm::Expected<Lowered> run() {
    for ([[maybe_unused]] Value buffer : kernel.getArguments())
      buffers.push_back(a.external());
    Expr items = product(grid);
    int64_t count = machine.tiles.count();
    Expr own = count == 1 ? 0 : Expr::index(unsigned(tileRegister), count);
    a.loop(ceilDiv(items - own, count), [&](Expr turn) {
      coordinates = delinearize(own + turn * count, grid);
      lowerBlock(kernel.front());
    });
    if (!obstacle.empty())
      return llvm::createStringError(obstacle);

    auto schedule = kernel->getAttrOfType<DictionaryAttr>(tile::scheduleAttribute);
    auto stages = schedule ? schedule.getAs<IntegerAttr>("stages") : IntegerAttr();
    Program program = synchronize(std::move(a.draft), stages ? stages.getInt() : 2);
    if (program.registers > registerCount)
      return llvm::createStringError("it needs more registers than the sequencer has");
    llvm::erase_if(staged, [&](uint32_t buffer) { return gathered.contains(buffer); });
    return Lowered{{.symbol = kernel.getName().str(),
                    .buffers = kernel.getNumArguments(),
                    .sizes = uint32_t(tile::symbolsOf(kernel).size()),
                    .staged = staged,
                    .program = std::move(program.instructions)},
                   program.scratchpadBytes};
  }

private:
  void lowerBlock(Block &block) {
    for (Operation &op : block.without_terminator())
      if (obstacle.empty())
        lower(&op);
  }

  void lower(Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case([&](tile::GridOp) {
          for (auto [value, coordinate] : llvm::zip(op->getResults(), coordinates))
            tiles[value] = hold(coordinate);
        })
        // Tickets order a work item's accesses already.
        .Case<tile::BarrierOp, tile::PrefetchOp>([](auto) {})
        .Case([&](tile::IndexOp index) {
          Expr value = resolve(index.getIndices(), index.getValue())[0];
          tiles[index] = VectorUnit::isScalar(value) ? hold(value) : vector.evaluate(value);
        })
        .Case([&](tile::MaskOp mask) {
          tiles[mask] = vector.mask(resolve(mask.getIndices(), mask.getConditions()));
        })
        .Case([&](tile::LoadOp load) { lowerLoad(load); })
        .Case([&](tile::StoreOp store) {
          transfers.store(accessOf(store, store.getValue()), tiles.at(store.getValue()));
        })
        .Case([&](tile::ReduceOp reduce) {
          auto [function, type] = combinerOf(reduce.getKind(), reduce.getType());
          tiles[reduce] = vector.reduce(function, type, tiles.at(reduce.getSource()),
                                        reduce.getAxis() == tile::columnAxis,
                                        tile::sizesOf(reduce.getSource())[reduce.getAxis()]);
        })
        .Case([&](tile::FaultOp fault) {
          vector.check(tiles.at(fault.getCondition()), fault.getCode());
        })
        .Case([&](tile::DotOp dot) { lowerDot(dot); })
        .Case([&](scf::ForOp loop) { lowerLoop(loop); })
        .Default([&](Operation *) { lowerOther(op); });
  }

  void lowerOther(Operation *op) {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value x) { return tiles.at(x); });
    std::optional<Tile> result;
    if (op->getNumResults() == 1)
      result = lowerElementwise(vector, op, operands, carriedPlaceFor(op));
    if (result)
      tiles[op->getResult(0)] = *result;
    else
      obstacle = ("the machine has no instruction for " + op->getName().getStringRef()).str();
  }

  /// Computes a scalar now, so that later expressions stay small.
  Tile hold(Expr value) {
    bool isSimple = value.isConstant() || (value.asAtom() && value.asAtom()->isVariable());
    return Tile::splat(Type::I64, isSimple ? value : Assembler::valueOf(a.operand(value)));
  }

  Index resolve(ValueRange indices, IndexRef list) {
    return applyMap(list, llvm::map_to_vector(indices, [&](Value index) {
                      return vector.declare(tiles.at(index));
                    }));
  }

  template <typename Op> Access accessOf(Op op, Value value) {
    uint32_t buffer = cast<BlockArgument>(op.getBuffer()).getArgNumber();
    auto [rows, columns] = extentsOf(value);
    return {buffer,
            buffers[buffer],
            typeOf(value.getType()),
            rows,
            columns,
            resolve(op.getIndices(), op.getOffset())[0],
            resolve(op.getIndices(), op.getConditions())};
  }

  void lowerLoad(tile::LoadOp op) {
    Access access = accessOf(op, op);
    if (VectorUnit::readsData(access.offset))
      gathered.insert(access.buffer);
    if (!llvm::is_contained(staged, access.buffer) && !isResult(op.getBuffer()))
      staged.push_back(access.buffer);
    tiles[op] = transfers.load(access, multicastGroup(op));
  }

  bool isResult(Value buffer) { return buffer == kernel.getArguments().back(); }

  /// Whether an index may differ between work items that differ only on this axis of the grid.
  static bool dependsOn(Value index, size_t axis) {
    Operation *op = index.getDefiningOp();
    if (!op)
      return cast<BlockArgument>(index).getArgNumber() > 0; // Only a loop's counter is harmless.
    if (isa<tile::GridOp>(op))
      return index == op->getResult(axis);
    return !isa<tile::IndexOp, arith::ConstantOp>(op) ||
           llvm::any_of(op->getOperands(), [&](Value x) { return dependsOn(x, axis); });
  }

  /// Where each work item has a tile to itself, those that would read the same elements, and as
  /// often, read them together.
  std::optional<Expr> multicastGroup(tile::LoadOp op) {
    constexpr int64_t groupBits = 64;
    std::optional<int64_t> items = product(grid).asConstant();
    if (!items || *items == 0 || *items > std::min(machine.tiles.count(), groupBits) ||
        isResult(op.getBuffer()))
      return std::nullopt;
    SmallVector<Value> inputs(op.getIndices());
    for (auto loop = op->getParentOfType<scf::ForOp>(); loop;
         loop = loop->getParentOfType<scf::ForOp>())
      inputs.push_back(loop.getUpperBound());

    uint64_t pattern = 1;
    Expr first = 0;
    int64_t stride = *items;
    for (auto [axis, extent] : llvm::enumerate(grid)) {
      stride /= extent.offset();
      if (llvm::any_of(inputs, [&](Value input) { return dependsOn(input, axis); }))
        first += coordinates[axis] * stride;
      else
        for (int64_t step = 1; step < extent.offset(); ++step)
          pattern |= pattern << stride;
    }
    if (pattern == 1)
      return std::nullopt;
    return first == 0 ? Expr(int64_t(pattern))
                      : a.compute(ScalarOp::ShiftLeft, int64_t(pattern), first);
  }

  Tile allocateLike(Value value) {
    auto [rows, columns] = extentsOf(value);
    return vector.allocate(typeOf(value.getType()), rows, columns);
  }

  void copy(Value value, const Tile &from, const Tile &to) {
    vector.map(VectorOp::Move, computedTypeOf(value.getType()), from, to);
  }

  /// Whether the one user of `value` may overwrite it with a whole tile.
  bool isSpent(Value value) {
    const Tile &tile = tiles.at(value);
    Operation *source = value.getDefiningOp();
    return value.hasOneUse() && value.getParentBlock() == value.user_begin()->getBlock() &&
           !(source && mayAlias(source)) && tile.slot && tile.type == typeOf(value.getType()) &&
           std::pair(tile.rows, tile.columns) == extentsOf(value);
  }

  /// If the result is what a loop carries next, and the last value is finished with: its slot.
  std::optional<Tile> carriedPlaceFor(Operation *op) {
    auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
    if (!loop || !op->hasOneUse() || *op->user_begin() != loop.getBody()->getTerminator())
      return std::nullopt;
    Value last = loop.getRegionIterArg(op->use_begin()->getOperandNumber());
    bool isFinished = llvm::all_of(last.getUsers(), [&](Operation *user) {
      return user == op || (user->getBlock() == op->getBlock() && user->isBeforeInBlock(op) &&
                            !mayAlias(user) && !isa<tile::DotOp, scf::ForOp>(user));
    });
    return isFinished && tiles.at(last).slot ? std::optional(tiles.at(last)) : std::nullopt;
  }

  static constexpr const char *carriedIndex = "a loop carries an index that depends on data";

  void lowerLoop(scf::ForOp op) {
    const Tile &bound = tiles.at(op.getUpperBound());
    if (bound.slot) {
      obstacle = "the length of a loop depends on data";
      return;
    }
    // The count may be negative, which an index in an expression may not be.
    Expr count = bound.bits;
    if (auto index = op.getUpperBound().getDefiningOp<tile::IndexOp>())
      count = resolve(index.getIndices(), index.getValue())[0];

    SmallVector<Tile> carried;
    SmallVector<Value> cleared;
    for (auto [argument, initial] : llvm::zip(op.getRegionIterArgs(), op.getInitArgs())) {
      Tile first = tiles.at(initial);
      if (argument.getType().isIndex()) {
        if (first.slot)
          obstacle = carriedIndex;
        carried.push_back(Tile::splat(Type::I64, a.variable(first.bits)));
        continue;
      }
      Tile place = carried.emplace_back(allocateLike(argument));
      // The first dot overwrites its sums, so zeros are needed only if there is none.
      auto dot = argument.hasOneUse() ? dyn_cast<tile::DotOp>(*argument.user_begin()) : nullptr;
      if (!isZero(first) || !dot || dot.getAccumulator() != argument ||
          dot->getBlock() != op.getBody() || !arrayTypeOf(dot)) {
        copy(argument, first, place);
        continue;
      }
      cleared.push_back(argument);
      if (!isNonNegative(count - 1))
        a.loop(min(1 - count, 1), [&](Expr) { copy(argument, first, place); });
    }

    a.loop(count, [&](Expr counter) {
      tiles[op.getInductionVar()] = Tile::splat(Type::I64, counter);
      for (auto [argument, place] : llvm::zip(op.getRegionIterArgs(), carried))
        tiles[argument] = place;
      for (Value argument : cleared)
        holdsSums[argument] = counter;
      lowerBlock(*op.getBody());
      if (obstacle.empty())
        carry(op.getYieldedValues(), carried);
    });
    for (auto [result, place] : llvm::zip(op.getResults(), carried))
      tiles[result] = place;
  }

  /// Moves values to their places, as if all at once.
  void carry(ValueRange values, ArrayRef<Tile> places) {
    auto isIn = [](const Tile &tile, const Tile &place) {
      return tile.slot && place.slot && tile.slot->number == place.slot->number;
    };
    SmallVector<std::tuple<Value, Tile, Tile>> moves;
    for (auto [value, place] : llvm::zip(values, places)) {
      Tile next = tiles.at(value);
      if (isIn(next, place) && next.type == place.type)
        continue;
      if (!place.slot && next.slot)
        obstacle = carriedIndex;
      else if (!place.slot)
        next.bits = a.variable(next.bits);
      else if (llvm::any_of(places, [&](const Tile &other) { return isIn(next, other); }))
        next = vector.map(VectorOp::Move, computedTypeOf(value.getType()), next);
      moves.emplace_back(value, next, place);
    }
    for (auto [value, next, place] : moves) {
      if (place.slot)
        copy(value, next, place);
      else
        a.assign(place.bits, next.bits);
    }
  }

  static std::pair<mlir::Type, mlir::Type> formatsOf(tile::DotOp op) {
    mlir::Type element = op.getType().getElementType();
    return {op.getLhsFormat().value_or(element), op.getRhsFormat().value_or(element)};
  }

  std::optional<ArrayType> arrayTypeOf(tile::DotOp op) const {
    auto [lhs, rhs] = formatsOf(op);
    // Bytes with no format are summed in bytes.
    if (op.getType().getElementTypeBitWidth() != 32)
      return std::nullopt;
    return arrayTypeFor(machine, lhs, rhs);
  }

  void lowerDot(tile::DotOp op) {
    auto operand = [&](Value value, mlir::Type format) {
      return vector.stored(tiles.at(value), typeOf(value.getType())).as(typeOf(format));
    };
    Tile lhs = operand(op.getLhs(), formatsOf(op).first);
    Tile rhs = operand(op.getRhs(), formatsOf(op).second);
    std::optional<ArrayType> type = arrayTypeOf(op);

    Value accumulator = op.getAccumulator();
    Tile sums = tiles.at(accumulator);
    Expr accumulates = holdsSums.lookup_or(accumulator, 1);
    if (!isSpent(accumulator)) {
      Tile before = std::exchange(sums, allocateLike(op));
      if (type && isZero(before))
        accumulates = 0;
      else
        copy(op, before, sums);
    }
    tiles[op] = sums;

    auto [rows, columns] = extentsOf(op);
    int64_t depth = extentsOf(op.getLhs()).second;
    if (!type)
      return a.loop(depth, [&](Expr k) {
        vector.map(VectorOp::MultiplyAdd, computedTypeOf(op.getType()),
                   {lhs.part(0, k, rows, 1), rhs.part(k, 0, 1, columns), sums}, sums);
      });

    int64_t across = machine.array.columns, down = machine.array.depth(*type);
    a.task(Engine::Array, {*lhs.slot, *rhs.slot}, sums.slot, [&] {
      a.loop(ceilDiv(columns, across), [&](Expr panel) {
        Expr column = panel * across;
        Operand width = a.operand(min(columns - column, across));
        View result = vector.view(sums.part(0, column, rows, across));
        a.loop(ceilDiv(depth, down), [&](Expr step) {
          Expr k = step * down;
          a.emit(LoadWeights{vector.view(rhs.part(k, column, down, across)),
                             a.operand(min(depth - k, down)), width});
          a.emit(Multiply{result, vector.view(lhs.part(0, k, rows, down)), a.operand(rows),
                          a.operand(accumulates + step)});
        });
      });
    });
  }

  func::FuncOp kernel;
  const Machine &machine;
  Assembler a;
  VectorUnit vector;
  Transfers transfers;
  ShapeRef grid;
  Index coordinates;
  SmallVector<Slot> buffers;
  DenseMap<Value, Tile> tiles;
  /// For sums that were not cleared: zero while they are still unwritten.
  DenseMap<Value, Expr> holdsSums;
  std::vector<uint32_t> staged;
  /// The buffers of which data chooses a part.
  DenseSet<uint32_t> gathered;
  std::string obstacle;
};

} // namespace

std::optional<ArrayType> arrayTypeFor(const Machine &machine, mlir::Type lhs, mlir::Type rhs) {
  std::optional<ArrayType> type;
  if (lhs.isInteger(8) && rhs.isInteger(8))
    type = ArrayType::Int8;
  else if (lhs == rhs && (lhs.isF32() || lhs.isF16() || lhs.isBF16()))
    type = lhs.isF32() ? ArrayType::FP32 : lhs.isF16() ? ArrayType::FP16 : ArrayType::BF16;
  return type && machine.array.supports(*type) ? type : std::nullopt;
}

llvm::Expected<Lowered> lower(func::FuncOp kernel, const Machine &machine) {
  if (tile::usesDoubles(kernel))
    return llvm::createStringError("it computes in float64");
  OwningOpRef<func::FuncOp> copy = kernel.clone();
  recognizeExtremes(*copy);
  IRRewriter rewriter(kernel.getContext());
  (void)runRegionDCE(rewriter, copy->getBody());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, *copy);
  return Lowering(*copy, tile::gridOf(kernel).getExtents(), machine).run();
}

} // namespace corbel::npu
