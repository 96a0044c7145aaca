// The registry of targets.

#include "compiler/Target.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace corbel {

static SmallVector<TargetFamily> &families() {
  static SmallVector<TargetFamily> registered;
  return registered;
}

void registerTargetFamily(TargetFamily family) { families().push_back(family); }

std::string targetNames() {
  return llvm::join(
      llvm::map_range(families(), [](const TargetFamily &family) { return family.names; }), ", ");
}

llvm::Expected<std::shared_ptr<const Target>> createTarget(StringRef name,
                                                           const TargetOptions &options) {
  for (const TargetFamily &family : families()) {
    llvm::Expected<std::unique_ptr<Target>> target = family.create(name, options);
    if (!target)
      return target.takeError();
    if (*target)
      return std::move(*target);
  }
  return llvm::createStringError("unknown target \"" + name + "\"; the targets are " +
                                 targetNames());
}

} // namespace corbel
