// NVIDIA's architectures.

#pragma once

#include "targets/gpu/Device.h"

namespace corbel::nvidia {

struct Chip {
  /// 86 for sm_86.
  int sm;
  /// The oldest PTX that names it, and so the one that most drivers take: 71 for 7.1.
  int ptx;
  /// Those of a common card.
  int64_t multiprocessors;
  /// How many f16 multiply-adds with f32 sums `mma.sync` does in the time of one in f32.
  double tensorSpeedup;

  std::string name() const { return "sm_" + std::to_string(sm); }
  gpu::Device device() const;
};

llvm::ArrayRef<Chip> chips();

const gpu::Instructions &instructions();

} // namespace corbel::nvidia
