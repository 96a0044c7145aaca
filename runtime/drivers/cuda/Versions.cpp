// The numbers of NVIDIA's chips and drivers, and which code each can take.

#include "runtime/drivers/cuda/Versions.h"

#include "runtime/support/Text.h"

#include <array>
#include <charconv>

namespace corbel::runtime::cuda {

std::string formatVersion(int version) {
  return concat("CUDA ", version / 1000, ".", version % 1000 / 10);
}

std::string formatRequirement(int version) {
  static constexpr std::array<std::pair<int, int>, 15> series = {{{11040, 470},
                                                                  {11050, 495},
                                                                  {11060, 510},
                                                                  {11070, 515},
                                                                  {11080, 520},
                                                                  {12000, 525},
                                                                  {12010, 530},
                                                                  {12020, 535},
                                                                  {12030, 545},
                                                                  {12040, 550},
                                                                  {12050, 555},
                                                                  {12070, 565},
                                                                  {12080, 570},
                                                                  {12090, 575},
                                                                  {13000, 580}}};
  for (auto [cuda, driver] : series)
    if (cuda == version)
      return concat(formatVersion(version), " (driver ", driver, ")");
  return formatVersion(version);
}

/// Removes `prefix` and the number after it from the start of `text`.
static std::optional<int> takeNumber(std::string_view &text, std::string_view prefix) {
  if (!text.starts_with(prefix))
    return std::nullopt;
  uint16_t number = 0;
  auto [end, error] = std::from_chars(text.begin() + prefix.size(), text.end(), number);
  text = {end, text.end()};
  return error == std::errc() ? std::optional<int>(number) : std::nullopt;
}

std::optional<int> versionForPTX(std::string_view ptx) {
  constexpr std::string_view directive = ".version ";
  ptx.remove_prefix(std::min(ptx.find(directive), ptx.size()));
  std::optional<int> major = takeNumber(ptx, directive), minor = takeNumber(ptx, ".");
  if (!major || !minor)
    return std::nullopt;
  // PTX 7.0 came with CUDA 11.0 and they rise together, except that CUDA 12.6 brought no PTX.
  return cudaVersion(*major + 4, *minor + (*major == 8 && *minor >= 6));
}

std::optional<int> parseTarget(std::string_view target) {
  std::optional<int> chip = takeNumber(target, "sm_");
  return target.empty() ? chip : std::nullopt;
}

std::optional<int> bestTarget(int chip) {
  for (int target : {120, 100, 90, 89, 86, 80, 75})
    if (target <= chip)
      return target;
  return std::nullopt;
}

} // namespace corbel::runtime::cuda
