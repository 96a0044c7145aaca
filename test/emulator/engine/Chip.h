// What the emulator knows about a GPU, given its name.

#pragma once

#include <functional>
#include <set>
#include <string>

namespace corbel::emulator {

enum class Vendor { NVIDIA, AMD };

struct Chip {
  /// `name` is sm_NN, gfxNNN or an AMD generic family. Throws a Fault for any other.
  explicit Chip(const std::string &name);

  bool has(std::string_view feature) const { return features.contains(feature); }

  std::string name;
  Vendor vendor;
  /// The NN of sm_NN, or the major version of an AMD chip: 9 to 12.
  unsigned generation = 0;
  unsigned waveSize = 32;
  /// The most that one workgroup can have, after any opt-in.
  unsigned sharedBytes = 64 << 10;
  /// LLVM's names for the optional instructions of an AMD chip.
  std::set<std::string, std::less<>> features;
};

} // namespace corbel::emulator
