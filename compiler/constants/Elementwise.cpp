// The arithmetic of `graph.map`, on the host. Rows are widened, computed and rounded once; a double
// is wide enough that this gives what the narrower type's own + - × / and sqrt would.

#include "compiler/constants/Elementwise.h"

#include "compiler/constants/Elements.h"

#include <cmath>

using namespace mlir;
using corbel::graph::MapKind;

namespace corbel::constants {
namespace {

double apply(MapKind kind, double a, double b, unsigned) {
  switch (kind) {
    // clang-format off
  case MapKind::Neg:   return -a;
  case MapKind::Abs:   return std::abs(a);
  case MapKind::Floor: return std::floor(a);
  case MapKind::Ceil:  return std::ceil(a);
  case MapKind::Round: return std::nearbyint(a);
  case MapKind::Sqrt:  return std::sqrt(a);
  case MapKind::Exp:   return std::exp(a);
  case MapKind::Log:   return std::log(a);
  case MapKind::Tanh:  return std::tanh(a);
  case MapKind::Erf:   return std::erf(a);
  case MapKind::Sin:   return std::sin(a);
  case MapKind::Cos:   return std::cos(a);
  case MapKind::Add:   return a + b;
  case MapKind::Sub:   return a - b;
  case MapKind::Mul:   return a * b;
  case MapKind::Div:   return a / b;
  case MapKind::Rem:   return std::fmod(a, b);
  case MapKind::Pow:   return std::pow(a, b);
  case MapKind::Min:   return std::isnan(b) || b < a ? b : a;
  case MapKind::Max:   return std::isnan(b) || b > a ? b : a;
  default:             llvm_unreachable("not a function of floats");
    // clang-format on
  }
}

/// The result is right in its low `width` bits, which are all that is stored.
template <std::integral Integer> Integer apply(MapKind kind, Integer a, Integer b, unsigned width) {
  uint64_t x = a, y = b;
  bool isNegative = std::cmp_less(a, 0), byMinusOne = std::cmp_equal(b, -1);
  switch (kind) {
    // clang-format off
  case MapKind::Neg: return -x;
  case MapKind::Abs: return isNegative ? -x : x;
  case MapKind::Add: return x + y;
  case MapKind::Sub: return x - y;
  case MapKind::Mul: return x * y;
  case MapKind::Div: return b == 0 ? 0 : byMinusOne ? -x : a / b;
  case MapKind::Rem: return b == 0 || byMinusOne ? 0 : a % b;
  case MapKind::Min: return std::min(a, b);
  case MapKind::Max: return std::max(a, b);
  case MapKind::And: return x & y;
  case MapKind::Or:  return x | y;
  case MapKind::Xor: return x ^ y;
  case MapKind::Shl: return y < width ? x << y : 0;
  case MapKind::Shr: return y < width ? a >> y : -Integer(isNegative);
  default:           llvm_unreachable("not a function of integers");
    // clang-format on
  }
}

template <typename Number> Number compute(MapKind kind, Number a, Number b, unsigned width) {
  switch (kind) {
    // clang-format off
  case MapKind::Cast: return a;
  case MapKind::Eq:   return a == b;
  case MapKind::Ne:   return a != b;
  case MapKind::Lt:   return a < b;
  case MapKind::Le:   return a <= b;
    // clang-format on
  default:
    Number value = apply(kind, a, b, width);
    // Booleans wrap like other integers.
    return width == 1 ? uint64_t(value) & 1 : value;
  }
}

/// Room for one widened row.
template <typename Number> class Buffer {
public:
  MutableArrayRef<Number> read(Type type, Row row, int64_t count) {
    values.resize_for_overwrite(count);
    load<Number>(type, row, values);
    return values;
  }

private:
  SmallVector<Number, 0> values;
};

template <typename Number>
void applyWidened(MapKind kind, const Strided &result, const Strided &lhs, const Strided &rhs) {
  Buffer<Number> left, right;
  unsigned width = lhs.element.getIntOrFloatBitWidth();
  bool isUnary = graph::arityOf(kind) == 1;
  forEachRow({result, lhs, rhs}, [&](ArrayRef<Row> rows, int64_t count) {
    MutableArrayRef<Number> a = left.read(lhs.element, rows[1], count);
    ArrayRef<Number> b = isUnary ? a : right.read(rhs.element, rows[2], count);
    for (int64_t i = 0; i < count; ++i)
      a[i] = compute(kind, a[i], b[i], width);
    store<Number>(result.element, rows[0], a);
  });
}

/// Scaling whole weights is common enough to skip the widening.
void multiplyFloats(const Strided &result, const Strided &lhs, const Strided &rhs) {
  forEachRow({result, lhs, rhs}, [](ArrayRef<Row> rows, int64_t count) {
    Row product = rows[0], a = rows[1], b = rows[2];
    for (int64_t i = 0; i < count; ++i)
      product.set(i, a.get<float>(i) * b.get<float>(i));
  });
}

void select(const Strided &result, ArrayRef<Strided> inputs) {
  int64_t bytes = bytesPerElement(result.element);
  forEachRow({result, inputs[0], inputs[1], inputs[2]}, [&](ArrayRef<Row> rows, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      Row chosen = rows[rows[1].get<uint8_t>(i) ? 2 : 3];
      std::memcpy(rows[0].data + i * rows[0].stride, chosen.data + i * chosen.stride, bytes);
    }
  });
}

} // namespace

void applyFunction(MapKind kind, const Strided &result, ArrayRef<Strided> inputs) {
  if (kind == MapKind::Select)
    return select(result, inputs);
  if (kind == MapKind::Bitcast)
    return copy(result, inputs[0]);
  if (kind == MapKind::Mul && result.element.isF32())
    return multiplyFloats(result, inputs[0], inputs[1]);
  withNumberType(inputs[0].element, [&]<typename Number>(Number) {
    applyWidened<Number>(kind, result, inputs.front(), inputs.back());
  });
}

void accumulate(graph::Combiner combiner, const Strided &totals, const Strided &source) {
  MapKind kind = graph::mapKindOf(combiner);
  unsigned width = source.element.getIntOrFloatBitWidth();
  withNumberType(source.element, [&]<typename Number>(Number) {
    Buffer<Number> buffer;
    forEachRow({totals, source}, [&](ArrayRef<Row> rows, int64_t count) {
      for (auto [i, value] : llvm::enumerate(buffer.read(source.element, rows[1], count)))
        rows[0].set(i, compute(kind, rows[0].get<Number>(i), value, width));
    });
  });
}

void accumulateProducts(const Strided &totals, const Strided &lhs, const Strided &rhs) {
  auto run = [&]<typename Number>(Number) {
    Buffer<Number> left, right;
    forEachRow({totals, lhs, rhs}, [&](ArrayRef<Row> rows, int64_t count) {
      ArrayRef<Number> a = left.read(lhs.element, rows[1], count);
      ArrayRef<Number> b = right.read(rhs.element, rows[2], count);
      for (int64_t i = 0; i < count; ++i)
        rows[0].set(i, rows[0].get<Number>(i) + a[i] * b[i]);
    });
  };
  // Unsigned arithmetic wraps, and gives the bits of a signed result too.
  isa<FloatType>(lhs.element) ? run(double()) : run(uint64_t());
}

} // namespace corbel::constants
