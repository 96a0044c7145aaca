// The intrinsics of each vendor that the emulator knows, and what they do.

#pragma once

#include "test/emulator/engine/Chip.h"

#include <span>
#include <string_view>

namespace corbel::emulator {

struct Thread;
class Workgroup;

/// The threads of a wave that exist, by lane.
using Lanes = std::span<Thread>;

/// Who must reach an intrinsic before any of them goes on.
enum class Scope { Thread, Wave, Workgroup };

struct Intrinsic {
  /// Less the vendor's prefix, and the suffixes for overloaded types.
  std::string_view name;
  Scope scope;
  bool (*isOn)(const Chip &);
  /// Reads the lanes' operands and writes their results. At Scope::Thread there is one lane.
  /// Barriers have nothing to run.
  void (*run)(Workgroup &, Lanes) = nullptr;
  /// If not 0, the size that the operands must have. It tells an intrinsic's overloads apart.
  unsigned operandBytes = 0;
};

/// What both vendors compute for 2^x: no result is subnormal.
void flushedExp2(Workgroup &, Lanes lanes);

/// Those named llvm.nvvm.* and llvm.amdgcn.*.
std::span<const Intrinsic> nvidiaIntrinsics();
std::span<const Intrinsic> amdIntrinsics();

} // namespace corbel::emulator
