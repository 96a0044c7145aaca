// DFT, STFT and the mel filter bank. ONNX keeps a complex number's parts along the last axis.

#include "compiler/import/Flow.h"
#include "compiler/import/Registry.h"
#include "compiler/import/operators/FourierTransform.h"

namespace corbel::importer {
namespace {

/// Calls `build` with a last axis of 1 or 2, whichever `x` has.
Tensor withParts(Tensor x, llvm::function_ref<Tensor(Tensor)> build) {
  Expr parts = x.size(-1);
  x.builder().require(min(parts - 1, 2 - parts),
                      "the last axis of {0} is not 1, for real numbers, or 2, for complex ones", x);
  return cases(x.builder(), parts - 1, 2,
               [&](int64_t which) { return Tensors{build(x.slice(-1, 0, which + 1))}; })[0];
}

Expr lengthInput(const Node &node, size_t position, llvm::StringRef role) {
  return only(node.symbolicInput(position, role, {1, Expr::maxSymbolValue}), role);
}

Tensor transformAlong(const Node &node, Tensor x, int64_t axis, Expr n) {
  Builder &builder = node.builder;
  bool isInverse = node.flag("inverse"), isOneSided = node.flag("onesided");
  Expr half = floorDiv(n, 2) + 1;
  x = x.moveAxis(axis, -1);
  if (!isInverse)
    return fourierTransform(x.resize(-1, n), isOneSided ? half : n, Direction::Forward)
        .moveAxis(-1, axis);

  // A frequency's missing mirror image would add the same to the real parts.
  if (isOneSided)
    x = x.resize(-1, half) *
        builder.iota(1 + min(mod(2 * Expr::index(0, half), n), 1), half).cast(x.type());
  Tensor signals = fourierTransform(x.resize(-1, n), n, Direction::Inverse);
  signals = signals.slice(-2, 0, isOneSided ? 1 : 2) / builder.iota(n).cast(x.type());
  return signals.moveAxis(-1, axis);
}

Tensor dft(Node &node, Tensor input) {
  int64_t rank = input.withRankAtLeast(2).rank();
  Expr axis = node.opset < 20 ? node.integer("axis", 1)
              : node.optionalInput(2)
                  ? only(node.symbolicInput(2, "axis", {-rank, rank - 2}), "axis")
                  : -2;
  axis = axis.isConstant() ? input.axis(axis.offset()) : mod(axis, rank);
  node.builder.require(rank - 2 - axis,
                       "`axis` is the last, which holds the parts of complex numbers");
  Index lengths;
  for (Expr size : input.shape().drop_back()) {
    Expr n = node.optionalInput(1)                           ? lengthInput(node, 1, "dft_length")
             : node.flag("inverse") && node.flag("onesided") ? 2 * (size - 1)
                                                             : size;
    Expr distance = axis - int64_t(lengths.size());
    node.builder.require(max(n - 1, max(distance, -distance) - 1),
                         "the length of the transform is {0}, which is not positive", n);
    lengths.push_back(max(n, 1));
  }
  return withParts(input, [&](Tensor x) {
    return cases(node.builder, axis, rank - 1, [&](int64_t which) {
      return Tensors{transformAlong(node, x, which, lengths[which])};
    })[0];
  });
}

Tensor stft(Node &node, Tensor input) {
  Builder &builder = node.builder;
  // PyTorch leaves out a real signal's last axis.
  input = input.rank() == 2 ? input.unsqueeze(2) : input.withRank(3);
  Tensor window = node.optionalInput(2);
  Expr step = lengthInput(node, 1, "frame_step"), length = input.size(1);
  if (node.optionalInput(3))
    length = lengthInput(node, 3, "frame_length");
  if (window)
    length = node.optionalInput(3)
                 ? builder.unify(length, window.withRank(1).size(0),
                                 "the window, {0}, is not as long as `frame_length`", window)
                 : window.withRank(1).size(0);
  builder.require(min(step, length) - 1, "`frame_step` and the length of a frame must be positive");
  builder.require(input.size(1) - length, "the signal, {0}, is shorter than a frame of {1}", input,
                  length);

  return withParts(input, [&](Tensor x) {
    Shape shape{x.size(0), floorDiv(x.size(1) - length, max(step, 1)) + 1, x.size(2),
                max(length, 1)};
    Index i = identityMap(shape);
    Tensor frames = x.view(shape, {i[0], i[1] * step + i[3], i[2]});
    frames = window ? frames * window.conformTo(shape[3]).widen() : frames;
    Expr count = node.flag("onesided", true) ? floorDiv(length, 2) + 1 : length;
    return fourierTransform(frames, count, Direction::Forward).moveAxis(-1, -2);
  });
}

/// Triangles whose corners are evenly spaced on the mel scale, and rounded down to frequency bins.
Tensor melWeightMatrix(Node &node) {
  Builder &builder = node.builder;
  Expr bands = only(node.shapeInput(0, "num_mel_bins"), "num_mel_bins");
  Expr n = only(node.shapeInput(1, "dft_length"), "dft_length"), bins = floorDiv(n, 2) + 1;
  // A rounding error can move a corner, but a device may have no float64.
  bool isTable = llvm::all_of(node.inputs(), [&](Tensor x) { return builder.known.isConstant(x); });
  mlir::Type real = isTable ? builder.getF64Type() : node.input(3).real().type();
  auto number = [&](size_t position) { return node.input(position).scalar().cast(real); };
  auto range = [&](Expr count) { return builder.iota(Expr::index(0, count), count).cast(real); };

  Tensor low = log1p(number(3) / 700), high = log1p(number(4) / 700);
  Tensor hertz = 700 * expm1(low + range(bands + 2) * ((high - low) / (number(0) + 2)));
  Tensor corners = floor((number(1) + 1) * hertz / number(2)), bin = range(bins).unsqueeze(1);
  Tensor left = corners.slice(0, 0, bands), peak = corners.slice(0, 1, bands),
         right = corners.slice(0, 2, bands);
  Tensor slope = where(bin < peak, (bin - left) / (peak - left), (right - bin) / (right - peak));
  return tabulate(where(equal(bin, peak), 1, maximum(slope, 0))
                      .cast(node.type("output_datatype", builder.getF32Type())));
}

} // namespace

void addFourier(Registry &registry) {
  registry.addFormula("DFT", 17, dft);
  registry.addFormula("STFT", 17, stft);
  registry.add("MelWeightMatrix", 17, melWeightMatrix);
}

} // namespace corbel::importer
