// Checks on the elements of tensors, which fail the run.

#pragma once

#include "compiler/import/Builder.h"

namespace corbel::importer {

/// The host waits for the answer, so this suits what is about to be read anyway.
void requireAll(Tensor conditions, llvm::StringRef cause);

/// `x` as int64, where each element must be from 0 to `greatest`. The kernel that uses the result
/// makes the check, as it does for an index, so nothing waits.
Tensor checkedUpTo(Tensor x, Expr greatest);

} // namespace corbel::importer
