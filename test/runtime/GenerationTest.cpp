// The parts of the generator that need no model: the pool of pages and the sampler.

#include "runtime/generate/PagePool.h"
#include "runtime/generate/Sampler.h"

#include <cmath>
#include <gmock/gmock.h>
#include <random>
#include <set>

namespace corbel::runtime {
namespace {

using Tokens = std::vector<int32_t>;
using testing::DoubleNear;
using testing::Pointwise;

PageChain fill(PagePool &pool, size_t count, const Tokens &tokens) {
  PageChain chain = pool.acquire(count, tokens).value_or(PageChain());
  EXPECT_EQ(chain.pages.size(), count);
  return chain;
}

TEST(PagePool, SharesOnlyWholePagesOfTheSamePrefix) {
  PagePool pool(8, 2);
  PageChain first = fill(pool, 3, {});
  pool.publish(first, Tokens{1, 2, 3, 4, 5});
  EXPECT_EQ(fill(pool, 3, {1, 2, 3, 4, 5, 6}).published, 2);
  EXPECT_EQ(fill(pool, 2, {1, 2, 3, 9}).published, 1);
  EXPECT_EQ(fill(pool, 2, {3, 4, 3, 4}).published, 0);
  EXPECT_EQ(pool.available(), 1);
  EXPECT_FALSE(pool.acquire(2, {}));
}

TEST(PagePool, ForgetsTheEndOfAPrefixFirst) {
  PagePool pool(3, 1);
  PageChain chain = fill(pool, 2, {});
  pool.publish(chain, Tokens{7, 8});
  pool.release(chain);
  pool.release(fill(pool, 2, {}));
  EXPECT_EQ(fill(pool, 3, {7, 8}).published, 1);
}

TEST(PagePool, APageThatIsFoundHoldsItsPrefix) {
  constexpr size_t size = 12;
  PagePool pool(size, 1);
  std::vector<Tokens> contents(size);
  std::vector<PageChain> held;
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): to repeat
  size_t found = 0;
  for (int round = 0; round < 2000; ++round) {
    Tokens tokens(1 + random() % 5);
    std::ranges::generate(tokens, [&] { return int32_t(random() % 2); });
    std::optional<PageChain> chain = pool.acquire(tokens.size(), tokens);
    for (size_t i = 0; chain && i < tokens.size(); ++i) {
      Tokens prefix(tokens.begin(), tokens.begin() + ptrdiff_t(i) + 1);
      ASSERT_TRUE(i >= chain->published || contents[chain->pages[i]] == prefix);
      contents[chain->pages[i]] = prefix;
    }
    if (chain) {
      found += chain->published;
      pool.publish(held.emplace_back(*chain), tokens);
    }
    std::ranges::shuffle(held, random);
    for (; held.size() > random() % 4; held.pop_back())
      pool.release(held.back());
    std::set<int32_t> used;
    for (const PageChain &each : held)
      used.insert(each.pages.begin(), each.pages.end());
    ASSERT_EQ(pool.available(), size - used.size());
  }
  EXPECT_GT(found, 1000);
}

/// How often each token is drawn, over many seeds.
std::vector<double> frequencies(const std::vector<double> &probabilities, Sampling sampling) {
  constexpr int draws = 20000;
  Sampler sampler(probabilities.size());
  std::vector<float> logits(probabilities.size());
  std::ranges::transform(probabilities, logits.begin(),
                         [](double p) { return float(std::log(p)); });
  std::vector<double> shares(logits.size());
  for (sampling.seed = 0; sampling.seed < draws; ++sampling.seed)
    shares.at(sampler.choose(logits, sampling, {}).value_or(-1)) += 1.0 / draws;
  return shares;
}

TEST(Sampler, DrawsInProportion) {
  auto expect = [](Sampling sampling, const std::vector<double> &shares) {
    EXPECT_THAT(frequencies({0.1, 0.4, 0, 0.3, 0.2}, sampling),
                Pointwise(DoubleNear(0.012), shares));
  };
  expect({}, {0, 1, 0, 0, 0});
  expect({.temperature = 1}, {0.1, 0.4, 0, 0.3, 0.2});
  expect({.temperature = 0.5}, {1 / 30.0, 16 / 30.0, 0, 9 / 30.0, 4 / 30.0});
  expect({.temperature = 1, .topK = 2}, {0, 4 / 7.0, 0, 3 / 7.0, 0});
  expect({.temperature = 1, .topP = 0.75}, {0, 4 / 9.0, 0, 3 / 9.0, 2 / 9.0});
  expect({.temperature = 1, .topK = 3, .topP = 0.75}, {0, 4 / 7.0, 0, 3 / 7.0, 0});
  expect({.temperature = 1e-300, .topP = 1e-300}, {0, 1, 0, 0, 0});
}

TEST(Sampler, ALargeNucleusEndsWhereItShould) {
  std::vector<double> shares =
      frequencies(std::vector(200, 1.0), {.temperature = 1, .topP = 0.4975});
  EXPECT_GT(shares[99], 0);
  EXPECT_EQ(*std::max_element(shares.begin() + 100, shares.end()), 0);
}

TEST(Sampler, PenalisesWhatHasBeenGenerated) {
  Sampler sampler(3);
  std::vector<float> logits = {5, 4, 1};
  EXPECT_EQ(sampler.choose(logits, {.presencePenalty = 1, .frequencyPenalty = 2}, Tokens{0, 1, 0}),
            1);
  EXPECT_THAT(logits, testing::ElementsAre(0, 1, 1));
}

TEST(Sampler, RefusesLogitsThatAreNotFinite) {
  Sampler sampler(40);
  for (size_t position : {0, 17, 39}) {
    std::vector<float> logits(40);
    logits[position] = NAN;
    EXPECT_FALSE(sampler.choose(logits, {}, {}));
  }
}

} // namespace
} // namespace corbel::runtime
