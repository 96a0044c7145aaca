// Computes shapes from axes that are known only at run time.

#include "compiler/import/operators/GivenAxes.h"

#include "compiler/import/Checks.h"
#include "compiler/import/Limits.h"

namespace corbel::importer {

static Tensor counting(Builder &builder, int64_t count) {
  return builder.iota(Expr::index(0, count), {count});
}

static Tensor asList(Tensor x) {
  return x.reshape(product(x.shape())).cast(x.builder().getI64Type());
}

Tensor sizesOf(Tensor x) { return x.builder().integers(x.shape(), {x.rank()}); }

int64_t axisCount(Tensor list, llvm::StringRef role) {
  Expr count = product(list.shape());
  check(count.isConstant(), "the result's rank depends on the length of `{0}`, which is {1}", role,
        count);
  check(count.offset() <= maxRank, "a tensor has {0} dimensions; the limit is {1}", count, maxRank);
  return count.offset();
}

GivenAxes::GivenAxes(Tensor axes, int64_t rank) {
  Builder &builder = axes.builder();
  axes = asList(axes);
  requireAll((axes >= double(-rank)) & (axes < double(rank)),
             llvm::formatv("an axis is out of range for {0} dimensions", rank).str());
  matches = equal(where(axes < 0, axes + double(rank), axes).unsqueeze(1), counting(builder, rank));
}

Tensor GivenAxes::listed() const {
  return matches.cast(matches.builder().getI64Type()).sum(0).merge(0, 2) > 0;
}

Tensor GivenAxes::spread(Tensor values, Operand fallback) const {
  Tensor column = asList(values).conformTo(matches.size(0)).unsqueeze(1);
  return where(listed(), where(matches, column, 0).sum(0).merge(0, 2), fallback);
}

Tensor GivenAxes::others(int64_t count) const {
  Builder &builder = matches.builder();
  Tensor isOther = equal(listed(), 0), dimensions = counting(builder, matches.size(1).offset());
  Tensor before = (isOther & (dimensions < dimensions.unsqueeze(1))).cast(dimensions.type()).sum(1);
  return isOther.unsqueeze(1) & equal(before, counting(builder, count));
}

Shape GivenAxes::removeFrom(Tensor x) const {
  int64_t count = x.rank() - axisCount(matches.slice(1, 0, 1));
  check(count >= 0, "there are more axes than {0} has", x);
  return x.builder().read(where(others(count), sizesOf(x).unsqueeze(1), 0).sum(0), Expr::anySize,
                          "size");
}

Shape GivenAxes::insertInto(Tensor x) const {
  Tensor sizes = where(others(x.rank()), sizesOf(x), 0).sum(1).merge(0, 2);
  return x.builder().read(where(listed(), 1, sizes), Expr::anySize, "size");
}

} // namespace corbel::importer
