// What the simulator's engines compute.

#include "test/runtime/npu/Programs.h"

#include <cmath>
#include <numeric>

namespace corbel::npu {
namespace {

using enum Type;
using std::vector;
using testing::ElementsAre;
using testing::IsNan;

class Values : public Simulation {
protected:
  /// `types` are those of the result, of the computation and of each source.
  template <typename Result, typename First, typename... Rest>
  vector<Result> map(VectorOp op, vector<Type> types, const vector<First> &first,
                     const vector<Rest> &...rest) {
    Map map = {op, types[1], 1, int32_t(first.size()), {types[0], 3 * slot, 0, 1}};
    for (int32_t index = 0; index <= int32_t{sizeof...(rest)}; ++index)
      map.sources.emplace_back(View{types[index + 2], index * slot, 0, 1});
    return compute<Result>(Engine::Vector, {map}, first.size(), first, rest...);
  }

  template <typename T>
  vector<T> binary(VectorOp op, Type type, const vector<T> &a, const vector<T> &b) {
    return map<T>(op, {type, type, type, type}, a, b);
  }

  template <typename T> static vector<T> counting(size_t count, T first = 0) {
    vector<T> numbers(count);
    std::iota(numbers.begin(), numbers.end(), first);
    return numbers;
  }

  /// Two blocks of depth, of which the second is partial. The weights lie transposed.
  template <typename Sum, typename Left, typename Right>
  void checkProduct(Type sumType, Type leftType, Type rightType, int32_t block, auto draw) {
    constexpr int32_t rows = 7, columns = 13;
    int32_t depth = block + 5;
    vector<Left> left(rows * depth);
    vector<Right> right(columns * depth);
    std::ranges::generate(left, draw);
    std::ranges::generate(right, draw);
    Program body;
    for (int32_t first : {0, block}) {
      int32_t offset = first * int32_t{sizeof(Left)};
      body.emplace_back(LoadWeights{
          {rightType, slot + offset, 1, depth}, std::min(block, depth - first), columns});
      body.emplace_back(
          Multiply{{sumType, 3 * slot, columns, 1}, {leftType, offset, depth, 1}, rows, first});
    }
    vector<Sum> expected(rows * columns);
    for (int32_t index = 0; index < rows * columns * depth; ++index)
      expected[index / depth] += Sum(left[index / depth / columns * depth + index % depth]) *
                                 Sum(right[index % (columns * depth)]);
    EXPECT_EQ(compute<Sum>(Engine::Array, body, expected.size(), left, right), expected);
  }

