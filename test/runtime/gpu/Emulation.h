// What the tests on the stand-in libraries share. The process has two devices of each vendor, and
// the commands that it starts inherit them.

#pragma once

#include "test/runtime/PlanTest.h"

namespace corbel::test {

inline constexpr Setting cuda = {"cuda", "sm_75", CUDA_KERNELS};
inline constexpr Setting hip = {"hip", "gfx1032", HIP_KERNELS};

class GPUBuilder : public ModelBuilder {
public:
  GPUBuilder(std::string path, const Setting &setting)
      : ModelBuilder(std::move(path), setting.kernels) {
    variant.driver = setting.device;
    variant.target = setting.target;
  }
};

/// Has the emulator run the kernels of `setting` for this image.
void registerImage(std::string_view image, const Setting &setting);

} // namespace corbel::test
