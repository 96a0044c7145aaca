// What each version of each ONNX operator may have.

#include "compiler/import/Schemas.h"

#include "compiler/import/Error.h"
#include "compiler/import/Survey.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace corbel::importer {
namespace {

struct Schema {
  StringLiteral name;
  int since, maxInputs, maxOutputs;
  /// With spaces between them.
  StringLiteral attributes;

  bool has(StringRef attribute) const {
    return !attribute.empty() && is_contained(split(attributes, ' '), attribute);
  }
};

/// Sorted by name, and then by opset.
constexpr Schema schemas[] = {
#include "compiler/import/Schemas.inc"
};

/// Names that are left empty at the end do not count.
template <typename Names> int countOf(const Names &names) {
  int count = names.size();
  while (count > 0 && names[count - 1].empty())
    --count;
  return count;
}

void checkBranch(const onnx::NodeProto &node, StringRef name) {
  auto branch = find_if(node.attribute(), [&](const auto &entry) { return entry.name() == name; });
  check(branch != node.attribute().end(), "the attribute `{0}` is missing", name);
  if (!branch->ref_attr_name().empty())
    return;
  check(branch->has_g(), "the attribute `{0}` is not a graph", name);
  check(branch->g().output_size() >= countOf(node.output()),
        "it has {0} outputs, but `{1}` has {2}", countOf(node.output()), name,
        branch->g().output_size());
}

} // namespace

void checkAgainstSchema(const onnx::NodeProto &node, int64_t opset) {
  if (!domainOf(node.domain()).empty())
    return;
  auto versions = std::ranges::equal_range(schemas, StringRef(node.op_type()),
                                           std::less<StringRef>(), &Schema::name);
  const Schema *later = std::ranges::upper_bound(versions, opset, {}, &Schema::since);
  if (later == versions.begin())
    return;
  const Schema &schema = *std::prev(later);
  check(countOf(node.input()) <= schema.maxInputs,
        "it has {0} inputs, but takes at most {1} in opset {2}", countOf(node.input()),
        schema.maxInputs, opset);
  check(countOf(node.output()) <= schema.maxOutputs,
        "it has {0} outputs, but gives at most {1} in opset {2}", countOf(node.output()),
        schema.maxOutputs, opset);
  for (const onnx::AttributeProto &attribute : node.attribute()) {
    // Tools keep their own notes under such names.
    if (schema.has(attribute.name()) || attribute.name().starts_with("_"))
      continue;
    bool isMisplaced = any_of(versions, [&](const Schema &s) { return s.has(attribute.name()); });
    fail("it has no attribute {0} in opset {1}{2}", quote(attribute.name()), opset,
         isMisplaced ? "; if the model's opset was edited, use onnx.version_converter instead"
                     : "");
  }
  if (node.op_type() == "If")
    for (StringRef name : {"then_branch", "else_branch"})
      checkBranch(node, name);
}

} // namespace corbel::importer
