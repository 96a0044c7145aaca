// Reads what a driver would check in PTX, a cubin or an AMD code object.

#pragma once

#include "test/emulator/api/Process.h"

#include <optional>

namespace corbel::emulator {

struct Image {
  /// What a code object's metadata says of a kernel. Its arguments are the explicit ones.
  struct Metadata {
    std::vector<Interface::Parameter> arguments;
    unsigned mostThreads = 0, sharedBytes = 0;
  };

  /// These refuse an image that the chip, or this version of CUDA or ROCm, could not load.
  static Image readCUDA(const void *bytes, const Chip &chip, Version cuda);
  static Image readHIP(const void *bytes, const Chip &chip, Version rocm);

  /// "ptx", "cubin" or "hsaco".
  std::string kind;
  std::string target;
  /// Names the folder under CORBEL_EMULATOR_IR that has the kernels' IR.
  std::string hash;
  /// NVIDIA's have no metadata.
  std::map<std::string, std::optional<Metadata>> kernels;
};

/// An AMD chip's name with its settings, as HIP reports it: gfx942:sramecc+:xnack-.
std::string targetIdOf(const Chip &chip);

} // namespace corbel::emulator
