// The CPU target.

#pragma once

namespace corbel::cpu {

/// Registers its targets and its passes.
void registerTarget();

} // namespace corbel::cpu
