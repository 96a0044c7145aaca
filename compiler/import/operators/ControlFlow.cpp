// Operators with subgraphs.

#include "compiler/import/Registry.h"

namespace corbel::importer {

static Results conditional(Node &node) {
  bool condition = only(node.integerInput(0, "cond"), "cond");
  return node.inlineGraph(condition ? "then_branch" : "else_branch");
}

void addControlFlow(Registry &registry) {
  registry.add("If", 1, conditional, "the condition is known at compile time");
}

} // namespace corbel::importer
