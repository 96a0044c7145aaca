// Orders the rows of a matrix as a dictionary orders words. A comparison has no bound on its
// length, so this has no form as a kernel.

#include "runtime/host/Families.h"

#include <algorithm>
#include <numeric>

namespace corbel::runtime::host {
namespace {

class RowRanker final : public Function {
public:
  void run(Call &call) override {
    expect(call.input(0).dims.size() == 2 && call.input(0).dims[0] <= INT32_MAX);
    if (call.input(0).type == CORBEL_STRING)
      rank<StringHandle>(call, [&](StringHandle handle) { return call.strings[handle]; });
    else
      rank<int64_t>(call, std::identity());
  }

private:
  /// Gives each row the number of different rows that come before it.
  template <typename T> void rank(Call &call, auto valueOf) {
    std::span<const int64_t> dims = call.input(0).dims;
    std::span elements = call.read<T>(0);
    auto row = [&](int32_t number) { return elements.subspan(number * dims[1], dims[1]); };
    auto precedes = [&](int32_t a, int32_t b) {
      return std::ranges::lexicographical_compare(row(a), row(b), {}, valueOf, valueOf);
    };
    std::span ranks = call.write<int32_t>(0, dims.first(1));
    order.resize(ranks.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, precedes);
    for (size_t place = 1; place < order.size(); ++place)
      ranks[order[place]] = ranks[order[place - 1]] + precedes(order[place - 1], order[place]);
  }

  std::vector<int32_t> order;
};

} // namespace

std::unique_ptr<Function> createRowRanker(const artifact::HostT &) {
  return std::make_unique<RowRanker>();
}

} // namespace corbel::runtime::host
