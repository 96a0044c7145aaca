// Cooley and Tukey's algorithm with large radices, so that its butterflies are matrix products and
// run near the processor's peak. A length that does not factor, or is known only at run time,
// becomes a convolution of a length that does (Bluestein).

#include "compiler/import/operators/FourierTransform.h"

#include "compiler/import/Builder.h"
#include "dialects/graph/Precision.h"

#include <numbers>

namespace corbel::importer {
namespace {

/// Up to here one product is faster than two and a pass between them; up to twice this, faster than
/// a convolution.
constexpr int64_t maxRadix = 64;
/// A radix costs in proportion to its size, and each needs a pass over the signals.
constexpr int64_t bestRadix = 32;
/// Larger tables are computed by each run, and not stored in the artifact.
constexpr int64_t maxTableElements = 1 << 20;

/// The factor of `n` that best divides the work among the stages; 1 if it has no small one.
int64_t firstRadixOf(int64_t n) {
  int64_t stages = 2;
  while (std::pow(bestRadix, stages) < double(n))
    ++stages;
  auto distance = [&](int64_t radix) {
    return std::abs(std::log(radix) - std::log(n) / double(stages));
  };
  int64_t best = 1;
  for (int64_t radix = 2; radix <= maxRadix; ++radix)
    if (n % radix == 0 && (best == 1 || distance(radix) < distance(best) - 1e-9))
      best = radix;
  return best;
}

/// Radices whose product is from `least` to about twice that. Their number is fixed, so for a short
/// signal the first are 1, and beyond 2²³ the first is larger than `maxRadix`.
Shape radicesCovering(Expr least) {
  Shape radices{bestRadix};
  int64_t covered = bestRadix;
  for (int i = 0; i < 2; ++i, covered *= maxRadix)
    radices.push_back(min(ceilDiv(max(least, 1), covered), maxRadix));
  radices.push_back(ceilDiv(max(least, 1), covered));
  llvm::erase(radices, 1);
  std::ranges::reverse(radices);
  return radices;
}

/// `a` times `b`, or with a `power` of -1 times its conjugate.
Tensor multiply(Tensor a, Tensor b, int64_t power = 1) {
  Tensor signs = a.builder().iota(power * (2 * Expr::index(0, 2) - 1), {2, 1}).cast(a.type());
  return a * b.slice(-2, 0, 1) + a.slice(-2, 1, 2, -1) * tabulate(b.slice(-2, 1, 1) * signs);
}

/// A spectrum's weak frequencies would drown in the rounding of its strong ones.
Tensor exactProduct(Tensor a, Tensor b) {
  Tensor result = matmul(a, b);
  mlir::Value value = result.value();
  while (auto view = value.getDefiningOp<graph::ViewOp>())
    value = view.getSource();
  if (auto op = value.getDefiningOp<graph::MatMulOp>())
    op->setAttr(graph::exactAttribute, a.builder().getUnitAttr());
  return result;
}

class Transformer {
public:
  Transformer(Tensor like, Direction direction)
      : builder(like.builder()), type(like.type()), sign(int64_t(direction)) {}

  Tensor transform(Tensor x, Expr count) const {
    std::optional<int64_t> n = x.size(-1).asConstant();
    int64_t radix = n && *n > maxRadix ? firstRadixOf(*n) : 1;
    if (radix == 1)
      return n && *n <= 2 * maxRadix ? direct(x, count) : byConvolution(x, count);
    // Frequency `radix * k + j` is frequency k of the j-th shorter signal.
    Tensor spectra = transform(decimate(x, radix), ceilDiv(count, radix));
    return spectra.moveAxis(-3, -1).merge(-2, 2).slice(-1, 0, count);
  }

private:
  /// cos(2π `quarters` / 4n), for `quarters` from -n to 5n. It is the sine of a small angle, which
  /// is accurate for any n, and exact at 0 and ±1.
  Tensor cosine(Expr quarters, Expr n, ShapeRef shape) const {
    Expr fromHalfTurn = max(quarters, -quarters) - 2 * n;
    Tensor distance = builder.iota(max(fromHalfTurn, -fromHalfTurn) - n, shape).cast(type);
    return tabulate(sin(distance / builder.iota(n).cast(type) * (std::numbers::pi / 2)));
  }

