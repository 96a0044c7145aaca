// The base of the passes that name their target in an option.

#pragma once

#include "compiler/Target.h"

namespace corbel {

/// `Generated` is the base that TableGen writes for the pass.
template <typename Generated> struct TargetPass : Generated {
  using Generated::Generated;

  virtual void runFor(const Target &target) = 0;

  void runOnOperation() final {
    auto target = createTarget(this->targetName);
    if (target)
      return runFor(**target);
    this->getOperation()->emitError(llvm::toString(target.takeError()));
    this->signalPassFailure();
  }
};

} // namespace corbel
