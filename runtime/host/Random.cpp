// Keys for the random operators, whose kernels make their numbers from a key.

#include "runtime/host/Families.h"

#include <random>

namespace corbel::runtime::host {
namespace {

class KeyDrawer : public Function {
public:
  explicit KeyDrawer(uint64_t seed) : keys(seed) {}

  void run(Call &call) override { call.write<uint64_t>(0, {})[0] = keys(); }

private:
  /// The standard fixes its sequence, so a seed gives the same keys everywhere.
  std::mt19937_64 keys;
};

} // namespace

std::unique_ptr<Function> createKeyDrawer(const artifact::HostT &step) {
  expect(step.integers.size() <= 1);
  if (!step.integers.empty())
    return std::make_unique<KeyDrawer>(step.integers[0]);
  std::random_device entropy;
  return std::make_unique<KeyDrawer>(std::uniform_int_distribution<uint64_t>()(entropy));
}

} // namespace corbel::runtime::host
