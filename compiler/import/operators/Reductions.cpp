// The Reduce family, ArgMax and ArgMin.

#include "compiler/import/Registry.h"

namespace corbel::importer {
namespace {

using graph::Combiner;

Tensor dropUnlessKept(const Node &node, Tensor y, IntegersRef axes) {
  if (node.flag("keepdims", true))
    return y;
  return y.reshape(permute(y.shape(), otherAxes(axes, y.rank())));
}

Integers axesOf(const Node &node, int64_t inputSince) {
  Tensor x = node.input(0);
  Integers axes = node.integerList("axes", 1, inputSince).value_or(Integers());
  if (axes.empty() && !node.flag("noop_with_empty_axes"))
    return x.axesFrom(0);
  for (int64_t &axis : axes)
    axis = x.axis(axis);
  llvm::sort(axes);
  axes.erase(llvm::unique(axes), axes.end());
  return axes;
}

Tensor logSumExp(Tensor x, IntegersRef axes) {
  Tensor greatest = x.reduce(Combiner::Max, axes);
  Tensor shift = where(abs(greatest) < HUGE_VAL, greatest, 0);
  return log(exp(x - shift).sum(axes)) + shift;
}

auto position(Combiner combiner) {
  return [=](Node &node) {
    Tensor x = node.input(0);
    int64_t axis = x.axis(node.integer("axis", 0));
    return dropUnlessKept(node, findExtreme(x, combiner, axis, node.flag("select_last_index")),
                          axis);
  };
}

} // namespace

void addReductions(Registry &registry) {
  using Formula = Tensor (*)(Tensor, IntegersRef);
  auto add = [&](llvm::StringRef name, Formula formula, int64_t axesInputSince = 18) {
    auto build = [=](Node &node) {
      Integers axes = axesOf(node, axesInputSince);
      Tensor x = node.input(0);
      return dropUnlessKept(node, formula(x, axes).cast(x.type()), axes);
    };
    registry.add(name, 1, build, "known `axes`");
  };
  add("ReduceSum", [](Tensor x, IntegersRef axes) { return x.sum(axes); }, 13);
  add("ReduceMean", [](Tensor x, IntegersRef axes) { return x.mean(axes); });
  add("ReduceMax", [](Tensor x, IntegersRef axes) { return x.reduce(Combiner::Max, axes); });
  add("ReduceMin", [](Tensor x, IntegersRef axes) { return x.reduce(Combiner::Min, axes); });
  add("ReduceProd", [](Tensor x, IntegersRef axes) { return x.reduce(Combiner::Product, axes); });
  add("ReduceL1", [](Tensor x, IntegersRef axes) { return abs(x).sum(axes); });
  add("ReduceSumSquare", [](Tensor x, IntegersRef axes) { return square(x.widen()).sum(axes); });
  add("ReduceL2", [](Tensor x, IntegersRef axes) { return sqrt(square(x.real()).sum(axes)); });
  add("ReduceLogSum", [](Tensor x, IntegersRef axes) { return log(x.real().sum(axes)); });
  add("ReduceLogSumExp", [](Tensor x, IntegersRef axes) { return logSumExp(x.real(), axes); });
  registry.add("ArgMax", 1, position(Combiner::Max));
  registry.add("ArgMin", 1, position(Combiner::Min));
}

} // namespace corbel::importer
