// What the CPU target knows about a processor, and the cost model built on that.

#pragma once

#include "compiler/Schedule.h"

#include <vector>

namespace corbel::cpu {

enum class Architecture : uint8_t { X86, AArch64 };

/// Operands of which an instruction may multiply several, and add them into one 32-bit lane.
enum class Narrow : uint8_t { Bytes, BFloats };

/// Such an instruction, which a level may have or lack. Only code that uses it requires it.
struct Extension {
  llvm::StringRef level;
  /// As --target spells it after a "+", and as LLVM does.
  llvm::StringRef name, feature;
  Narrow operands;
};

struct Machine {
  /// A --target with no extensions.
  llvm::StringRef level;
  Architecture architecture;
  int64_t vectorBytes;
  int64_t vectorRegisters;
  /// The second-level cache that most processors with these instructions have, or exceed.
  int64_t cacheBytes;
  /// Beyond the architecture's baseline, in LLVM's spelling.
  std::vector<std::string> features;
  std::vector<Extension> extensions;

  /// The --target that selects it.
  std::string name() const;

  bool isArm() const { return architecture == Architecture::AArch64; }
  bool has(llvm::StringRef feature) const { return llvm::is_contained(features, feature); }
  bool multiplies(Narrow operands) const;
  /// The lanes of a register from which a multiply-add can pick its left operand. With one, that
  /// is broadcast from memory.
  int64_t leftLanes() const { return isArm() ? vectorBytes / 4 : 1; }
  /// How many of a product's operands are multiplied into one lane, as they are stored. It is 1 if
  /// they are extended first.
  int64_t depthGroup(const Workload &product) const;
  /// The most rows of sums, each of so many vectors, that leave registers for the operands.
  int64_t rowsThatFit(int64_t vectors, const Workload &product) const;

  TilingStyle style() const {
    return {.edgeBytes = vectorBytes, .hasCaches = true, .cacheBytes = cacheBytes};
  }
  Schedule schedule(const Workload &workload) const;
  std::vector<Schedule> alternatives(const Workload &workload) const;
};

/// A level and its extensions, as in "x86-64-v4+vnni+bf16". "cpu" is the best that this computer
/// can run.
std::optional<Machine> findMachine(llvm::StringRef name);

} // namespace corbel::cpu
