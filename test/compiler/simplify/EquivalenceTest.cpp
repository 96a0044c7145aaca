// Simplifies random spellings, and checks that the graph computes what it did before. Decomposed,
// and with constants for its arguments, a graph can be run by the constant evaluator.

#include "compiler/Passes.h"
#include "compiler/simplify/Simplify.h"
#include "test/compiler/constants/GraphFixture.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel::test {
namespace {

constexpr int rounds = 200;

class Equivalence : public GraphFixture {
protected:
  /// Nothing is near zero, so that everything can be divided by.
  Value weights(ShapeRef shape) {
    std::vector<float> values(product(shape).offset());
    for (float &value : values)
      value = float(random.between(300, 1500)) / (random.oneIn(2) ? 1000 : -1000);
    return constant(f32, shape, values);
  }

  Value input(ShapeRef shape) {
    inputs.push_back(*evaluate(weights(shape)));
    return function.front().addArgument(inputs.back().type, location);
  }

  Value spread(Value x, Value like) { return broadcastTo(builder, location, x, shapeOf(like)); }
  Value splat(Value like, double value) { return splatLike(builder, location, like, value); }
  Value with(MapKind kind, Value x, double number) { return map(kind, {x, splat(x, number)}); }
  Value commuted(MapKind kind, Value a, Value b) {
    return random.oneIn(2) ? map(kind, {a, b}) : map(kind, {b, a});
  }

  /// Keeps the reduced axis, as exporters do.
  Value reduce(Combiner combiner, Value x, int64_t axis) {
    Shape shape(shapeOf(x));
    shape[axis] = 1;
    return reshape(builder, location, make<ReduceOp>(combiner, x, ArrayRef(axis)), shape);
  }

  Value mean(Value x, int64_t axis) {
    Value sum = reduce(Combiner::Sum, x, axis);
    auto count = double(shapeOf(x)[axis].offset());
    return random.oneIn(2) ? with(MapKind::Div, sum, count) : with(MapKind::Mul, sum, 1 / count);
  }

  Value softmax(Value x, int64_t axis) {
    if (random.oneIn(2))
      return make<SoftmaxOp>(x.getType(), x, ArrayRef(axis));
    x = map(MapKind::Exp, map(MapKind::Sub, {x, spread(reduce(Combiner::Max, x, axis), x)}));
    return map(MapKind::Div, {x, spread(reduce(Combiner::Sum, x, axis), x)});
  }

  std::vector<double> run() {
    OwningOpRef<ModuleOp> copy = module->clone();
    PassManager passes(&context);
    passes.addNestedPass<func::FuncOp>(createDecompose());
    EXPECT_TRUE(succeeded(passes.run(*copy)));
    Block &body = llvm::cast<func::FuncOp>(copy->front()).front();
    auto start = OpBuilder::atBlockBegin(&body);
    for (auto [argument, value] : llvm::zip_equal(body.getArguments(), inputs))
      argument.replaceAllUsesWith(createConstant(start, location, value));
    std::vector<double> all;
    for (Value result : body.getTerminator()->getOperands())
      llvm::append_range(all, valuesOf(result));
    return all;
  }

  /// Returns how many operations of each name the simplified graph has.
  llvm::StringMap<int> simplifyAndCompare(ValueRange results) {
    func::ReturnOp::create(builder, location, results);
    function.setType(builder.getFunctionType(function.front().getArgumentTypes(), results));
    std::vector<double> before = run();
    PassManager passes(&context);
    addSimplifyPasses(passes);
    EXPECT_TRUE(succeeded(passes.run(*module)));
    auto isClose = [](double a, double b) {
      return std::isnan(a) ? std::isnan(b) : std::abs(a - b) <= 1e-4 * (1 + std::abs(a));
    };
    EXPECT_TRUE(llvm::all_of_zip(before, run(), isClose));
    if (HasFailure())
      module->dump();

    llvm::StringMap<int> counts;
    function.walk([&](Operation *op) { ++counts[op->getName().stripDialect()]; });
    inputs.clear();
    startFunction();
    return counts;
  }

  Value stepOnScores(Value x) {
    auto other = [&] { return spread(input(shapeOf(x).take_back(random.between(1, 2))), x); };
    auto mask = [&] { return with(MapKind::Lt, other(), 0); };
    auto fill = [&] { return splat(x, random.pick({-HUGE_VAL, -1e4, 0.0})); };
    switch (random.between(0, 5)) {
    case 0:
      return with(random.pick({MapKind::Mul, MapKind::Div}), x, 1.7);
    case 1:
      return commuted(MapKind::Add, x, other());
    case 2:
      return map(MapKind::Sub, {x, other()});
    case 3:
      return map(MapKind::Select, {mask(), x, fill()});
    case 4:
      return map(MapKind::Select, {mask(), fill(), x});
    default:
      return reshape(builder, location, x, rankOf(x) == 3 ? Shape{2, 3, 4, 5} : Shape{6, 4, 5});
    }
  }