  /// The transform in real numbers, as [count, 2, parts × n].
  Tensor matrix(Expr count, Expr parts, Expr n) const {
    Shape shape{count, 2, parts, n};
    Index i = identityMap(shape);
    return cosine(4 * mod(i[0] * i[3], n) + sign * (i[2] - i[1]) * n, n, shape).merge(2, 2);
  }

  /// [radix, 2, rest]
  Tensor twiddles(Expr radix, Expr rest) const {
    Shape shape{radix, 2, rest};
    Index i = identityMap(shape);
    return cosine(4 * i[0] * i[2] - sign * i[1] * radix * rest, radix * rest, shape);
  }

  Tensor direct(Tensor x, Expr count) const {
    Tensor columns = matrix(count, x.size(-2), x.size(-1)).transpose({2, 1, 0}).merge(1, 2);
    return exactProduct(x.merge(-2, 2), columns).split(-1, {2, count});
  }

  /// One stage, from [..., parts, n] to [..., radix, 2, n / radix].
  Tensor decimate(Tensor x, Expr radix, Expr rest) const {
    Tensor sums = exactProduct(matrix(radix, x.size(-2), radix).merge(0, 2),
                               x.split(-1, {radix, rest}).merge(-3, 2));
    return multiply(sums.split(-2, {radix, 2}), twiddles(radix, rest));
  }
  Tensor decimate(Tensor x, int64_t radix) const {
    return decimate(x, radix, floorDiv(x.size(-1), radix));
  }

  /// The circular convolution, times its length, which is the product of `radices`. On the way back
  /// each stage is undone by its transpose, so the frequencies are never put in order.
  Tensor convolve(Tensor a, Tensor b, ShapeRef radices) const {
    Expr radix = radices.front(), rest = product(radices.drop_front());
    if (radices.size() == 1) {
      Tensor spectra = multiply(direct(a, radix), tabulate(direct(b, radix)));
      Tensor back = matrix(radix, 2, radix).moveAxis(1, 0).merge(0, 2);
      return exactProduct(spectra.merge(-2, 2), back).split(-1, {2, radix});
    }
    Tensor inner =
        convolve(decimate(a, radix, rest), decimate(b, radix, rest), radices.drop_front());
    Tensor sums = multiply(inner, twiddles(radix, rest), -1).merge(-3, 2);
    return exactProduct(matrix(radix, 2, radix).merge(0, 2).moveAxis(0, 1), sums)
        .split(-2, {2, radix})
        .merge(-2, 2);
  }

  /// 2jk is j² + k² - (k - j)², which makes the transform a convolution between two chirps.
  Tensor byConvolution(Tensor x, Expr count) const {
    Expr n = x.size(-1);
    Shape radices = radicesCovering(n + count - 1), padded(x.shape());
    Expr size = product(radices);
    auto chirp = [&](Expr length, int64_t power, Expr first) {
      Index i = identityMap({2, length});
      return cosine(2 * mod((first + i[1]) * (first + i[1]), 2 * n) - power * sign * i[0] * n, n,
                    {2, length});
    };
    padded.pop_back_n(2);
    padded.append({2, size});
    Tensor signals = (x.size(-2) == 1 ? x * chirp(n, 1, 0) : multiply(x, chirp(n, 1, 0)))
                         .pad(Index(x.rank(), 0), padded, graph::numberOf(type, 0));
    Tensor filter = chirp(size, -1, 1 - n) / builder.iota(size).cast(type);
    Tensor spectra =
        multiply(convolve(signals, filter, radices).slice(-1, n - 1, count), chirp(count, 1, 0));
    if (x.size(-2) == 2)
      return spectra;
    // Frequencies 0 and n / 2 of a real signal are real. A rounding error there would decide a
    // phase.
    Index i = identityMap({2, count});
    return where(equal(builder.iota(mod(2 * i[1], n) + 1 - i[0], {2, count}), 0), 0, spectra);
  }

  Builder &builder;
  mlir::Type type;
  int64_t sign;
};

} // namespace

Tensor tabulate(Tensor table) {
  std::optional<HostTensor> elements = evaluate(table, maxTableElements);
  return elements ? table.builder().constant(std::move(*elements)) : table;
}

Tensor fourierTransform(Tensor signals, Expr count, Direction direction) {
  return Transformer(signals, direction).transform(signals, count);
}

} // namespace corbel::importer
