// AMD's chips, and the generic families of them.

#pragma once

#include "targets/gpu/Device.h"

#include "llvm/ADT/StringMap.h"

namespace corbel::amd {

class Chip {
public:
  /// `name` is one of `chipNames`.
  explicit Chip(llvm::StringRef name);

  bool isRDNA() const { return generation >= 10; }
  bool isGeneric() const { return name.ends_with("-generic"); }
  int64_t waveSize() const { return isRDNA() ? 32 : 64; }
  /// Takes LLVM's name for a feature.
  bool has(llvm::StringRef feature) const { return features.lookup(feature); }
  gpu::Device device() const;

  llvm::StringRef name;
  /// 10 for gfx1032.
  unsigned generation;

private:
  llvm::StringMap<bool> features;
};

/// All that LLVM knows from gfx9 on, which is where HIP starts.
llvm::SmallVector<llvm::StringRef> chipNames();

constexpr llvm::StringLiteral triple = "amdgcn-amd-amdhsa";

const gpu::Instructions &instructionsOf(const Chip &chip);

} // namespace corbel::amd
