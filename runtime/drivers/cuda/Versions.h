// The numbers of NVIDIA's chips and drivers, and which code each can take.

#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace corbel::runtime::cuda {

/// As the driver numbers them: CUDA 12.8 is 12080.
constexpr int cudaVersion(int major, int minor) { return 1000 * major + 10 * minor; }

/// The first with cuGraphInstantiateWithFlags.
inline constexpr int oldestVersion = cudaVersion(11, 4);

/// As in "CUDA 12.8".
std::string formatVersion(int version);

/// The same, with the series of NVIDIA's driver that brought it: "CUDA 12.8 (driver 570)".
std::string formatRequirement(int version);

/// The oldest CUDA that reads this PTX, by its `.version`.
std::optional<int> versionForPTX(std::string_view ptx);

/// A chip is its compute capability without the dot. "sm_86" is 86.
std::optional<int> parseTarget(std::string_view target);

/// The newest of Corbel's targets that a chip runs.
std::optional<int> bestTarget(int chip);

/// PTX runs on any later chip, but a cubin only within its major version.
constexpr bool runsCubin(int chip, int target) {
  return chip >= target && chip / 10 == target / 10;
}

} // namespace corbel::runtime::cuda
