// Einsum, as views, sums and a chain of matrix products from left to right.

#include "compiler/import/Limits.h"
#include "compiler/import/Registry.h"

#include "llvm/ADT/StringExtras.h"

namespace corbel::importer {
namespace {

/// A letter, or for a dimension of the ellipsis, a negative number that counts from its end.
using Labels = Integers;

/// A tensor with a different label on each dimension.
struct Factor {
  Tensor tensor;
  Labels labels;

  bool has(int64_t label) const { return llvm::is_contained(labels, label); }
  int64_t axisOf(int64_t label) const { return llvm::find(labels, label) - labels.begin(); }
  Shape sizesOf(IntegersRef some) const {
    return llvm::map_to_vector<4>(some, [&](int64_t label) { return tensor.size(axisOf(label)); });
  }
  Tensor inOrder(IntegersRef order) const {
    return tensor.transpose(
        llvm::map_to_vector(order, [&](int64_t label) { return axisOf(label); }));
  }
};

template <typename List, typename... Rest> List joined(List first, const Rest &...rest) {
  (llvm::append_range(first, rest), ...);
  return first;
}

/// Reads a term such as "b...ij", in which the ellipsis stands for `hidden` dimensions.
Labels parseTerm(llvm::StringRef term, int64_t hidden) {
  Labels labels;
  for (llvm::StringRef rest = term; !rest.empty();) {
    if (rest.consume_front("...")) {
      check(!rest.contains('.'), "the term {0} has more than one ellipsis", quote(term));
      llvm::append_range(labels, llvm::seq<int64_t>(-hidden, 0));
    } else {
      check(llvm::isAlpha(rest.front()), "the term {0} is not made of letters", quote(term));
      labels.push_back(rest.front());
      rest = rest.drop_front();
    }
  }
  return labels;
}

/// `x` with one dimension of the common size for each label: a label that repeats takes a diagonal.
Factor align(Tensor x, const Labels &labels, const std::map<int64_t, Expr> &sizes) {
  auto shapeOf = [&](const Labels &some) {
    return llvm::map_to_vector<4>(some, [&](int64_t label) { return sizes.at(label); });
  };
  Factor factor;
  for (int64_t label : labels)
    if (!factor.has(label))
      factor.labels.push_back(label);
  Shape shape = shapeOf(factor.labels);
  Index at = identityMap(shape);
  Index map =
      llvm::map_to_vector<4>(labels, [&](int64_t label) { return at[factor.axisOf(label)]; });
  factor.tensor = x.broadcastTo(shapeOf(labels)).view(shape, map);
  return factor;
}

/// Sums over the labels that are not `needed`.
Factor keepOnly(const Factor &factor, const Labels &needed) {
  Integers summed;
  for (auto [axis, label] : llvm::enumerate(factor.labels))
    if (!llvm::is_contained(needed, label))
      summed.push_back(int64_t(axis));
  return {
      factor.tensor.builder().make<graph::ReduceOp>(graph::Combiner::Sum, factor.tensor, summed),
      Labels(permute(factor.labels, otherAxes(summed, factor.tensor.rank())))};
}

Factor contract(Factor a, Factor b, const Labels &needed) {
  a = keepOnly(a, joined(needed, b.labels));
  b = keepOnly(b, joined(needed, a.labels));
  Labels batch, rows, inner;
  for (int64_t label : a.labels)
    (!b.has(label) ? rows : llvm::is_contained(needed, label) ? batch : inner).push_back(label);
  Labels columns = llvm::filter_to_vector(b.labels, [&](int64_t label) { return !a.has(label); });
  auto matrices = [&](const Factor &factor, const Labels &down, const Labels &across) {
    Shape matrix{product(factor.sizesOf(down)), product(factor.sizesOf(across))};
    return factor.inOrder(joined(batch, down, across))
        .reshape(joined(factor.sizesOf(batch), matrix));
  };
  Tensor lhs = matrices(a, rows, inner), rhs = matrices(b, inner, columns);
  Shape shape = joined(a.sizesOf(batch), a.sizesOf(rows), b.sizesOf(columns));
  check(int64_t(shape.size()) <= maxRank, "a product has more than {0} dimensions", maxRank);
  return {(inner.empty() ? lhs * rhs : matmul(lhs, rhs)).reshape(shape),
          joined(batch, rows, columns)};
}

Tensor einsum(Node &node) {
  std::string equation = node.text("equation").str();
  std::erase(equation, ' ');
  auto [left, right] = llvm::StringRef(equation).split("->");
  llvm::SmallVector<llvm::StringRef> terms;
  left.split(terms, ',');
  check(terms.size() == node.inputs().size(), "{0} does not have a term for each input",
        quote(equation));

  llvm::SmallVector<Labels> operands;
  std::map<int64_t, Expr> sizes;
  std::map<int64_t, int> uses;
  int64_t mostHidden = 0;
  for (auto [term, x] : llvm::zip_equal(terms, node.inputs())) {
    int64_t hidden = std::max<int64_t>(x.rank() - int64_t(parseTerm(term, 0).size()), 0);
    mostHidden = std::max(mostHidden, hidden);
    const Labels &labels = operands.emplace_back(parseTerm(term, hidden));
    check(int64_t(labels.size()) == x.rank(), "the term {0} does not fit {1}", quote(term), x);
    for (auto [label, size] : llvm::zip_equal(labels, x.shape())) {
      sizes[label] = uses[label]++ ? broadcastShapes(node.builder, sizes[label], size)[0] : size;
    }
  }

  Labels output = parseTerm(right, mostHidden);
  if (equation.find("->") == std::string::npos)
    for (auto [label, count] : uses)
      if (label < 0 || count == 1)
        output.push_back(label);
  for (int64_t label : output)
    check(uses.contains(label) && llvm::count(output, label) == 1,
          "the output of {0} repeats a letter, or has one that no input has", quote(equation));

  Factor result = align(node.input(0), operands[0], sizes);
  for (size_t next : llvm::seq<size_t>(1, operands.size())) {
    for (int64_t label : next == 1 ? joined(operands[0], operands[1]) : operands[next])
      --uses[label];
    Labels needed = output;
    for (auto [label, remaining] : uses)
      if (remaining > 0)
        needed.push_back(label);
    result = contract(result, align(node.input(next), operands[next], sizes), needed);
  }
  return keepOnly(result, output).inOrder(output);
}

} // namespace

void addEinsum(Registry &registry) { registry.add("Einsum", 12, einsum); }

} // namespace corbel::importer
