// The constant evaluator, against plain loops and against the semantics that GraphOps.td states.

#include "test/compiler/constants/GraphFixture.h"

#include "mlir/IR/DialectResourceBlobManager.h"

#include <numeric>

using namespace mlir;
using namespace corbel::graph;

namespace corbel::test {
namespace {

using Sizes = SmallVector<int64_t>;
using Doubles = std::vector<double>;
using Integers = std::vector<int64_t>;

class Evaluate : public GraphFixture {
protected:
  /// 0, 1, 2, ... in row-major order.
  Value counting(ShapeRef shape) {
    std::vector<float> values(product(shape).offset());
    std::iota(values.begin(), values.end(), 0);
    return constant(f32, shape, values);
  }

  template <typename T> Value vector(Type element, const std::vector<T> &values) {
    return cast(constant(std::is_integral_v<T> ? i64 : builder.getF64Type(),
                         {int64_t(values.size())}, values),
                element);
  }

  Value pack(Value x) { return make<PackOp>(x.getType(), x); }
  static Sizes sizesOf(Value tensor) { return *typeOf(tensor).getStaticShape(); }

  Integers integers(MapKind kind, Type type, const Integers &a, const Integers &b) {
    HostTensor host = evaluate(map(kind, {vector(type, a), vector(type, b)})).value();
    Integers values;
    for (int64_t i : llvm::seq(host.size()))
      values.push_back(host.integerAt(i));
    return values;
  }

  Doubles floats(MapKind kind, std::initializer_list<Doubles> operands) {
    return valuesOf(
        map(kind, llvm::map_to_vector(operands, [&](const Doubles &x) { return vector(f32, x); })));
  }

