// Plans with ifs, loops and sizes from data, and ports that are not tensors of numbers, on each
// driver.

#include "test/runtime/PlanTest.h"

namespace corbel::test {
namespace {

using artifact::Role;
using Dims = std::vector<int64_t>;

TEST_P(Plans, AppendInALoop) {
  b.addCountingLoop();
  Session session = start(CORBEL_SESSION_PROFILE);
  for (int64_t trips : {3, 0, 1, 1100, 2}) {
    run(session, trips);
    std::vector<float> expected(trips);
    for (int64_t trip = 0; trip < trips; ++trip)
      expected[trip] = static_cast<float>(2 * trip + 2);
    EXPECT_EQ(floatsOf(session.output(0)), expected);
    EXPECT_EQ(session.output(0).dims[0], trips);
    EXPECT_EQ(session.profile(4).calls, trips);
    EXPECT_EQ(session.profile(4).work_items, trips);
  }
  EXPECT_STREQ(session.profile(0).kind, "read");
  EXPECT_THAT([&] { run(session, -1); }, fails(CORBEL_ERROR_FAULT, "a bad count (it is -1)"));
  run(session, 1);
  EXPECT_THAT(floatsOf(session.output(0)), ElementsAre(2));
}

TEST_P(Plans, TellASizeFromDataOnlyAfterTheRun) {
  b.addCountingLoop();
  Session session = start();
  run(session, 2);
  session.prepare();
  EXPECT_EQ(std::pair(session.output(0).dims[0], session.output(0).bytes), std::pair(-1L, 0UL));

  std::vector<float> buffer(3);
  session.setOutputBuffer(0, std::as_writable_bytes(std::span(buffer)));
  run(session, 2);
  EXPECT_THAT(buffer, ElementsAre(2, 4, 0));
  EXPECT_THAT([&] { run(session, 4); }, fails(CORBEL_ERROR_TENSOR, "but its buffer has 12"));
}

TEST_P(Plans, TakeOneBranchAndEvaluateOnlyItsSizes) {
  uint32_t n = b.symbol("n"), length = b.symbol("length");
  uint32_t bytes = b.apply(ShapeOp::Mul, length, four);
  uint32_t result = b.temporary(bytes);
  auto branch = [&](const std::vector<float> &values, uint32_t size) {
    uint32_t made = b.temporary(b.apply(ShapeOp::Mul, size, four));
    b.launch("increment", {b.weight(values), made}, {size}, one);
    b.add(artifact::MoveT{
        .symbols = {1}, .values = {size}, .sources = {made}, .destinations = {result}});
  };
  b.add(artifact::ReadT{
      .buffer = b.input("n", ElementType::Int64, {}), .symbols = {0}, .least = -9, .greatest = 9});
  auto &toElse = b.add(artifact::JumpT{.condition = b.apply(ShapeOp::Mul, n, b.constant(-1))});
  b.add(artifact::RequirementT{.value = b.apply(ShapeOp::Add, n, b.constant(-2)),
                               .message = "small"});
  branch({1, 2, 3}, b.apply(ShapeOp::FloorDiv, b.constant(6), n));
  auto &toEnd = b.add(artifact::JumpT{.condition = zero});
  toElse.target = b.plan.steps.size();
  branch({7}, b.apply(ShapeOp::Add, n, one));
  toEnd.target = b.plan.steps.size();
  b.copy(result, b.output("y", ElementType::Float32, {length}), bytes);

  Session session = start();
  for (const auto &[value, expected] :
       {std::pair(2, std::vector<float>{2, 3, 4}), {0, {8}}, {3, {2, 3}}, {-1, {}}}) {
    run(session, value);
    EXPECT_EQ(floatsOf(session.output(0)), expected);
  }
  EXPECT_THAT([&] { run(session, 1); }, fails(CORBEL_ERROR_FAULT, "small (n = 1)"));
  EXPECT_THAT([&] { run(session, -2); }, fails(CORBEL_ERROR_FAULT, "is negative (n = -2)"));
}

TEST_P(Plans, KeepWhatALoopReadsUntilItEnds) {
  uint32_t i = b.symbol("i");
  uint32_t outer = b.temporary(four), inner = b.temporary(four);
  uint32_t y = b.output("y", ElementType::Float32, {b.constant(3)});
  b.copy(b.weight({5}), outer, four);
  b.add(artifact::MoveT{.symbols = {0}, .values = {zero}});
  uint32_t top = b.plan.steps.size();
  auto &exit = b.add(artifact::JumpT{.condition = b.apply(ShapeOp::Add, i, b.constant(-3))});
  b.copy(outer, y, four).offset = b.apply(ShapeOp::Mul, i, four);
  b.add(artifact::MoveT{.symbols = {0}, .values = {b.apply(ShapeOp::Add, i, one)}});
  // This would get the memory of `outer`, if that were dead.
  b.copy(b.weight({-1}), inner, four);
  b.add(artifact::MoveT{.sources = {inner}, .destinations = {b.temporary(four)}});
  b.add(artifact::JumpT{.condition = zero, .target = top});
  exit.target = b.plan.steps.size();
  Session session = start();
  session.run();
  EXPECT_THAT(floatsOf(session.output(0)), ElementsAre(5, 5, 5));
}

TEST_P(Plans, MoveAllAtOnce) {
  uint32_t p = b.symbol("p"), q = b.symbol("q");
  uint32_t first = b.temporary(four), second = b.temporary(four);
  b.copy(b.weight({1}), first, four);
  b.copy(b.weight({2}), second, four);
  b.add(artifact::MoveT{.symbols = {0, 1}, .values = {zero, four}});
  b.add(artifact::MoveT{.symbols = {0, 1},
                        .values = {q, p},
                        .sources = {first, second},
                        .destinations = {second, first}});
  uint32_t y = b.output("y", ElementType::Float32, {b.constant(2)});
  b.copy(first, y, four).offset = q;
  b.copy(second, y, four).offset = p;
  Session session = start();
  session.run();
  EXPECT_THAT(floatsOf(session.output(0)), ElementsAre(2, 1));
}

TEST_P(Plans, ReportAFaultBeforeWhatFollowsFromIt) {
  uint32_t values = b.temporary(b.constant(8));
  b.launch("gather", {b.weight({1}), b.input("i", ElementType::Int64, {}), values}, {one}, one)
      .faults = {"negative", "too large"};
  b.symbol("n");
  b.add(artifact::ReadT{.buffer = values, .symbols = {0}, .least = 1, .message = "never right"});
  Session session = start();
  EXPECT_THAT([&] { run(session, 1); }, fails(CORBEL_ERROR_FAULT, "too large"));
  EXPECT_THAT([&] { run(session, 0); }, fails(CORBEL_ERROR_FAULT, "never right"));
}

TEST_P(Plans, PassOptionalSequences) {
  passThrough(ElementType::Bool, Role::Presence, {}, 1);
  passThrough(ElementType::Float32, Role::Elements, {b.symbol("total")}, 4);
  passThrough(ElementType::Int64, Role::Layout, {b.symbol("count"), b.constant(10)}, 8);
  Session session = start();
  Model model(b.path, {.device = GetParam().device});
  EXPECT_EQ(std::pair(model.inputCount(), model.outputCount()), std::pair(1UL, 1UL));
  EXPECT_EQ(model.input(0).flags, CORBEL_VALUE_OPTIONAL | CORBEL_VALUE_SEQUENCE);

  session.run();
  EXPECT_FALSE(session.outputInfo(0).has_value);
  session.setInputSequence(0, {});
  session.run();
  EXPECT_TRUE(session.outputInfo(0).has_value);
  EXPECT_EQ(session.outputInfo(0).tensor_count, 0U);

  std::vector<std::pair<Dims, std::vector<float>>> given = {
      {{2, 1}, {1, 2}}, {{0, 3}, {}}, {{}, {3}}};
  std::vector<corbel_tensor> tensors;
  tensors.reserve(given.size());
  for (const auto &[dims, values] : given)
    tensors.push_back({sizeof(corbel_tensor), CORBEL_FLOAT32, dims.size(), dims.data(),
                       values.data(), bytesOf(values).size()});
  session.setInputSequence(0, tensors);
  session.run();
  ASSERT_EQ(session.outputInfo(0).tensor_count, 3U);
  for (size_t position = 0; position < 3; ++position) {
    corbel_tensor tensor = session.outputElement(0, position);
    EXPECT_EQ(std::pair(Dims(tensor.dims, tensor.dims + tensor.rank), floatsOf(tensor)),
              given[position]);
  }
  EXPECT_THAT([&] { session.outputElement(0, 3); }, fails(CORBEL_ERROR_ARGUMENT, "no tensor 3"));
  EXPECT_THAT([&] { session.output(0); }, fails(CORBEL_ERROR_TENSOR, "is a sequence"));
  EXPECT_THAT(
      [&] { session.setInput(0, tensors[0]); },
      fails(CORBEL_ERROR_TENSOR, "expected optional sequence of float32, got float32 [2, 1]"));
  tensors[2].type = CORBEL_INT32;
  EXPECT_THAT([&] { session.setInputSequence(0, tensors); },
              fails(CORBEL_ERROR_TENSOR, "tensor 2 is int32 []"));
  EXPECT_THAT([&] { session.run(); }, fails(CORBEL_ERROR_TENSOR, "missing input"));
}

TEST_P(Plans, LetOtherInputsSizeAnOptionalWithNoValue) {
  uint32_t n = b.symbol("n");
  passThrough(ElementType::Bool, Role::Presence, {}, 1);
  passThrough(ElementType::Float32, Role::Whole, {n}, 4);
  b.input("other", ElementType::Float32, {n});
  b.copy(/*source=*/2, b.output("seen", ElementType::Float32, {n}), b.apply(ShapeOp::Mul, n, four));
  Session session = start();
  std::vector<float> values = {1, 2};
  session.setInput(0, CORBEL_FLOAT32, Dims{2}, bytesOf(values));
  session.setInput(1, CORBEL_FLOAT32, Dims{2}, bytesOf(values));
  session.run();
  EXPECT_EQ(floatsOf(session.output(0)), values);
  session.setInputNone(0);
  session.run();
  EXPECT_THAT([&] { session.output(0); }, fails(CORBEL_ERROR_TENSOR, "with no value"));
  EXPECT_THAT(floatsOf(session.output(1)), ElementsAre(0, 0));
  EXPECT_THAT([&] { session.setInputNone(1); }, fails(CORBEL_ERROR_TENSOR, "expected float32 [n]"));
}

TEST_P(Plans, PassStrings) {
  b.entry.strings = {"", "constant"};
  passThrough(ElementType::String, Role::Whole, {b.symbol("n")}, 4);
  Session session = start();
  for (size_t count : {3, 500, 0, 40}) {
    std::vector<std::string> texts = {"constant", "", {"a\0b", 3}};
    while (texts.size() < count)
      texts.push_back(std::to_string(texts.size() * count % 97));
    texts.resize(count);
    std::vector<corbel_string> strings;
    strings.reserve(count);
    for (const std::string &text : texts)
      strings.push_back({text.data(), text.size()});
    session.setInput(0, CORBEL_STRING, Dims{std::ssize(texts)}, bytesOf(strings));
    for (int round = 0; round < 2; ++round) {
      session.run();
      corbel_tensor y = session.output(0);
      std::vector<std::string> got;
      for (corbel_string string : std::span(static_cast<const corbel_string *>(y.data), count))
        got.emplace_back(string.data, string.length);
      EXPECT_EQ(got, texts);
      session.setInput(0, y);
    }
  }
}

} // namespace
} // namespace corbel::test