  std::vector<HostTensor> inputs;
};

TEST_F(Equivalence, Attention) {
  for (int round = 0; round < rounds && !HasFailure(); ++round) {
    auto scaled = [&](Value x) { return random.oneIn(2) ? with(MapKind::Mul, x, 0.6) : x; };
    Value key = transpose(builder, location, scaled(input({6, 5, 7})), {0, 2, 1});
    Value x = make<MatMulOp>(scaled(input({6, 4, 7})), random.oneIn(4) ? input({7, 5}) : key);
    for (int64_t steps = random.between(0, 5); steps > 0; --steps)
      x = stepOnScores(x);
    x = softmax(x, rankOf(x) - 1);
    if (random.oneIn(2))
      x = map(MapKind::Select, {map(MapKind::Ne, {x, x}), splat(x, 0), x});
    x = make<MatMulOp>(reshape(builder, location, x, {6, 4, 5}), input({6, 5, 3}));
    llvm::StringMap<int> counts = simplifyAndCompare(x);
    EXPECT_EQ(counts["attention"], 1) << round;
    EXPECT_EQ(counts["matmul"], 0) << round;
  }
}

TEST_F(Equivalence, Norms) {
  for (int round = 0; round < rounds && !HasFailure(); ++round) {
    // All sizes are equal, so that shapes alone cannot tell the axes apart.
    Value x = input({4, 4, 4});
    int64_t axis = random.between(0, 2), centering = random.oneIn(4) ? (axis + 1) % 3 : axis;
    bool isCentered = random.oneIn(2);
    if (isCentered)
      x = map(MapKind::Sub, {x, spread(mean(x, centering), x)});
    Value square = random.oneIn(2) ? with(MapKind::Pow, x, 2) : map(MapKind::Mul, {x, x});
    Value variance = mean(square, axis);
    variance = commuted(MapKind::Add, variance, splat(variance, 0.1));
    Value root = random.oneIn(2) ? map(MapKind::Sqrt, variance) : with(MapKind::Pow, variance, 0.5);
    Value inverse = random.oneIn(2) ? map(MapKind::Div, {splat(root, 1), root})
                                    : with(MapKind::Pow, variance, -0.5);
    x = random.oneIn(2) ? map(MapKind::Div, {x, spread(root, x)})
                        : commuted(MapKind::Mul, x, spread(inverse, x));
    llvm::StringMap<int> counts = simplifyAndCompare(x);
    EXPECT_EQ(counts["normalize"], 1) << round;
    EXPECT_EQ(counts["reduce"], isCentered && centering != axis) << round;
  }
}

TEST_F(Equivalence, ArithmeticAfterMergedProducts) {
  for (int round = 0; round < rounds && !HasFailure(); ++round) {
    Value shared = input({4, 4, 3});
    SmallVector<Value> results;
    for (int64_t count = random.between(1, 3); count > 0; --count) {
      Value x = make<MatMulOp>(shared, weights({3, 4}));
      for (int64_t steps = random.between(0, 4); steps > 0; --steps) {
        if (random.oneIn(3))
          x = transpose(builder, location, x, random.permutation(3));
        Value operand = spread(random.oneIn(4) ? weights({}) : weights({4}), x);
        x = commuted(random.pick({MapKind::Add, MapKind::Sub, MapKind::Mul}), x, operand);
        if (random.oneIn(4))
          x = map(MapKind::Div, {x, operand});
      }
      results.push_back(x);
    }
    EXPECT_EQ(simplifyAndCompare(results)["matmul"], 1) << round;
  }
}

TEST_F(Equivalence, DecomposedNormOfALargeMean) {
  Value x = constant(f32, {3}, std::vector<float>{1e6, 1e6, 1e6 + 1});
  x = make<NormalizeOp>(x.getType(), x, ArrayRef<int64_t>{0}, APFloat(0.0), true);
  func::ReturnOp::create(builder, location, x);
  function.setType(builder.getFunctionType({}, x.getType()));
  EXPECT_NEAR(run().back(), std::sqrt(2), 1e-6);
}

} // namespace
} // namespace corbel::test
