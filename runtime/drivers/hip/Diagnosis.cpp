// What the system tells of AMD's GPUs when HIP cannot, or has been told to pretend.

#include "runtime/drivers/hip/Diagnosis.h"

#include "runtime/platform/DeviceFile.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <vector>

namespace corbel::runtime::hip {

namespace fs = std::filesystem;

/// The entries whose names start with `prefix`, in order; none if it cannot be read.
static std::vector<fs::path> list(const fs::path &directory, std::string_view prefix) {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator next(directory, error), end; !error && next != end;
       next.increment(error))
    if (next->path().filename().string().starts_with(prefix))
      found.push_back(next->path());
  std::ranges::sort(found);
  return found;
}

/// The chips as the kernel knows them, which no variable changes.
static std::vector<std::string> listChips(const fs::path &root) {
  constexpr std::string_view hexadecimal = "0123456789abcdef";
  std::vector<std::string> chips;
  for (const fs::path &node : list(root / "sys/class/kfd/kfd/topology/nodes", "")) {
    std::ifstream properties(node / "properties");
    std::string key;
    // 90010 is gfx90a, and a CPU has 0.
    for (uint64_t value = 0; properties >> key >> value;)
      if (key == "gfx_target_version" && value != 0)
        chips.push_back(concat("gfx", value / 10000, hexadecimal.substr(value / 100 % 100 % 16, 1),
                               hexadecimal.substr(value % 100 % 16, 1)));
  }
  return chips;
}

static std::optional<std::string> explainDenial(const fs::path &file) {
  std::optional<std::string> group = platform::groupNeededFor(file);
  if (!group)
    return std::nullopt;
  return concat("you may not open ", printable(file.string()), ", which belongs to the group ",
                printable(*group), "; ",
                *group == "root" ? "give it to the group render with a udev rule, join that"
                                 : concat("run `sudo usermod -aG ", printable(*group), " $USER`"),
                " and log in again, or start a container with --group-add");
}

std::string explainAbsence(const fs::path &root) {
  constexpr const char *containers = "start a container with --device /dev/kfd --device /dev/dri";
  std::error_code error;
  if (!fs::exists(root / "dev/kfd", error))
    return concat("there is no /dev/kfd; if the machine has an AMD GPU, load the amdgpu kernel "
                  "module, or ",
                  containers);
  if (std::optional<std::string> denial = explainDenial(root / "dev/kfd"))
    return *denial;
  std::vector<fs::path> renderNodes = list(root / "dev/dri", "renderD");
  if (renderNodes.empty())
    return concat("there is no /dev/dri/renderD*; ", containers);
  for (const fs::path &node : renderNodes)
    if (std::optional<std::string> denial = explainDenial(node))
      return *denial;

  for (const char *variable :
       {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"})
    if (const char *value = std::getenv(variable))
      return concat(variable, " is ", quote(value), "; unset it");
  if (std::vector<std::string> chips = listChips(root); !chips.empty())
    return concat(
        "the kernel has ", join(chips),
        "; install a ROCm that knows the chip, or compile the model with --target opencl");
  return "the kernel has no AMD GPU that can compute; look for amdgpu in the output of dmesg";
}

std::optional<std::string> explainOverride(const fs::path &root) {
  const char *value = std::getenv("HSA_OVERRIDE_GFX_VERSION");
  if (!value || !*value)
    return std::nullopt;
  std::string targets;
  for (const std::string &chip : listChips(root))
    if (targets.find(chip) == std::string::npos)
      targets += (targets.empty() ? "--target " : ",") + chip;
  return concat("HSA_OVERRIDE_GFX_VERSION is ", quote(value),
                ", so HIP may take the chip for another, and run that one's code on it; Corbel "
                "needs no override: unset it, and compile with ",
                targets.empty() ? "the --target that `corbel devices` then shows" : targets);
}

} // namespace corbel::runtime::hip
