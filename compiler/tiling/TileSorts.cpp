// Tiles the two ways to put a row of integers in order. Neither branches on its data.

#include "compiler/tiling/Kernel.h"
#include "dialects/graph/Merging.h"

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
/// bisection. The tile's rows take a segment each, so that all stay busy to the last merge. Every
/// run ends in the greatest integer, which is never passed, so a step of a merge checks no bounds.
class MergeSort {
public:
  explicit MergeSort(Kernel &kernel)
      : kernel(kernel), b(kernel.b), op(cast<SortOp>(kernel.anchor)),
        length(shapeOf(op.getSource()).back()), kept(max(op.getCount(), firstRunLength)) {}

  void run() {
    Expr rows = product(shapeOf(op).drop_back());
    Schedule s = kernel.choose({.kind = Workload::Kind::Merge,
                                .element = kernel.element,
                                .batch = rows,
                                .columns = op.getCount(),
                                .depth = length});
    tileRows = s.rows;
    segment = std::clamp(int64_t(llvm::bit_floor(uint64_t(*s.segment))), firstRunLength,
                         longestMergeSegment);
    row = b.grid(rows)[0];

    Expr passes = 0;
    for (int64_t width = firstRunLength; width <= INT32_MAX; width *= 2)
      passes += min(max(length - width, 0), 1);
    passes = settle(passes);
    // The last pass must write the first half.
    auto halfBefore = [&](Expr pass) {
      return (2 * row + mod(passes - pass, 2)) * mergeRoom(length);
    };
    makeRuns(runsOf(firstRunLength, halfBefore(0)));
    b.loop(passes, b.index(firstRunLength), [&](Expr pass, Value carried) {
      b.barrier();
      Expr width = b.declare(carried);
      merge(runsOf(width, halfBefore(pass)), runsOf(2 * width, halfBefore(pass + 1)),
            pass + llvm::Log2_64(firstRunLength));
      return b.index(2 * width);
    });
  }

private:
  /// The runs between two passes. Each is made of whole segments, and followed by its end mark.
  struct Runs {
    /// The elements of the source that a run stands for, and the number of runs.
    Expr width, count;
    /// The length of a segment, their number in every run but the last, and their number in all.
    Expr steps, segments, tasks;
    /// The offsets of the first element and of the last end mark.
    Expr first, last;

    Expr startOf(Expr run) const { return min(first + run * (segments * steps + 1), last); }
    Expr endOf(Expr run) const { return min(first + (run + 1) * (segments * steps + 1) - 1, last); }
  };

  /// Computes `value` here, once, and not again in each expression that uses it.
  Expr settle(Expr value) { return value.isConstant() ? value : b.declare(b.index(value, {1, 1})); }

  Runs runsOf(Expr width, Expr first) {
    Runs runs{.width = width, .count = settle(ceilDiv(length, width)), .first = settle(first)};
    Expr full = settle(min(width, kept)), rest = length - (runs.count - 1) * width;
    runs.steps = settle(min(full, segment));
    runs.segments = settle(ceilDiv(full, runs.steps));
    runs.tasks = settle((runs.count - 1) * runs.segments + ceilDiv(min(rest, full), runs.steps));
    runs.last = settle(runs.first + runs.tasks * runs.steps + runs.count - 1);
    return runs;
  }

  void forTasks(Expr tasks, function_ref<void(Expr, const Site &)> body) {
    kernel.forTiles(rowAxis, tasks, tileRows, {}, [&](const Span &span) {
      body(span.position, siteOf(span, Span(columnAxis, 0, 1)));
    });
  }

  Value load(Expr offset, const Site &site) {
    return b.load(kernel.output, offset, site.guards, site.sizes);
  }

  Value isLess(Value x, Value y) {
    return arith::CmpIOp::create(b, arith::CmpIPredicate::slt, x, y);
  }

  void makeRuns(const Runs &runs) {
    forTasks(runs.count, [&](Expr run, const Site &site) {
      Values values;
      for (int64_t i : llvm::seq(firstRunLength)) {
        Expr position = run * firstRunLength + i;
        Index inside = mod(length, firstRunLength) == 0 ? Index() : Index{length - 1 - position};
        Value x = kernel.emitter().emit(op.getSource(), elementOf(op, row, position),
                                        site.guardedBy(inside));
        values.push_back(b.where(inside, x, greatest(b, site.sizes)));
      }
      sortInRegisters(b, values);
      values.push_back(greatest(b, site.sizes));
      for (auto [i, value] : llvm::enumerate(values))
        b.store(value, kernel.output, runs.first + run * (firstRunLength + 1) + int64_t(i),
                site.guards);
    });
  }

  /// The width of `from` is 2 to the `exponent`.
  void merge(const Runs &from, const Runs &to, Expr exponent) {
    forTasks(to.count, [&](Expr run, const Site &site) {
      b.store(greatest(b, site.sizes), kernel.output, to.endOf(run), site.guards);
    });
    forTasks(to.tasks, [&](Expr task, const Site &site) {
      auto hold = [&](Expr value) { return b.declare(b.index(value, site.sizes)); };
      Expr run = hold(floorDiv(task, to.segments));
      Expr skipped = hold((task - run * to.segments) * to.steps);
      Part left{hold(from.startOf(2 * run)), hold(from.endOf(2 * run))};
      Part right{hold(from.startOf(2 * run + 1)), hold(from.endOf(2 * run + 1))};
      Expr taken =
          bisect(left, right, skipped, from.width, min(to.segments - 1, 1) * (exponent + 1), site);
      Expr out = hold(to.first + task * to.steps + run);

      Values heads{b.index(left.start + taken, site.sizes),
                   b.index(min(right.start + skipped - taken, right.end), site.sizes)};
      b.loop(to.steps, heads, [&](Expr step, ValueRange at) {
        Expr i = b.declare(at[0]), j = b.declare(at[1]);
        Value x = load(i, site), y = load(j, site);
        b.store(arith::MinSIOp::create(b, x, y), kernel.output, out + step, site.guards);
        return Values{arith::SelectOp::create(b, isLess(x, y), b.index(i + 1, site.sizes), at[0]),
                      arith::SelectOp::create(b, isLess(y, x), b.index(j + 1, site.sizes), at[1])};
      });
    });
  }

  /// For each row of a tile, the offsets of a run's first element and of its end mark.
  struct Part {
    Expr start, end;
  };

  /// How many of the first `skipped` elements of the merged run are from `left`: a bit at a time,
  /// from the one for `width` down.
  Expr bisect(Part left, Part right, Expr skipped, Expr width, Expr bits, const Site &site) {
    Values initial{b.index(0, site.sizes), b.index(width)};
    return b.declare(b.loop(bits, initial, [&](Expr, ValueRange carried) {
      Expr bit = b.declare(carried[1]);
      Value more = b.index(min(b.declare(carried[0]) + bit, skipped), site.sizes);
      Expr tried = b.declare(more);
      Value x = load(min(left.start + max(tried - 1, 0), left.end), site);
      Value y = load(min(right.start + skipped - tried, right.end), site);
      return Values{arith::SelectOp::create(b, isLess(x, y), more, carried[0]),
                    b.index(floorDiv(bit, 2))};
    })[0]);
  }

  Kernel &kernel;
  tile::Builder &b;
  SortOp op;
  /// The elements of a row, and the most of a run that are needed.
  Expr length, kept;
  Expr row;
  int64_t tileRows = 0, segment = 0;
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
