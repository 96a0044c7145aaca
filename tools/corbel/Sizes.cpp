// Chooses sizes for the symbolic dimensions of a model's inputs.

#include "tools/corbel/Sizes.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

namespace corbel::cli {

using runtime::Port;
using runtime::Signature;

Words::Words(std::string_view name) {
  unsigned char previous = 0;
  for (unsigned char c : name) {
    bool continues = std::isdigit(c)   ? std::isdigit(previous)
                     : std::islower(c) ? std::isalpha(previous)
                                       : std::isupper(previous);
    if (std::isalnum(c) && !continues)
      words.emplace_back();
    if (std::isalnum(c))
      words.back() += static_cast<char>(std::tolower(c));
    previous = c;
  }
}

bool Words::has(std::initializer_list<std::string_view> patterns) const {
  return std::ranges::find_first_of(words, patterns, [](auto &word, std::string_view pattern) {
           return pattern.ends_with('*') ? word.starts_with(pattern.substr(0, pattern.size() - 1))
                                         : word == pattern;
         }) != words.end();
}

namespace {

/// What a dimension counts. A Total is the Past and the Length together, as a mask has them.
enum class Role : uint8_t { Batch, Past, Total, Length, Channels, Image, Latent, Samples };

int64_t usualSize(Role role) {
  switch (role) {
  case Role::Batch:
    return 1;
  case Role::Past:
    return 0;
  case Role::Total:
  case Role::Length:
    return 128;
  case Role::Channels:
    return 3;
  case Role::Image:
    return 224;
  case Role::Latent: // Or a side of a volume.
    return 32;
  case Role::Samples:
    return 16000;
  }
  return 1;
}

/// By the dimension's name, or else by its first use.
Role roleOf(const std::string &name, const Port &port, size_t axis) {
  Words input(port.tensor.name);
  // The compiler names a dimension that has no label after its input.
  Words label(name.starts_with(port.tensor.name + "_dim") ? "" : name);
  size_t rank = port.dims.size();
  bool isSum = name.find('+') != std::string::npos;
  // Features have an axis of bins, which a waveform lacks.
  bool isAudio =
      axis + 1 == rank && (rank <= 2 || (rank == 3 && port.dims[1] <= 2)) &&
      (label.has({"samples", "audio"}) || input.has({"audio", "wav*", "speech", "pcm"}) ||
       port.tensor.name == "input_values");
  if (port.isSequence() || label.has({"batch*"}))
    return Role::Batch;
  if (label.has({"total"}) || (isSum && label.has({"past", "cache*"})))
    return Role::Total;
  if (label.has({"past", "cache*"}))
    return Role::Past;
  if (label.has({"seq*", "len*", "time", "frames", "tokens"}) && !isAudio)
    return Role::Length;
  if (axis == 0 && rank > 1 && !label.has({"height", "width"}))
    return Role::Batch;
  if (input.has({"past", "cache*"}))
    return input.has({"encoder", "cross"}) ? Role::Length : Role::Past;
  if (isAudio)
    return Role::Samples;

  bool isChannelsLast = rank >= 4 && port.dims.back() > 0 && port.dims.back() <= 4;
  if (label.has({"chan*"}) || (rank >= 4 && axis == 1 && !isChannelsLast))
    return Role::Channels;
  if (rank > 4 || (rank == 4 && input.has({"latent*", "sample"})))
    return Role::Latent;
  return rank == 4 || label.has({"height", "width"}) ? Role::Image : Role::Length;
}

/// Starts from the usual sizes, and changes one at a time, or all of one role together, for as long
/// as that leaves fewer requirements unmet.
class Search {
public:
  Search(const Signature &signature, const Dims &fixed, int64_t divisor)
      : entry(signature.entry), shapes(entry) {
    for (const Signature::SymbolUse &use : signature.symbolUses)
      if (symbols.empty() || symbols.back().index != use.symbol) {
        Role role = roleOf(entry.symbols[use.symbol], signature.inputs[use.port], use.axis);
        int64_t size = usualSize(role);
        symbols.push_back({use.symbol, role, size == 0 ? 0 : std::max<int64_t>(size / divisor, 1)});
      }
    for (const auto &[name, size] : fixed) {
      Symbol &symbol = named(name);
      symbol.size = size;
      symbol.isFixed = true;
    }
    length = first(Role::Length);
    past = first(Role::Past);
    for (Symbol &symbol : symbols)
      symbol.isSum = symbol.role == Role::Total && length && !symbol.isFixed;
  }

  Sizes run() {
    bind();
    for (bool improved = true; improved;) {
      improved = false;
      for (const auto &requirement : entry.requirements)
        improved |= !holds(*requirement) && repair(*requirement);
    }
    return {std::move(shapes), length ? std::optional(length->size) : std::nullopt,
            past ? past->size : 0};
  }

private:
  struct Symbol {
    size_t index;
    Role role;
    int64_t size;
    bool isFixed = false;
    /// Whether it follows the past and the length, and has no size of its own.
    bool isSum = false;
  };
  using Group = std::vector<Symbol *>;

