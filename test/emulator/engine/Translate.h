// Turns a GPU kernel's LLVM IR into a host function that calls the emulator's hooks.

#pragma once

#include "test/emulator/engine/Chip.h"
#include "test/emulator/engine/Site.h"

#include <deque>
#include <vector>

namespace llvm {
class Function;
}

namespace corbel::emulator {

/// What a launch must know about a kernel.
struct Interface {
  /// Arguments lie in one block, each aligned to its size.
  struct Parameter {
    unsigned offset, size;
  };

  explicit Interface(const llvm::Function &kernel);

  /// The one that it was compiled for, with the kernel's own wave size.
  Chip chip;
  std::vector<Parameter> parameters;
  unsigned argumentBytes = 0;
  /// The workgroup sizes that the code was optimised for.
  unsigned fewestThreads = 1, mostThreads = 1024;
  uint32_t staticSharedBytes = 0;
};

/// The name of the function that `translate` makes, a Workgroup::Entry.
constexpr const char *entryName = "emulated.kernel";

/// Replaces the kernel with a function of its block of arguments, which points into `sites`.
/// Throws a Fault for anything that the emulator does not know or the kernel's chip lacks.
void translate(llvm::Function &kernel, const Interface &interface, bool countsIterations,
               std::deque<Site> &sites);

/// The address of a hook that translated code names, or null.
void *findHook(std::string_view name);

} // namespace corbel::emulator
