// Picks the best-scoring boxes that do not overlap a better one, in O(n log n + n × kept).

#include "runtime/host/Families.h"

#include <algorithm>

namespace corbel::runtime::host {
namespace {

struct Box {
  /// On each of the two axes.
  std::array<float, 2> low, high;

  static Box fromCorners(const float *values) {
    return {{std::min(values[0], values[2]), std::min(values[1], values[3])},
            {std::max(values[0], values[2]), std::max(values[1], values[3])}};
  }
  static Box fromCentre(const float *values) {
    return {{values[0] - values[2] / 2, values[1] - values[3] / 2},
            {values[0] + values[2] / 2, values[1] + values[3] / 2}};
  }
  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
};

/// Boxes laid out so that one can be tested against a vector of them.
class BoxSet {
public:
  size_t size() const { return count; }

  void clear() {
    groups.clear();
    count = 0;
  }

  void add(const Box &box) {
    size_t lane = count++ % lanes;
    Group &group = lane == 0 ? groups.emplace_back() : groups.back();
    for (int axis : {0, 1}) {
      group.low[axis][lane] = box.low[axis];
      group.high[axis][lane] = box.high[axis];
    }
    group.area[lane] = box.area();
  }

  /// Whether its intersection over union with any is above `threshold`.
  bool overlaps(const Box &box, float threshold) const {
    return std::ranges::any_of(groups, [&](const Group &group) {
      auto shared = [&](int axis) {
        Vector low = group.low[axis] > box.low[axis] ? group.low[axis] : box.low[axis];
        Vector high = group.high[axis] < box.high[axis] ? group.high[axis] : box.high[axis];
        return high - low;
      };
      Vector height = shared(0), width = shared(1), intersection = height * width;
      auto hits = (height > 0) & (width > 0) &
                  (intersection / (box.area() + group.area - intersection) > threshold);
      return (hits[0] | hits[1] | hits[2] | hits[3]) != 0;
    });
  }

private:
  /// What every 64-bit processor has.
  static constexpr size_t lanes = 4;
  using Vector [[gnu::vector_size(lanes * sizeof(float))]] = float;

  /// A lane that is not used is an empty box, which overlaps nothing.
  struct Group {
    std::array<Vector, 2> low{}, high{};
    Vector area{};
  };

  std::vector<Group> groups;
  size_t count = 0;
};

class NonMaxSuppression final : public Function {
public:
  explicit NonMaxSuppression(const artifact::HostT &step) {
    expect(step.integers.size() == 1);
    makeBox = step.integers.front() ? Box::fromCentre : Box::fromCorners;
  }

  void run(Call &call) override {
    std::span boxes = call.read<float>(0), scores = call.read<float>(1);
    const std::vector<int64_t> &dims = call.input(1).dims;
    expect(dims.size() == 3 &&
           std::ranges::equal(call.input(0).dims, std::array<int64_t, 3>{dims[0], dims[2], 4}));
    int64_t classes = dims[1], count = dims[2], limit = call.scalar<int64_t>(2);
    if (count > UINT32_MAX)
      throw call.fault(concat("there are too many boxes: ", count));
    auto threshold = call.scalar<float>(3);
    std::optional<float> leastScore;
    if (call.inputs.size() > 4)
      leastScore = call.scalar<float>(4);

    selected.clear();
    for (int64_t row = 0; limit > 0 && row * count < std::ssize(scores); ++row) {
      int64_t batch = row / classes;
      rank(scores.subspan(row * count, count), leastScore);
      kept.clear();
      while (!candidates.empty() && kept.size() < static_cast<size_t>(limit)) {
        std::ranges::pop_heap(candidates);
        uint32_t index = ~static_cast<uint32_t>(candidates.back());
        candidates.pop_back();
        if (Box box = makeBox(&boxes[(batch * count + index) * 4]);
            !kept.overlaps(box, threshold)) {
          kept.add(box);
          selected.insert(selected.end(), {batch, row % classes, index});
        }
      }
    }
    std::array<int64_t, 2> shape = {std::ssize(selected) / 3, 3};
    std::ranges::copy(selected, call.write<int64_t>(0, shape).begin());
  }

private:
  /// A heap rather than a sorted list, as most candidates are often never reached.
  void rank(std::span<const float> scores, std::optional<float> leastScore) {
    candidates.clear();
    for (uint32_t index = 0; index < scores.size(); ++index) {
      if (leastScore && !(scores[index] > *leastScore))
        continue;
      auto bits = std::bit_cast<uint32_t>(scores[index] + 0.0F); // Makes -0 equal to 0.
      uint64_t order = bits >> 31 ? ~bits : bits | 1U << 31;
      candidates.push_back(order << 32 | ~index);
    }
    std::ranges::make_heap(candidates);
  }

  Box (*makeBox)(const float *values);
  /// Integers that are ordered by score, and then by the lower index.
  std::vector<uint64_t> candidates;
  BoxSet kept;
  std::vector<int64_t> selected;
};

} // namespace

std::unique_ptr<Function> createNonMaxSuppression(const artifact::HostT &step) {
  return std::make_unique<NonMaxSuppression>(step);
}

} // namespace corbel::runtime::host