  Symbol &named(const std::string &name) {
    auto nameOf = [&](const Symbol &symbol) { return entry.symbols[symbol.index]; };
    if (auto found = std::ranges::find(symbols, name, nameOf); found != symbols.end())
      return *found;
    auto quoted = [&](const Symbol &symbol) { return runtime::quote(nameOf(symbol)); };
    throw runtime::Error(CORBEL_ERROR_ARGUMENT, "the model has no symbolic dimension named ",
                         runtime::quote(name), "; it has ",
                         symbols.empty() ? "none" : runtime::join(symbols, quoted));
  }

  const Symbol *first(Role role) const {
    auto found = std::ranges::find(symbols, role, &Symbol::role);
    return found == symbols.end() ? nullptr : &*found;
  }

  void bind() {
    int64_t sum = 0;
    if (length && __builtin_add_overflow(length->size, past ? past->size : 0, &sum))
      sum = INT64_MAX;
    for (const Symbol &symbol : symbols)
      shapes.bind(symbol.index, symbol.isSum ? sum : symbol.size);
  }

  bool holds(const artifact::RequirementT &requirement) {
    return shapes.find(requirement.value).value_or(-1) >= 0;
  }

  size_t countUnmet() {
    return std::ranges::count_if(entry.requirements, [&](auto &each) { return !holds(*each); });
  }

  /// The ways to change a value, best first. Going by role keeps an image square, and lengths that
  /// must be equal together. A later input is fitted to an earlier one.
  std::vector<Group> groupsThatChange(uint32_t value) {
    std::set<int64_t> used;
    std::set<uint32_t> seen;
    for (std::vector pending = {value}; !pending.empty();) {
      const artifact::ShapeValue &next = entry.shapeProgram[pending.back()];
      pending.pop_back();
      if (next.op() == artifact::ShapeOp::Symbol)
        used.insert(next.immediate());
      else if (next.op() != artifact::ShapeOp::Constant)
        for (uint32_t operand : {next.lhs(), next.rhs()})
          if (seen.insert(operand).second)
            pending.push_back(operand);
    }
    std::vector<Group> groups;
    std::set<Role> roles;
    for (Symbol &symbol : symbols)
      if (!symbol.isFixed && used.contains(symbol.index)) {
        groups.insert(groups.begin(), {&symbol});
        roles.insert(symbol.isSum ? Role::Length : symbol.role);
      }
    for (Role role : roles) {
      Group all;
      for (Symbol &symbol : symbols)
        if (symbol.role == role && !symbol.isFixed)
          all.push_back(&symbol);
      if (!all.empty())
        groups.insert(groups.begin(), all);
    }
    return groups;
  }

  /// Every size that images and texts have, the nearest first. The rest are those that would meet a
  /// bound which is missed by `shortfall`, and powers of two for audio.
  static std::vector<int64_t> candidatesNear(int64_t size, int64_t shortfall) {
    constexpr int64_t dense = 4096, greatest = 1 << 24;
    std::vector<int64_t> sizes(dense);
    std::iota(sizes.begin(), sizes.end(), 1);
    for (int64_t power = 2 * dense; power <= greatest; power *= 2)
      sizes.push_back(power);
    if (shortfall < greatest && size < greatest)
      sizes.insert(sizes.end(), {size + shortfall, std::max<int64_t>(size - shortfall, 1)});
    std::ranges::stable_sort(sizes, {}, [&](int64_t other) {
      return static_cast<double>(std::max(other, size)) /
             static_cast<double>(std::max<int64_t>(std::min(other, size), 1));
    });
    return sizes;
  }

  /// Makes the change that meets this requirement and leaves the fewest unmet, if that is fewer.
  bool repair(const artifact::RequirementT &requirement) {
    const std::vector<Symbol> start = symbols;
    std::vector<Symbol> best = start;
    const size_t before = countUnmet();
    size_t fewest = before;
    int64_t shortfall = -std::max(shapes.find(requirement.value).value_or(-1), -INT64_MAX);
    for (const Group &group : groupsThatChange(requirement.value)) {
      for (int64_t size : candidatesNear(*shapes.symbol(group.front()->index), shortfall)) {
        if (fewest == 0)
          break;
        for (Symbol *symbol : group)
          *symbol = {symbol->index, symbol->role, size};
        bind();
        if (size_t unmet = holds(requirement) ? countUnmet() : before; unmet < fewest) {
          fewest = unmet;
          best = symbols;
        }
      }
      std::ranges::copy(start, symbols.begin());
      bind();
    }
    std::ranges::copy(best, symbols.begin());
    bind();
    return fewest < before;
  }

  const artifact::EntryPointT &entry;
  runtime::Shapes shapes;
  /// Those that inputs bind.
  std::vector<Symbol> symbols;
  const Symbol *length = nullptr, *past = nullptr;
};

} // namespace

Sizes chooseSizes(const Signature &signature, const Dims &fixed, int64_t divisor) {
  return Search(signature, fixed, divisor).run();
}

} // namespace corbel::cli
