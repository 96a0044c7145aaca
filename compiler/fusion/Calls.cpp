// What the passes after fusion know about the calls that it leaves.

#include "compiler/fusion/Calls.h"

using namespace mlir;

SmallVector<StringRef> corbel::nodeNames(Location location) {
  llvm::SetVector<StringRef, SmallVector<StringRef>> names;
  location->walk([&](Location part) {
    if (auto named = dyn_cast<NameLoc>(part))
      names.insert(named.getName());
    return WalkResult::advance();
  });
  return names.takeVector();
}

std::string corbel::nodeLabel(Location location) {
  return "node \"" + llvm::join(nodeNames(location), ", ") + "\"";
}
