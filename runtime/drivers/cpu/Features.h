// What this processor can do, in LLVM's spelling.

#pragma once

#include <string>
#include <string_view>

namespace corbel::runtime {

/// Whether the processor has the feature and the operating system has enabled it. A name that
/// this runtime does not know counts as missing.
bool hasFeature(std::string_view name);

/// The level, 1 to 4, that first has the feature; 5 for an extension beyond them all. AArch64 has
/// one level.
unsigned featureLevel(std::string_view name);

/// The best portable --target that this processor runs.
const char *bestTarget();

/// The maker's name for the processor.
std::string processorName();

} // namespace corbel::runtime
