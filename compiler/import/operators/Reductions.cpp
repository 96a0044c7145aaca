// The Reduce family, ArgMax and ArgMin.

#include "compiler/import/Registry.h"
#include "compiler/import/operators/GivenAxes.h"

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

using Formula = Tensor (*)(Tensor, IntegersRef);

/// Each dimension becomes two, one kept and one reduced, of which the run makes one of size 1.
Tensor reduceGivenAxes(const Node &node, Formula formula) {
  Tensor x = node.input(0), list = node.input(1), sizes = sizesOf(x);
  GivenAxes axes(list, x.rank());
  Tensor isReduced = axes.listed();
  if (!node.flag("noop_with_empty_axes"))
    isReduced = isReduced | equal(node.builder.iota(product(list.shape())), 0);
  Shape both = node.builder.read(
      concat({where(isReduced, 1, sizes), where(isReduced, sizes, 1)}, 0), Expr::anySize, "size");
  Index map = identityMap(both);
  for (int64_t axis : llvm::reverse(llvm::seq(x.rank())))
    map[axis] += map.pop_back_val();
  Tensor doubled = x.view(both, map);
  Tensor y =
      formula(doubled, doubled.axesFrom(x.rank())).reshape(ShapeRef(both).take_front(x.rank()));
  if (node.flag("keepdims", true))
    return y;
  Shape shape = axes.removeFrom(x);
  node.builder.unify(product(shape), product(y.shape()), "an axis is named twice");
  return y.reshape(shape);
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
  auto add = [&](llvm::StringRef name, Formula formula, int64_t axesInputSince = 18) {
    auto build = [=](Node &node) {
      Tensor x = node.input(0);
      if (node.opset >= axesInputSince && !node.isFixed(1))
        return reduceGivenAxes(node, formula).cast(x.type());
      Integers axes = axesOf(node, axesInputSince);
      return dropUnlessKept(node, formula(x, axes).cast(x.type()), axes);
    };
    registry.add(name, 1, build);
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
