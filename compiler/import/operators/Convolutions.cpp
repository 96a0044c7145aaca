// Convolutions. ONNX has channels first and the dialect last, so each stands between transposes.

#include "compiler/import/operators/Convolutions.h"

#include "compiler/import/Registry.h"
#include "compiler/import/operators/Window.h"

namespace corbel::importer {
namespace {

int64_t groupsOf(const Node &node, Tensor weights) {
  int64_t groups = node.positive("group", 1);
  check(mod(weights.size(0), groups) == 0, "the weights, {0}, do not divide into {1} groups",
        weights, groups);
  return groups;
}

/// `x` with the number of channels that the weights expect.
Tensor withChannels(Tensor x, Expr channels, Tensor weights) {
  checkSameType(x, weights);
  Shape shape(x.withRank(weights.rank()).shape());
  x.builder().unify(shape[1], channels, "the input is {0}, but weights of {1} expect {2} channels",
                    x, weights, channels);
  shape[1] = channels;
  return x.conformTo(shape);
}

/// Takes the input with channels first. The filter and the result have them last.
Tensor slide(Tensor x, Tensor filter, IntegersRef strides, IntegersRef dilations, IndexRef low,
             ShapeRef output, int64_t groups) {
  Shape shape{x.size(0)};
  llvm::append_range(shape, output);
  shape.push_back(filter.size(-1));
  return x.builder().make<graph::ConvOp>(x.withShape(shape), x.moveAxis(1, -1), filter, strides,
                                         dilations, low, groups);
}

Tensor convolution(Node &node) {
  Tensor y = convolve(node, node.input(0), node.input(1)), bias = node.optionalInput(2);
  return bias ? y + bias.conformTo(y.size(1)).along(1, y) : y;
}

/// The window of a transposed convolution, whose `output` is the larger side.
Window transposedWindow(const Node &node, Tensor x, Tensor weights) {
  Window window(node, kernelOf(node, weights));
  Integers extra = node.integers("output_padding", window.rank(), 0);
  Integers wanted = node.has("output_shape") ? node.integers("output_shape") : Integers();
  check(wanted.empty() || wanted.size() >= window.rank(), "`output_shape` has too few entries");
  for (auto [axis, size] : llvm::enumerate(x.shape().drop_front(2))) {
    Expr full = (size - 1) * window.strides[axis] + window.span(axis) + extra[axis];
    Expr result = full - window.low[axis] - window.high[axis];
    if (!wanted.empty() || window.padsToSame()) {
      result = wanted.empty() ? size * window.strides[axis]
                              : IntegersRef(wanted).take_back(window.rank())[axis];
      window.setPadding(axis, max(full - result, 0));
    }
    node.builder.require(result, "the padding is larger than the output of {0}", x);
    window.output.push_back(result);
  }
  return window;
}

Tensor transposedConvolution(Node &node) {
  Tensor weights = node.input(1).withRankAtLeast(3);
  Tensor x = withChannels(node.input(0), weights.size(0), weights);
  int64_t groups = groupsOf(node, weights);
  Window window = transposedWindow(node, x, weights);
  return convolveTransposed(x, weights, node.optionalInput(2),
                            {window.strides, window.dilations, window.low, window.output, groups});
}

} // namespace

/// Output position `stride * q + r` is met only by the taps `stride * t + r`, at input `q - t`. So
/// each phase `r` is an ordinary convolution. All phases are computed as channels of one, and a
/// view interleaves them: no zeros are inserted into the input.
Tensor convolveTransposed(Tensor x, Tensor weights, Tensor bias, const Geometry &outer) {
  int64_t groups = outer.groups;
  size_t rank = outer.strides.size();
  Expr groupInputs = floorDiv(weights.size(0), groups), groupOutputs = weights.size(1);

  // The channels of the inner convolution are [group, phase..., output within the group].
  Shape channels{groups}, filterShape, innerOutput;
  Index innerLow;
  Integers innerDilations;
  for (size_t axis : llvm::seq(rank)) {
    auto position = int64_t(axis) + 2;
    // With one phase, the taps can stay as far apart as they are.
    int64_t stride = outer.strides[axis], gap = stride == 1 ? 1 : outer.dilations[axis];
    Expr taps = ceilDiv((weights.size(position) - 1) * gap + 1, stride);
    weights = weights.unsqueeze(position + 1).resize(position + 1, gap);
    weights = weights.merge(position, 2).resize(position, taps * stride);
    innerDilations.push_back(outer.dilations[axis] / gap);
    innerLow.push_back((taps - 1) * innerDilations.back() - floorDiv(outer.low[axis], stride));
    innerOutput.push_back(ceilDiv(outer.large[axis] + mod(outer.low[axis], stride), stride));
    channels.push_back(stride);
    filterShape.push_back(taps);
  }
  channels.push_back(groupOutputs);
  filterShape.append({groupInputs, product(channels)});

  Index at = identityMap(filterShape), channel = delinearize(at.back(), channels);
  Index tap{channel.front() * groupInputs + at[rank], channel.back()};
  for (size_t axis : llvm::seq(rank))
    tap.push_back((filterShape[axis] - 1 - at[axis]) * outer.strides[axis] + channel[axis + 1]);
  Tensor phases = slide(x, weights.view(filterShape, tap), Integers(rank, 1), innerDilations,
                        innerLow, innerOutput, groups);
  // Added here, the bias is the convolution's epilogue.
  if (bias) {
    channel = delinearize(Expr::index(0, filterShape.back()), channels);
    phases =
        phases + bias.conformTo(groups * groupOutputs)
                     .view(filterShape.back(), channel.front() * groupOutputs + channel.back());
  }

  Shape shape{x.size(0), groups * groupOutputs};
  llvm::append_range(shape, outer.large);
  at = identityMap(shape);
  Index source{at[0]};
  channel = {floorDiv(at[1], groupOutputs)};
  for (auto [position, stride, low] :
       llvm::zip(llvm::drop_begin(at, 2), outer.strides, outer.low)) {
    source.push_back(floorDiv(position + mod(low, stride), stride));
    channel.push_back(mod(position + low, stride));
  }
  channel.push_back(mod(at[1], groupOutputs));
  source.push_back(linearize(channel, channels));
  return phases.view(shape, source);
}

Tensor convolve(const Node &node, Tensor x, Tensor weights) {
  Window window = Window::over(node, x, kernelOf(node, weights));
  int64_t groups = groupsOf(node, weights);
  x = withChannels(x, weights.size(1) * groups, weights);
  return slide(x, weights.moveAxis(1, -1).moveAxis(0, -1), window.strides, window.dilations,
               window.low, window.output, groups)
      .moveAxis(-1, 1);
}

void addConvolutions(Registry &registry) {
  registry.add("Conv", 1, convolution);
  registry.add("ConvTranspose", 1, transposedConvolution);
}

} // namespace corbel::importer
