// Random operators. The host draws one key each time that a node runs, and an element is a hash of
// the key and its position. So it does not depend on the target or the threads, and fuses like any
// other arithmetic.

#include "compiler/import/ElementTypes.h"
#include "compiler/import/Registry.h"

#include "llvm/Support/xxhash.h"

#include <numbers>

using namespace mlir;

namespace corbel::importer {
namespace {

/// Independent random numbers for one node.
class Generator {
public:
  Generator(const Node &node, std::optional<double> seed) : builder(node.builder) {
    Integers start;
    // The fresh name tells apart nodes of one seed, and the copies of a node in an unrolled loop.
    if (seed)
      start.push_back(int64_t(llvm::xxh3_64bits(builder.freshSymbol("stream").str()) ^
                              std::bit_cast<uint64_t>(*seed)));
    key = builder.host("draw_key", {}, graph::TensorType::get({}, wordType()), start)[0];
  }
  explicit Generator(const Node &node)
      : Generator(node, node.has("seed") ? std::optional(node.real("seed")) : std::nullopt) {}

  /// In [0, 1), even once it is rounded to `type`. It is computed in at least 32 bits.
  Tensor uniform(ShapeRef shape, Type type) {
    auto real = dyn_cast<FloatType>(type);
    check(bool(real), "the type is {0}, not a float", nameOf(type));
    int digits = int(real.getFPMantissaWidth());
    Tensor whole = shiftRight(bits(shape), 64 - digits);
    if (type.isF64())
      return whole.cast(builder.getI64Type()).cast(type) * std::ldexp(1, -digits);
    return whole.cast(builder.getI32Type()).cast(builder.getF32Type()) * std::ldexp(1, -digits);
  }

  /// Box and Muller's transform.
  Tensor normal(ShapeRef shape, Type type) {
    type = type.isF16() || type.isBF16() ? builder.getF32Type() : type;
    Tensor radius = sqrt(-2 * log(1 - uniform(shape, type)));
    return radius * cos(2 * std::numbers::pi * uniform(shape, type));
  }

private:
  Type wordType() { return builder.getIntegerType(64, /*isSigned=*/false); }
  Tensor word(uint64_t value) { return builder.constant<uint64_t>(value, {}, wordType()); }
  static Tensor shiftRight(Tensor x, int count) { return map(graph::MapKind::Shr, {x, count}); }

  /// Steele, Lea and Flood's SplitMix64. Each call takes a stretch of its sequence that is longer
  /// than any tensor.
  Tensor bits(ShapeRef shape) {
    constexpr uint64_t golden = 0x9e3779b97f4a7c15, stretch = uint64_t(1) << 48;
    Tensor position = builder.iota(linearize(identityMap(shape), shape), shape).cast(key.type());
    Tensor z = position * word(golden) + (key + word(++draws * stretch * golden));
    z = (z ^ shiftRight(z, 30)) * word(0xbf58476d1ce4e5b9);
    z = (z ^ shiftRight(z, 27)) * word(0x94d049bb133111eb);
    return z ^ shiftRight(z, 31);
  }

  Builder &builder;
  Tensor key;
  uint64_t draws = 0;
};

Tensor uniform(Node &node, ShapeRef shape, Type type) {
  double low = node.real("low", 0), high = node.real("high", 1);
  return (Generator(node).uniform(shape, type) * (high - low) + low).cast(type);
}

Tensor normal(Node &node, ShapeRef shape, Type type) {
  return (Generator(node).normal(shape, type) * node.real("scale", 1) + node.real("mean", 0))
      .cast(type);
}

template <auto draw> Tensor ofShape(Node &node) {
  Integers sizes = node.integers("shape");
  for (int64_t size : sizes)
    check(size >= 0, "`shape` has the negative size {0}", size);
  auto shape = llvm::to_vector_of<Expr, 4>(sizes);
  Type type = node.type("dtype", node.builder.getF32Type());
  checkSize(shape, type);
  return draw(node, shape, type);
}

template <auto draw> Tensor likeInput(Node &node) {
  return draw(node, node.input(0).shape(), node.type("dtype", node.input(0).type()));
}

Tensor bernoulli(Node &node) {
  Tensor p = node.input(0).widen();
  return (Generator(node).uniform(p.shape(), p.type()) < p)
      .cast(node.type("dtype", node.input(0).type()));
}

/// With Gumbel noise added, each logit is the largest as often as its probability says.
Tensor multinomial(Node &node) {
  Tensor logits = node.input(0).withRank(2).widen();
  node.builder.require(logits.size(1) - 1, "there are no classes");
  Shape shape{logits.size(0), node.positive("sample_size", 1), logits.size(1)};
  Tensor u = maximum(Generator(node).uniform(shape, logits.type()), 0x1p-64);
  return findExtreme(logits.unsqueeze(1) - log(-log(u)), graph::Combiner::Max, 2)
      .merge(1, 2)
      .cast(node.type("dtype", node.builder.getI32Type()));
}

Results dropout(Node &node) {
  Builder &builder = node.builder;
  Tensor x = node.input(0), isTraining = node.optionalInput(2);
  if (!isTraining || builder.known.integers(isTraining) == Index{0})
    return {x, builder.splat(1, node.opset < 10 ? x.type() : builder.getI1Type(), x.shape())};

  Type real = x.type().isF64() ? x.type() : builder.getF32Type();
  Tensor ratio =
      node.optionalInput(1) ? node.input(1).scalar().cast(real) : builder.splat(0.5, real);
  ratio = where(isTraining.scalar(), ratio, 0);
  auto seed = node.has("seed") ? std::optional<double>(node.integer("seed")) : std::nullopt;
  Tensor mask = Generator(node, seed).uniform(x.shape(), real) >= ratio;
  return {where(mask, x.cast(real) * (1 / (1 - ratio)), 0).cast(x.type()), mask};
}

} // namespace

void addRandom(Registry &registry) {
  registry.add("RandomUniform", 1, ofShape<uniform>);
  registry.add("RandomUniformLike", 1, likeInput<uniform>);
  registry.add("RandomNormal", 1, ofShape<normal>);
  registry.add("RandomNormalLike", 1, likeInput<normal>);
  registry.add("Bernoulli", 15, bernoulli);
  registry.add("Multinomial", 7, multinomial);
  registry.add("Dropout", 1, dropout);
}

} // namespace corbel::importer
