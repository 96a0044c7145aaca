// Counts the n-grams of a vocabulary in rows of integers or strings.

#include "runtime/host/Families.h"

#include <unordered_map>
#include <utility>

namespace corbel::runtime::host {
namespace {

class NGramCounter final : public Function {
public:
  explicit NGramCounter(const artifact::HostT &step) {
    std::span<const int64_t> rest = step.integers;
    auto take = [&] {
      expect(!rest.empty());
      return std::exchange(rest, rest.subspan(1)).front();
    };
    maxSkip = take();
    columnCount = take();
    while (!rest.empty()) {
      int64_t column = take();
      expect(column >= 0 && column < columnCount);
      size_t node = root;
      for (int64_t length = take(); length > 0; --length) {
        node = children.try_emplace({node, take()}, columns.size()).first->second;
        if (node == columns.size())
          columns.push_back(none);
      }
      columns[node] = column;
    }
    for (size_t index = 0; index < step.texts.size(); ++index)
      words.emplace(step.texts[index], index);
  }

  void run(Call &call) override {
    const Tensor &x = call.input(0);
    expect(x.dims.size() == 2);
    std::span<const int64_t> tokens =
        x.type == CORBEL_STRING ? lookUp(call) : call.read<int64_t>(0);
    std::span counts = call.write<float>(0, std::array{x.dims[0], columnCount});
    for (int64_t row = 0, length = x.dims[1]; row * length < std::ssize(tokens); ++row)
      count(tokens.subspan(row * length, length), counts.subspan(row * columnCount));
  }

private:
  static constexpr size_t root = 0;
  static constexpr int64_t none = -1;

  struct Edge {
    size_t parent;
    int64_t token;
    bool operator==(const Edge &) const = default;
  };
  struct EdgeHash {
    size_t operator()(const Edge &edge) const {
      return artifact::checksum(std::as_bytes(std::span(&edge, 1)));
    }
  };

  std::span<const int64_t> lookUp(const Call &call) {
    wordNumbers.clear();
    for (StringHandle handle : call.read<StringHandle>(0)) {
      auto found = words.find(call.strings[handle]);
      wordNumbers.push_back(found == words.end() ? none : found->second);
    }
    return wordNumbers;
  }

  /// Goes down the trie by one token, and counts the n-gram that ends there.
  std::optional<size_t> advance(size_t node, int64_t token, std::span<float> counts) const {
    auto found = children.find({node, token});
    if (found == children.end())
      return std::nullopt;
    if (int64_t column = columns[found->second]; column != none)
      ++counts[column];
    return found->second;
  }

  void count(std::span<const int64_t> tokens, std::span<float> counts) const {
    int64_t length = std::ssize(tokens);
    for (int64_t start = 0; start < length; ++start) {
      std::optional<size_t> first = advance(root, tokens[start], counts);
      for (int64_t stride = 1; first && stride - 1 <= maxSkip && start + stride < length;
           ++stride) {
        std::optional<size_t> node = first;
        for (int64_t next = start + stride; node && next < length; next += stride)
          node = advance(*node, tokens[next], counts);
      }
    }
  }

  int64_t maxSkip, columnCount;
  /// A trie of the n-grams, and for each of its nodes the column that counts it.
  std::unordered_map<Edge, size_t, EdgeHash> children;
  std::vector<int64_t> columns = {none};
  std::unordered_map<std::string_view, int64_t> words;
  std::vector<int64_t> wordNumbers;
};

} // namespace

std::unique_ptr<Function> createNGramCounter(const artifact::HostT &step) {
  return std::make_unique<NGramCounter>(step);
}

} // namespace corbel::runtime::host
