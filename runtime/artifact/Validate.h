// Checks every index and range in an artifact's table, so that no later code has to.

#pragma once

#include "runtime/artifact/Format.h"

namespace corbel::artifact {

/// Throws a runtime::Error that says what is wrong. The sections must end by `tableOffset`.
void validate(const ArtifactT &table, uint64_t tableOffset);

} // namespace corbel::artifact
