// The Gather family: reading at positions that come from a tensor.

#include "compiler/import/Checks.h"
#include "compiler/import/Gather.h"
#include "compiler/import/Registry.h"

namespace corbel::importer {
namespace {

Tensor gatherSlices(Node &node) {
  Tensor data = node.input(0), indices = node.input(1);
  return take(data, data.axis(node.integer("axis", 0)), indices);
}

Tensor gatherElements(Node &node) {
  Tensor data = node.input(0), indices = node.input(1).withRank(data.rank());
  int64_t axis = data.axis(node.integer("axis", 0));
  requireCovers(data, indices, otherAxes(axis, data.rank()));
  return takeAlong(data, axis, indices);
}

Tensor gatherND(Node &node) {
  Tensor data = node.input(0), indices = node.input(1).withRankAtLeast(1);
  int64_t batch = node.integer("batch_dims", 0), leading = indices.rank() - 1;
  int64_t count = indices.size(-1).asConstant().value_or(0);
  check(batch >= 0 && batch <= leading && count > 0 && batch + count <= data.rank(),
        "indices of {0} with {1} batch dimensions do not fit data of {2}", indices, batch, data);
  requireCovers(data, indices, llvm::to_vector(llvm::seq(batch)));

  Shape shape(indices.shape().drop_back());
  llvm::append_range(shape, data.shape().drop_front(batch + count));
  Index at = identityMap(shape), rest(IndexRef(at).take_front(batch));
  llvm::append_range(rest, IndexRef(at).drop_front(leading));
  return gather(data, llvm::to_vector(llvm::seq(batch, batch + count)),
                columnsOf(indices, count, shape), rest);
}

Tensor reverseSequence(Node &node) {
  Tensor x = node.input(0);
  int64_t time = x.axis(node.integer("time_axis", 0)),
          batch = x.axis(node.integer("batch_axis", 1));
  Tensor lengths =
      checkedUpTo(node.input(1).conformTo(x.size(batch)), x.size(time)).along(batch, x);
  Tensor steps = positionsAlong(x, time);
  return gather(x, time, where(steps < lengths, lengths - 1 - steps, steps),
                permute(identityMap(x.shape()), otherAxes(time, x.rank())));
}

} // namespace

void addIndexing(Registry &registry) {
  registry.add("Gather", 1, gatherSlices);
  registry.add("GatherElements", 11, gatherElements);
  registry.add("GatherND", 11, gatherND);
  registry.add("ReverseSequence", 10, reverseSequence);
}

} // namespace corbel::importer
