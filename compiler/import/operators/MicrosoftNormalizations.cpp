// The normalisations into which ONNX Runtime's optimiser fuses what comes before them.

#include "compiler/import/Registry.h"
#include "compiler/import/operators/Activations.h"
#include "compiler/import/operators/Normalizations.h"
#include "compiler/import/operators/Quantization.h"

namespace corbel::importer {
namespace {

double epsilonOf(const Node &node) { return node.real("epsilon", 1e-12F); }

/// Applies a scale and an optional bias along the last axis.
Tensor scaleRows(Tensor x, Tensor scale, Tensor bias) {
  x = x * scale.conformTo(x.size(-1)).cast(x.type());
  return bias ? x + bias.conformTo(x.size(-1)).cast(x.type()) : x;
}

Results simplifiedLayerNormalization(Node &node) {
  Tensor x = node.input(0), scale = node.input(1);
  Integers axes = x.axesFrom(node.integer("axis", -1));
  double epsilon = node.real("epsilon", 1e-5F);
  return {normalize(x, axes, epsilon, /*centered=*/false).cast(scale.type()) *
              scale.broadcastTo(x.shape()),
          inverseDeviation(x, axes, epsilon, /*centered=*/false)};
}

/// The form that is not centred has no `beta`, so its bias comes one input earlier.
Results skipLayerNormalization(Node &node, bool centered) {
  Tensor x = node.input(0).widen();
  Tensor sum = x + node.input(1).widen().broadcastTo(x.shape());
  if (Tensor bias = node.optionalInput(centered ? 4 : 3))
    sum = sum + bias.conformTo(x.size(-1)).widen();
  int64_t axis = x.axis(-1);
  Tensor y = scaleRows(normalize(sum, axis, epsilonOf(node), centered), node.input(2),
                       centered ? node.optionalInput(3) : Tensor());
  mlir::Type type = node.input(0).type();
  return {y.cast(type), centered ? sum.mean(axis) : Tensor(),
          inverseDeviation(sum, axis, epsilonOf(node), centered), sum.cast(type)};
}

/// In the quantised form, inputs 2 to 6 are codes, whose scales and zero points come after the
/// mask.
Results embedLayerNormalization(Node &node, bool isQuantized) {
  Builder &builder = node.builder;
  auto weights = [&](size_t position) {
    Tensor given = node.input(position);
    return isQuantized ? dequantize(given, node.input(position + 6).scalar(),
                                    node.input(position + 11).scalar())
                       : given;
  };
  Tensor ids = node.input(0).withRank(2);
  auto embed = [&](size_t table, Tensor rows) {
    return take(weights(table).withRank(2), 0, rows).widen();
  };
  Tensor positions =
      !isQuantized && node.optionalInput(8) ? node.input(8).withRank(2) : positionsAlong(ids, 1);
  Tensor sum = embed(2, ids);
  sum = sum + embed(3, positions).broadcastTo(sum.shape());
  if (Tensor segments = node.optionalInput(1))
    sum = sum + embed(4, segments.conformTo(ids.shape()));
  Tensor y =
      scaleRows(normalize(sum, 2, epsilonOf(node), /*centered=*/true), weights(5), weights(6));

  Tensor lengths = builder.splat(0, builder.getI32Type(), ids.size(0));
  if (Tensor mask = node.optionalInput(7))
    lengths = equal(mask.conformTo(ids.shape()), 1).cast(lengths.type()).sum(1).merge(0, 2);
  mlir::Type type = weights(2).type();
  return {y.cast(type), lengths, sum.cast(type)};
}

/// Serves SkipGroupNorm too, which has two more inputs and gives out their sum.
Results groupNorm(Node &node) {
  Tensor input = node.input(0).withRank(4);
  int64_t channelAxis = node.flag("channels_last", true) ? 3 : 1;
  Tensor x = input.widen().moveAxis(channelAxis, 1);
  if (Tensor skip = node.optionalInput(3)) {
    skip = skip.rank() == 2 ? skip.along(0, x) : skip.withRank(4).moveAxis(channelAxis, 1);
    x = x + skip.widen().broadcastTo(x.shape());
  }
  if (Tensor bias = node.optionalInput(4))
    x = x + bias.conformTo(x.size(1)).along(1, x).widen();
  Tensor y = normalizeGroups(x, node.positive("groups"), node.real("epsilon", 1e-5F)).merge(1, 2);
  y = scaleChannels(y, node.input(1).cast(y.type()), node.input(2).cast(y.type()));
  y = node.flag("activation") ? y * sigmoid(y) : y;
  return {y.moveAxis(1, channelAxis).cast(input.type()),
          x.moveAxis(1, channelAxis).cast(input.type())};
}

} // namespace

void addMicrosoftNormalizations(Registry &registry) {
  // ONNX Runtime puts this one in the default domain.
  registry.add("SimplifiedLayerNormalization", 1, simplifiedLayerNormalization);
  registry.add("com.microsoft.SkipLayerNormalization", 1,
               [](Node &node) { return skipLayerNormalization(node, /*centered=*/true); });
  registry.add("com.microsoft.SkipSimplifiedLayerNormalization", 1,
               [](Node &node) { return skipLayerNormalization(node, /*centered=*/false); });
  registry.add("com.microsoft.EmbedLayerNormalization", 1,
               [](Node &node) { return embedLayerNormalization(node, /*isQuantized=*/false); });
  registry.add("com.microsoft.QEmbedLayerNormalization", 1,
               [](Node &node) { return embedLayerNormalization(node, /*isQuantized=*/true); });
  registry.add("com.microsoft.GroupNorm", 1, groupNorm);
  registry.add("com.microsoft.SkipGroupNorm", 1, groupNorm);
}

} // namespace corbel::importer
