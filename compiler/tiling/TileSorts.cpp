// Tiles the two ways to put a row of integers in order. Neither branches on its data.

#include "compiler/tiling/Kernel.h"

using namespace mlir;

namespace corbel {
namespace {

using namespace graph;
using tile::columnAxis;
using tile::rowAxis;
using tile::Values;

Value greatest(tile::Builder &b, const tile::Sizes &sizes) {
  return b.constant(b.getI64IntegerAttr(INT64_MAX), sizes);
}

/// The index of an element of `tensor`, whose other axes are flattened to `row`.
Index elementOf(Value tensor, Expr row, Expr column) {
  Index index = delinearize(row, shapeOf(tensor).drop_back());
  index.push_back(column);
  return index;
}

/// Batcher's odd-even network, for a power of two.
void sortInRegisters(tile::Builder &b, MutableArrayRef<Value> values) {
  size_t size = values.size();
  for (size_t run = 1; run < size; run *= 2)
    for (size_t gap = run; gap > 0; gap /= 2)
      for (size_t first = gap % run; first + gap < size; first += 2 * gap)
        for (size_t i = first; i < first + gap; ++i)
          if (i / (2 * run) == (i + gap) / (2 * run)) {
            Value x = values[i], y = values[i + gap];
            values[i] = arith::MinSIOp::create(b, x, y);
            values[i + gap] = arith::MaxSIOp::create(b, x, y);
          }
}

/// A work item sorts one row. It makes short runs in registers, and then merges pairs of runs from
/// one half of the result's row to the other, keeping `count` elements of each, until one is left.
///
/// A merge is cut into segments of its output, each of which finds its starts in the two runs by
/// bisection. The tile's rows take a segment each, so that all stay busy to the last merge.
class MergeSort {
public:
  explicit MergeSort(Kernel &kernel)
      : kernel(kernel), b(kernel.b), op(cast<SortOp>(kernel.anchor)),
        length(shapeOf(op.getSource()).back()), count(op.getCount()) {}

  void run() {
    Expr rows = product(shapeOf(op).drop_back());
    Schedule s = kernel.choose(
        {.kind = Workload::Kind::Merge, .element = kernel.element, .batch = rows, .depth = length});
    sizes = {s.rows, 1};
    segment = *s.segment;
    row = b.grid(rows)[0];

    Expr passes = 0;
    for (int64_t width = firstRun; width <= INT32_MAX; width *= 2)
      passes += min(max(length - width, 0), 1);
    passes = passes.isConstant() ? passes : name(b.index(passes));
    // The last pass must write the first half.
    auto halfBefore = [&](Expr pass) { return (2 * row + mod(passes - pass, 2)) * length; };
    makeRuns(halfBefore(0));
    b.loop(passes, b.index(firstRun), [&](Expr pass, Value carried) {
      b.barrier();
      Expr width = name(carried);
      mergeRuns(halfBefore(pass), halfBefore(pass + 1), width, pass + llvm::Log2_64(firstRun));
      return b.index(2 * width);
    });
  }

private:
  static constexpr int64_t firstRun = 8;

  /// Part of the result's buffer, as long as is known for each row of the tile.
  struct Run {
    Expr start, length;
  };

  Expr name(Value index) { return b.declare(index); }
  /// Computes `value` once, for a loop that uses it.
  Expr hold(Expr value) { return name(b.index(value, sizes)); }

  void forTasks(Expr tasks, function_ref<void(Expr)> body) {
    int64_t size = sizes[rowAxis];
    b.loop(ceilDiv(tasks, size), [&](Expr i) { body(i * size + Expr::lane(rowAxis, size)); });
  }

  /// Past its end, a run has the greatest integer.
  Value read(const Run &run, Expr position, Expr guard = 0) {
    Index inside{run.length - 1 - position, guard};
    return b.where(inside, b.load(kernel.output, run.start + position, inside, sizes),
                   greatest(b, sizes));
  }

  Value comesFirst(Value x, Value y) {
    return arith::CmpIOp::create(b, arith::CmpIPredicate::sle, x, y);
  }

  void makeRuns(Expr to) {
    forTasks(ceilDiv(length, firstRun), [&](Expr task) {
      auto inside = [&](int64_t i) { return Index{length - 1 - (task * firstRun + i)}; };
      Values values;
      for (int64_t i : llvm::seq(firstRun)) {
        Index index = elementOf(op, row, task * firstRun + i);
        Value x = kernel.emitter().emit(op.getSource(), index, Site{sizes}.guardedBy(inside(i)));
        values.push_back(b.where(inside(i), x, greatest(b, sizes)));
      }
      sortInRegisters(b, values);
      for (int64_t i : llvm::seq(firstRun))
        b.store(values[i], kernel.output, to + task * firstRun + i, inside(i));
    });
  }