  /// Applies a random operation that moves elements, and does the same to `values` one by one.
  Value moveElements(Value x, Doubles &values) {
    Sizes from = sizesOf(x);
    Shape shape(shapeOf(x));
    int64_t axis = random.between(0, rankOf(x) - 1), size = from[axis];
    auto finish = [&](Value result, IndexRef map) {
      Doubles moved(product(shapeOf(result)).offset());
      Sizes to = sizesOf(result);
      for (auto [offset, value] : llvm::enumerate(moved)) {
        Sizes index = Point{{}, indexOf(int64_t(offset), to)}(map);
        bool exists = llvm::all_of_zip(index, from, [](auto i, auto n) { return 0 <= i && i < n; });
        value = exists ? values[offsetOf(index, from)] : -1;
      }
      values = moved;
      return result;
    };
    auto along = [&](int64_t extent, function_ref<Expr(Expr)> position) {
      shape[axis] = extent;
      Index map = identityMap(shape);
      map[axis] = position(map[axis]);
      return map;
    };
    auto viewed = [&](const Index &map) {
      return finish(make<ViewOp>(typeOf(x).with(shape), x, map), map);
    };

    switch (random.between(0, 7)) {
    case 0: {
      Sizes order = random.permutation(shape.size());
      shape = permute(shape, order);
      Index map(order.size());
      for (auto [source, index] : llvm::zip_equal(order, identityMap(shape)))
        map[source] = index;
      return viewed(map);
    }
    case 1:
      shape = permute(shape, random.permutation(shape.size()));
      return viewed(delinearize(linearize(identityMap(shape), shape), shapeOf(x)));
    case 2:
      return viewed(along((size + 1) / 2, [&](Expr i) { return size - 1 - 2 * i; }));
    case 3:
      return viewed(along(3, [&](Expr) { return Expr(size / 2); }));
    case 4:
      return viewed(along(size + 2, [&](Expr i) { return max(min(i - 1, size - 1), 0); }));
    case 5: {
      Index low(shape.size(), 0);
      low[axis] = random.between(-2, 3);
      Index map = along(size + 1, [&](Expr i) { return i - low[axis]; });
      return finish(make<PadOp>(typeOf(x).with(shape), x, low, numberOf(f32, -1)), map);
    }
    case 6:
      return finish(make<ConcatOp>(SmallVector<Value>{x, x}, axis),
                    along(2 * size, [&](Expr i) { return mod(i, size); }));
    default:
      return pack(x);
    }
  }
};

TEST_F(Evaluate, ChainsOfViewsPadsAndConcats) {
  for (int round = 0; round < 300; ++round) {
    Shape shape;
    for (int64_t rank = random.between(1, 3); rank > 0; --rank)
      shape.push_back(random.pick({1, 2, 3, 7, 16, 35}));
    Value x = counting(shape);
    Doubles expected = valuesOf(x);
    for (int step = 0; step < 4; ++step) {
      x = moveElements(x, expected);
      ASSERT_TRUE(valuesOf(x) == expected) << "round " << round << ", step " << step;
    }
  }
}

TEST_F(Evaluate, ScaledPanelsOfATransposedMatrix) {
  constexpr int64_t rows = 203, columns = 41, panels = 3, width = 16;
  Value x = transpose(builder, location, counting({columns, rows}), {1, 0});
  x = map(MapKind::Mul, {x, broadcastTo(builder, location, counting({columns}), shapeOf(x))});
  x = make<PadOp>(typeOf(x).with({rows, panels * width}), x, Index{0, 0}, numberOf(f32, 0));
  Index i = identityMap({panels, rows, width});
  x = view(builder, location, x, {panels, rows, width}, {i[1], width * i[0] + i[2]});
  for (auto [offset, value] : llvm::enumerate(valuesOf(x))) {
    Sizes at = indexOf(int64_t(offset), sizesOf(x));
    int64_t column = at[0] * width + at[2];
    ASSERT_EQ(value, column < columns ? (column * rows + at[1]) * column : 0);
  }
}

TEST_F(Evaluate, ConstantsAndReshapesAreNotCopied) {
  Value x = counting({30, 40});
  const char *stored = evaluate(x)->bytes.data();
  EXPECT_EQ(reinterpret_cast<uintptr_t>(stored) % 2, 1U);
  EXPECT_EQ(evaluate(pack(reshape(builder, location, x, {8, 150})))->bytes.data(), stored);
}

TEST_F(Evaluate, ResourcesAreNumberedInOrder) {
  for (std::string name : {"constant0", "constant1", "constant2"}) {
    auto value = counting({1000}).getDefiningOp<ConstantOp>().getValue();
    EXPECT_EQ(llvm::cast<DenseResourceElementsAttr>(value).getRawHandle().getKey(), name);
  }
}

TEST_F(Evaluate, IntegerArithmetic) {
  Type i8 = builder.getI8Type(), u8 = builder.getIntegerType(8, false);
  Type u64 = builder.getIntegerType(64, false);
  EXPECT_EQ(integers(MapKind::Div, i64, {-7, 7, 5, INT64_MIN}, {2, -2, 0, -1}),
            (Integers{-3, -3, 0, INT64_MIN}));
  EXPECT_EQ(integers(MapKind::Rem, i64, {-7, 7, 5, INT64_MIN}, {2, -2, 0, -1}),
            (Integers{-1, 1, 0, 0}));
  EXPECT_EQ(integers(MapKind::Add, i8, {127, -128}, {1, -1}), (Integers{-128, 127}));
  EXPECT_EQ(integers(MapKind::Shl, i8, {1, 1, 1}, {7, 8, -1}), (Integers{-128, 0, 0}));
  EXPECT_EQ(integers(MapKind::Shr, i8, {-8, -8, 8}, {1, 9, 9}), (Integers{-4, -1, 0}));
  EXPECT_EQ(integers(MapKind::Shr, u8, {248, 248}, {1, 8}), (Integers{124, 0}));
  EXPECT_EQ(integers(MapKind::Lt, u64, {-1, 1}, {1, -1}), (Integers{0, 1}));
  EXPECT_EQ(integers(MapKind::Max, i64, {INT64_MAX - 1}, {INT64_MAX - 2}), Integers{INT64_MAX - 1});
  EXPECT_EQ(integers(MapKind::Xor, builder.getI1Type(), {0, 2, 1}, {1, 1, 0}), (Integers{1, 0, 1}));
}

TEST_F(Evaluate, FloatArithmetic) {
  EXPECT_EQ(floats(MapKind::Round, {{0.5, 1.5, -2.5}}), (Doubles{0, 2, -2}));
  EXPECT_EQ(floats(MapKind::Rem, {{-7, 7}, {2, -2}}), (Doubles{-1, 1}));
  EXPECT_EQ(floats(MapKind::Div, {{1}, {3}}), Doubles{1.0F / 3});
  EXPECT_EQ(floats(MapKind::Pow, {{-2}, {3}}), Doubles{-8});
  EXPECT_EQ(floats(MapKind::Ne, {{NAN, 1}, {NAN, 1}}), (Doubles{1, 0}));
  EXPECT_EQ(floats(MapKind::Le, {{NAN, 1}, {NAN, 1}}), (Doubles{0, 1}));
  for (MapKind kind : {MapKind::Min, MapKind::Max})
    for (double value : floats(kind, {{NAN, 1}, {1, NAN}}))
      EXPECT_TRUE(std::isnan(value));
}

TEST_F(Evaluate, CastsRoundOnce) {
  EXPECT_EQ(valuesOf(vector(i64, Doubles{-1.9, 1.9})), (Doubles{-1, 1}));
  EXPECT_EQ(valuesOf(vector(builder.getI1Type(), Doubles{0.1, -0.0, NAN})), (Doubles{1, 0, 1}));
  EXPECT_EQ(valuesOf(vector(builder.getF16Type(), Doubles{2049, 2049 + 1e-9, 1e5})),
            (Doubles{2048, 2050, INFINITY}));
  EXPECT_EQ(valuesOf(vector(builder.getBF16Type(), Doubles{257, 257 + 1e-9})), (Doubles{256, 258}));
  EXPECT_EQ(valuesOf(vector(f32, Integers{(1LL << 60) + (1LL << 36) + 1})),
            Doubles{0x1p60 + 0x1p37});
}

TEST_F(Evaluate, IotaAndSelect) {
  Expr i = Expr::index(0, 5);
  Value x = make<IotaOp>(graph::TensorType::get({5}, i64), floorDiv(i - 2, 2));
  Value isNegative = map(MapKind::Lt, {x, splatLike(builder, location, x, 0)});
  EXPECT_EQ(valuesOf(map(MapKind::Select, {isNegative, splatLike(builder, location, x, 9), x})),
            (Doubles{9, 9, 0, 0, 1}));
}

TEST_F(Evaluate, Gather) {
  auto rows = [&](const Integers &ids) {
    Value indices = broadcastAlong(builder, location, vector(builder.getI32Type(), ids), {2, 2}, 1);
    return make<GatherOp>(typeOf(indices).with(f32), counting({3, 2}), ValueRange{indices},
                          Sizes{0}, Index{Expr::index(1, 2)});
  };
  EXPECT_EQ(valuesOf(rows({-1, 1})), (Doubles{4, 5, 2, 3}));
  EXPECT_FALSE(evaluate(rows({0, 3})));
  EXPECT_FALSE(evaluate(rows({-4, 0})));
}

TEST_F(Evaluate, ReduceAndMatMul) {
  Value x = counting({2, 2, 3});
  EXPECT_EQ(valuesOf(make<ReduceOp>(Combiner::Sum, x, Sizes{0, 2})), (Doubles{24, 42}));
  EXPECT_EQ(valuesOf(make<ReduceOp>(Combiner::Max, cast(x, i64), Sizes{1, 2})), (Doubles{5, 11}));
  EXPECT_EQ(valuesOf(make<ReduceOp>(Combiner::Min, counting({0}), Sizes{0})), Doubles{INFINITY});
  EXPECT_EQ(valuesOf(make<MatMulOp>(x, counting({3, 1}))), (Doubles{5, 14, 23, 32}));
  EXPECT_EQ(valuesOf(make<MatMulOp>(x, counting({2, 3, 1}))), (Doubles{5, 14, 86, 122}));
  EXPECT_EQ(valuesOf(make<MatMulOp>(counting({1, 0}), counting({0, 2}))), (Doubles{0, 0}));
}

TEST_F(Evaluate, DeepSharedGraphs) {
  Value x = counting({3});
  for (int depth = 0; depth < 100000; ++depth)
    x = map(MapKind::Max, {x, x});
  EXPECT_EQ(valuesOf(x), (Doubles{0, 1, 2}));
}

TEST_F(Evaluate, Refusals) {
  Value large = counting({1000});
  EXPECT_FALSE(evaluate(large, 10));
  EXPECT_TRUE(evaluate(slice(builder, location, large, 0, 5, 10), 10));
  EXPECT_FALSE(evaluate(slice(builder, location, map(MapKind::Neg, large), 0, 5, 10), 10));
  EXPECT_FALSE(evaluate(slice(builder, location, large, 0, 995, 10)));
  EXPECT_FALSE(evaluate(slice(builder, location, large, 0, Expr::symbol("n"), 10)));
  EXPECT_FALSE(evaluate(broadcastTo(builder, location, large, {1LL << 40, 1LL << 40, 1000})));
  EXPECT_FALSE(evaluate(function.front().addArgument(large.getType(), location)));
}

TEST_F(Evaluate, NumbersBeyondIntegers) {
  auto integer = [](Type type, double value) {
    return llvm::cast<IntegerAttr>(numberOf(type, value)).getValue().getSExtValue();
  };
  EXPECT_EQ(integer(builder.getI32Type(), HUGE_VAL), INT32_MAX);
  EXPECT_EQ(integer(i64, 0x1p63), INT64_MAX);
  EXPECT_EQ(integer(i64, -1e300), INT64_MIN);
  EXPECT_EQ(integer(i64, NAN), 0);
}

} // namespace
} // namespace corbel::test
