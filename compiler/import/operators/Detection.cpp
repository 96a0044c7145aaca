// The selection of boxes that ends an object detector.

#include "compiler/import/ElementTypes.h"
#include "compiler/import/Registry.h"

using namespace mlir;

namespace corbel::importer {

static Results nonMaxSuppression(Node &node) {
  Builder &builder = node.builder;
  Type f32 = builder.getF32Type(), i64 = builder.getI64Type();
  Tensor boxes = node.input(0).withRank(3), scores = node.input(1).withRank(3);
  check(boxes.isFloat() && scores.isFloat(), "the boxes and scores are {0} and {1}, not floats",
        nameOf(boxes.type()), nameOf(scores.type()));
  boxes = boxes.conformTo({scores.size(0), scores.size(2), 4});

  auto scalar = [&](size_t position, Type type) {
    Tensor given = node.optionalInput(position);
    return given ? given.scalar().cast(type) : builder.splat(0, type);
  };
  SmallVector<Tensor> inputs = {boxes.cast(f32), scores.cast(f32), scalar(2, i64), scalar(3, f32)};
  if (node.optionalInput(4))
    inputs.push_back(scalar(4, f32));
  Type selected = graph::TensorType::get({builder.freshSymbol("selected"), 3}, i64);
  return builder.host("non_max_suppression", inputs, selected, node.flag("center_point_box"))
      .front();
}

void addDetection(Registry &registry) {
  registry.add("NonMaxSuppression", 10, nonMaxSuppression, "on the host");
}

} // namespace corbel::importer