  /// Runs start every `width` elements, which is 2 to the `exponent`.
  void mergeRuns(Expr from, Expr to, Expr width, Expr exponent) {
    Expr merged = min(2 * width, count), segments = ceilDiv(merged, segment);
    forTasks(ceilDiv(length, 2 * width) * segments, [&](Expr task) {
      Expr origin = hold(floorDiv(task, segments) * 2 * width),
           skipped = hold(mod(task, segments) * segment);
      auto runAt = [&](Expr start) {
        return Run{hold(from + start), hold(max(min(length - start, min(width, count)), 0))};
      };
      Run left = runAt(origin), right = runAt(origin + width);
      Run out{hold(to + origin + skipped), hold(max(min(length - origin, merged) - skipped, 0))};
      Value taken = bisect(left, right, skipped, width, min(segments - 1, 1) * (exponent + 1));
      b.loop(min(merged, segment), taken, [&](Expr step, Value carried) {
        Expr i = name(carried);
        Value x = read(left, i), y = read(right, skipped + step - i);
        b.store(arith::MinSIOp::create(b, x, y), kernel.output, out.start + step,
                out.length - 1 - step);
        return arith::SelectOp::create(b, comesFirst(x, y), b.index(i + 1, sizes), carried)
            .getResult();
      });
    });
  }

  /// How many of the first `skipped` elements of the merged run are from `left`: a bit at a time,
  /// from the one for `width` down.
  Value bisect(const Run &left, const Run &right, Expr skipped, Expr width, Expr bits) {
    Values initial{b.index(0, sizes), b.index(width)};
    return b.loop(bits, initial, [&](Expr, ValueRange carried) {
      Expr bit = name(carried[1]), tried = name(carried[0]) + bit;
      Value isLeft =
          comesFirst(read(left, tried - 1), read(right, skipped - tried, skipped - tried));
      Value fits = b.where(skipped - tried, isLeft, b.numberLike(0, isLeft));
      return Values{arith::SelectOp::create(b, fits, b.index(tried, sizes), carried[0]),
                    b.index(floorDiv(bit, 2))};
    })[0];
  }

  Kernel &kernel;
  tile::Builder &b;
  SortOp op;
  Expr length, count, row;
  tile::Sizes sizes;
  int64_t segment = 0;
};

} // namespace

void tileSort(Kernel &kernel) { MergeSort(kernel).run(); }

/// Each result is a sweep of its row, for the least element above the one before.
void tileLeast(Kernel &kernel) {
  tile::Builder &b = kernel.b;
  Value source = kernel.anchor->getOperand(0);
  Expr rowCount = product(shapeOf(source).drop_back()), length = shapeOf(source).back(),
       count = shapeOf(kernel.anchor->getResult(0)).back();
  Schedule s = kernel.choose({Workload::Kind::AlongRows, kernel.element, 1, rowCount, length});

  // Without a sign, the distance up from `floor` is largest for the elements below it.
  auto leastDistance = [&](const Span &rows, Value floor) {
    tile::Sizes sizes{rows.size, s.columns};
    Value farthest = b.number(-1, kernel.element, sizes);
    auto step = [&](Expr tile, std::optional<Expr> end, Value least) -> Value {
      Span columns(columnAxis, tile * s.columns, s.columns, end);
      Value x = kernel.emitter().emit(source, elementOf(source, rows.position, columns.position),
                                      siteOf(rows, columns));
      Value distance = arith::SubIOp::create(b, x, b.broadcast(floor, sizes));
      return arith::MinUIOp::create(b, least, b.where(columns.guards, distance, farthest));
    };
    Expr whole = floorDiv(length, s.columns);
    Value least =
        b.loop(whole, farthest, [&](Expr i, Value x) { return step(i, std::nullopt, x); });
    least = b.loop(min(mod(length, s.columns), 1), least,
                   [&](Expr, Value x) { return step(whole, length, x); });
    return b.reduce(arith::AtomicRMWKind::minu, least, columnAxis);
  };

  Share share{b.grid(ceilDiv(rowCount, s.rows * s.blockRows))[0], s.blockRows};
  kernel.forTiles(rowAxis, rowCount, s.rows, share, [&](const Span &rows) {
    Site site = siteOf(rows, Span(columnAxis, 0, 1));
    Value lowest = b.constant(b.getI64IntegerAttr(INT64_MIN), site.sizes);
    b.loop(count, lowest, [&](Expr place, Value floor) -> Value {
      Value next = arith::AddIOp::create(b, floor, leastDistance(rows, floor));
      kernel.finish(next, elementOf(source, rows.position, place), site);
      return arith::AddIOp::create(b, next, b.numberLike(1, next));
    });
  });
}

} // namespace corbel
