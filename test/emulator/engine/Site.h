// The places where a translated kernel calls back into the emulator.

#pragma once

#include <cstdint>

namespace corbel::emulator {

struct Intrinsic;

enum class Access { Shared, GlobalLoad, GlobalStore };

/// A load, a store, or a call of one of the GPU's own intrinsics.
struct Site {
  /// Which of the kernel's instructions this is, counting from 0.
  unsigned position = 0;
  bool isInLoop = false;
  /// Of a load or a store, in bytes.
  uint32_t size = 0, alignment = 1;
  const Intrinsic *intrinsic = nullptr;
};

/// Tells apart the executions of a site: lanes with the same value are in the same iteration of
/// every loop around it. It is 0 unless traffic is being counted.
using Iteration = uint64_t;

/// An intrinsic's operands lie one after another without padding, an i1 as four bytes.
struct Registers {
  alignas(32) unsigned char operands[128];
  alignas(32) unsigned char results[32];
};

/// What translated code calls. The first four check an access, and return its host address.
namespace hooks {
void *loadGlobal(const Site *site, Iteration iteration, uint64_t address);
void *storeGlobal(const Site *site, Iteration iteration, uint64_t address);
void *loadShared(const Site *site, Iteration iteration, uint64_t address);
void *storeShared(const Site *site, Iteration iteration, uint64_t address);
void callIntrinsic(const Site *site, Iteration iteration, Registers *registers);
void reachUnreachable(const Site *site, Iteration iteration);
} // namespace hooks

} // namespace corbel::emulator