  std::mt19937 random = test::seededRandom();
};

TEST_F(Values, ProductsOfFloats) {
  checkProduct<float, float, float>(F32, F32, F32, 32,
                                    [&] { return float(random() % 64) / 8 - 4; });
  checkProduct<float, _Float16, _Float16>(F32, F16, F16, 32,
                                          [&] { return _Float16(float(random() % 64) / 8 - 4); });
}

TEST_F(Values, ProductsOfBytesAreExactAtAnyDepth) {
  checkProduct<int32_t, uint8_t, int8_t>(I32, U8, I8, 128, [&] { return uint8_t(random()); });
  machine.array.rows = 512;
  checkProduct<int32_t, uint8_t, uint8_t>(I32, U8, U8, 2048,
                                          [&] { return uint8_t(random() | 0xc1); });
}

TEST_F(Values, EveryHalfWidensAsTheHostCompilerDoesIt) {
  vector halves = counting<uint16_t>(1 << 16);
  vector wide = map<float>(VectorOp::Move, {F32, F32, F16}, halves);
  for (uint16_t bits : halves) {
    auto expected = float(std::bit_cast<_Float16>(bits));
    ASSERT_TRUE(std::isnan(expected)
                    ? std::isnan(wide[bits])
                    : std::bit_cast<uint32_t>(expected) == std::bit_cast<uint32_t>(wide[bits]))
        << bits;
  }
}

TEST_F(Values, FloatsNarrowToTheNearestEven) {
  vector<float> numbers = {0.0F,  -0.0F,     65504,    65519.996F, 65520,
                           1e30F, -INFINITY, 0x1p-25F, 0x1.8p-24F, 0x1.ffcp-15F};
  while (numbers.size() < 50000) // Half of them are ties, or as near to one as can be.
    numbers.push_back(std::bit_cast<float>(
        uint32_t((random() % 0x16000000 + 0x32000000) & (numbers.size() % 2 ? ~0U : ~0xffeU))));
  vector halves = map<uint16_t>(VectorOp::Move, {F16, F32, F32}, numbers);
  for (size_t index = 0; index < numbers.size(); ++index)
    ASSERT_EQ(halves[index], std::bit_cast<uint16_t>(_Float16(numbers[index]))) << numbers[index];
  EXPECT_THAT(
      map<uint16_t>(VectorOp::Move, {BF16, F32, F32},
                    vector<uint32_t>{0x3f808000, 0x3f818000, 0x3f808001, 0x7f7fffff, 0x7f800001}),
      ElementsAre(0x3f80, 0x3f82, 0x3f81, 0x7f80, 0x7fc0));
}

TEST_F(Values, FloatsSaturateToIntegers) {
  vector<float> numbers = {NAN, -1e30F, -128.9F, -1.9F, 127.9F, 256, 0x1p63F};
  EXPECT_THAT(map<int8_t>(VectorOp::Move, {I8, F32, F32}, numbers),
              ElementsAre(0, -128, -128, -1, 127, 127, 127));
  EXPECT_THAT(map<int32_t>(VectorOp::Move, {I32, U8, F32}, numbers),
              ElementsAre(0, 0, 0, 0, 127, 255, 255));
  EXPECT_THAT(map<int64_t>(VectorOp::Move, {I64, I64, F32}, numbers),
              ElementsAre(0, INT64_MIN, -128, -1, 127, 256, INT64_MAX));
  EXPECT_THAT(map<uint64_t>(VectorOp::Move, {U64, F32, F32}, numbers),
              ElementsAre(0, 0, 0, 0, 127, 256, uint64_t{1} << 63));
  EXPECT_THAT(map<float>(VectorOp::Move, {F32, U64, I8}, vector<int8_t>{-1}), ElementsAre(0x1p64F));
}

TEST_F(Values, IntegersWrapAndNeverTrap) {
  vector<int64_t> a = {7, -7, 7, INT64_MIN, 5}, b = {2, 2, -2, -1, 0};
  EXPECT_THAT(binary(VectorOp::Div, I64, a, b), ElementsAre(3, -3, -3, INT64_MIN, 0));
  EXPECT_THAT(binary(VectorOp::Rem, I64, a, b), ElementsAre(1, -1, 1, 0, 0));
  EXPECT_THAT(binary(VectorOp::FloorDiv, I64, a, b), ElementsAre(3, -4, -4, INT64_MIN, 0));
  EXPECT_THAT(binary(VectorOp::Mod, I64, a, b), ElementsAre(1, 1, -1, 0, 0));
  EXPECT_THAT(binary(VectorOp::Less, U64, a, b), ElementsAre(0, 0, 1, 1, 0));
  EXPECT_THAT(binary<int8_t>(VectorOp::ShiftRight, I8, {-128, -128}, {1, 9}),
              ElementsAre(-64, -64));
  EXPECT_THAT(binary<uint8_t>(VectorOp::ShiftRight, U8, {128}, {1}), ElementsAre(64));
  EXPECT_THAT(
      map<int32_t>(VectorOp::Add, {I32, I8, I8, I8}, vector<int8_t>{100}, vector<int8_t>{100}),
      ElementsAre(-56));
}

TEST_F(Values, NaNs) {
  vector<float> a = {NAN, 1, 1}, b = {2, NAN, 2};
  EXPECT_THAT(binary(VectorOp::Max, F32, a, b), ElementsAre(IsNan(), IsNan(), 2));
  EXPECT_THAT(binary(VectorOp::MinNumber, F32, a, b), ElementsAre(2, 1, 1));
  EXPECT_THAT(binary(VectorOp::LessEqual, F32, a, b), ElementsAre(0, 0, 1));
  EXPECT_THAT(binary(VectorOp::NotEqual, F32, a, a), ElementsAre(1, 0, 0));
}

TEST_F(Values, AConditionIsTestedInItsOwnType) {
  vector<int8_t> a = {1, 1}, b = {2, 2};
  EXPECT_THAT(map<int8_t>(VectorOp::Select, {I8, I8, I8, I8, I32}, a, b, vector{256, 0}),
              ElementsAre(1, 2));
  EXPECT_THAT(map<int8_t>(VectorOp::Select, {I8, I8, I8, I8, F32}, a, b, vector{0.25F, -0.0F}),
              ElementsAre(1, 2));
}

TEST_F(Values, BroadcastsAndSplats) {
  Map map = {VectorOp::MultiplyAdd,
             F32,
             2,
             3,
             {F32, 3 * slot, 3, 1},
             {View{F32, 0, 1, 0}, View{F32, 0, 0, 1}, Splat{I8, -1}}};
  EXPECT_THAT(compute<float>(Engine::Vector, {map}, 6, vector<float>{2, 3, 5}),
              ElementsAre(3, 5, 9, 5, 8, 14));
}

TEST_F(Values, Reductions) {
  auto reduce = [&](VectorOp op, bool alongRows, int32_t columns) {
    return compute<int32_t>(
        Engine::Vector,
        {Reduce{op, I32, alongRows, 3, columns, {I32, 3 * slot, 1, 1}, {I32, 0, 5, 1}}},
        alongRows ? 3 : columns, counting(15, 1));
  };
  EXPECT_THAT(reduce(VectorOp::Add, true, 5), ElementsAre(15, 40, 65));
  EXPECT_THAT(reduce(VectorOp::Mul, false, 2), ElementsAre(66, 168));
  EXPECT_THAT(reduce(VectorOp::Min, true, 0), testing::Each(INT32_MAX));
}

TEST_F(Values, LoopsAndIota) {
  // Row i of 3 gets 10 * i + j, for the j below i. A loop of no turns skips the one inside it.
  Program body = {Iota{1, 9, {I16, 3 * slot, 0, 1}, -1},
                  Loop{r(5), 3},
                  Loop{r(6), r(5)},
                  Loop{r(7), 1},
                  Scalar{ScalarOp::Mul, r(8), r(5), 6},
                  Scalar{ScalarOp::Add, r(8), r(8), 3 * slot},
                  Scalar{ScalarOp::Mul, r(9), r(5), 10},
                  Iota{1, r(5), {I16, r(8), 0, 1}, r(9), 0, 1},
                  End(),
                  End(),
                  End()};
  EXPECT_THAT(compute<int16_t>(Engine::Vector, body, 9),
              ElementsAre(-1, -1, -1, 10, -1, -1, 20, 21, -1));
}

TEST_F(Values, UnwrittenMemoryIsNaN) {
  EXPECT_THAT(compute<float>(Engine::Vector, {}, 1), ElementsAre(IsNan()));
}

TEST_F(Values, AFailedCheckIsReported) {
  for (int32_t number : {0, 256}) {
    compute<int32_t>(Engine::Vector, {Check{7, 1, 2, {I32, 0, 0, 1}}}, 0, vector{0, number});
    EXPECT_EQ(fault, number == 0 ? 0 : 7);
  }
}

/// Against the definition in Instructions.h, point by point.
TEST_F(Values, RandomTransfers) {
  auto draw = [&](int32_t least, int32_t most) {
    return least + int32_t(random() % (most - least + 1));
  };
  for (int trial = 0; trial < 300; ++trial) {
    std::array counts = {draw(1, 3), draw(1, 4), draw(1, 5)};
    std::array near = {counts[1] * counts[2], counts[2], 1};
    Transfer transfer = {
        .elementBytes = 2, .buffer = 1, .offset = 500, .address = 3 * slot, .padding = -9};
    for (size_t axis = 0; axis < 3; ++axis)
      transfer.dimensions.push_back(
          {counts[axis], draw(0, 1) ? near[axis] : draw(-7, 7), near[axis], draw(0, 2) / 2});
    for (int32_t guard = draw(0, 2); guard > 0; --guard)
      transfer.guards.push_back({draw(-3, 6), {draw(-2, 2), draw(-2, 2), draw(-2, 2)}});
    vector<int64_t> indices(12);
    if (trial % 2) {
      transfer.indices = slot;
      std::ranges::generate(indices, [&] { return draw(-2, 20); });
    }

    vector<int16_t> expected;
    for (int32_t flat = 0; flat < counts[0] * near[0]; ++flat) {
      auto along = [&](auto step) {
        return flat / near[0] * step(0).value + flat % near[0] / near[1] * step(1).value +
               flat % near[1] * step(2).value;
      };
      int64_t index =
          indices[along([&](int axis) { return transfer.dimensions[axis].indexStride; })];
      bool holds =
          index >= 0 && std::ranges::all_of(transfer.guards, [&](const Guard &guard) {
            return guard.start.value + along([&](int axis) { return guard.steps[axis]; }) >= 0;
          });
      expected.push_back(
          holds ? 500 + index + along([&](int axis) { return transfer.dimensions[axis].farStride; })
                : -9);
    }
    ASSERT_EQ(compute<int16_t>(Engine::Load, {transfer}, expected.size(), counting<int16_t>(1000),
                               indices),
              expected)
        << disassemble(transfer);
  }
}

TEST_F(Values, AMulticastReachesEachTile) {
  machine.tiles.columns = 3;
  vector<float> source = {1, 2}, result(6);
  Transfer multicast = load(0, 0, 2), own = store(1, 0, 2);
  multicast.group = 0b111;
  own.offset = r(5);
  run(Program{multicast, Scalar{ScalarOp::Mul, r(5), tileRegister, 2}} +
          order(Engine::Load, Engine::Store) + Program{own},
      {bufferOf(source), bufferOf(result)});
  EXPECT_THAT(result, ElementsAre(1, 2, 1, 2, 1, 2));
}

} // namespace
} // namespace corbel::npu
