// What the CPU target knows about a processor, and the cost model built on that.

#pragma once

#include "compiler/Schedule.h"

#include <vector>

namespace corbel::cpu {

struct Machine {
  /// The --target that selects it: LLVM's name for a level, and perhaps "+vnni".
  llvm::StringRef name;
  int64_t vectorBytes;
  int64_t vectorRegisters;
  /// The second-level cache that most processors with these instructions have, or exceed.
  int64_t cacheBytes;
  /// Beyond the baseline, in LLVM's spelling.
  std::vector<std::string> features;
  /// The extension that has vpdpbusd, if it may be used. Only code that does use it requires it.
  llvm::StringRef vnni;

  llvm::StringRef level() const { return name.split('+').first; }

  bool has(llvm::StringRef feature) const { return llvm::is_contained(features, feature); }
  TilingStyle style() const {
    return {.edgeBytes = vectorBytes, .hasCaches = true, .cacheBytes = cacheBytes};
  }
  Schedule schedule(const Workload &workload) const;
};

/// Null if there is none of that name. "cpu" is the best that this computer can run.
const Machine *findMachine(llvm::StringRef name);

} // namespace corbel::cpu
