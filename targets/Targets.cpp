// Every target that is built in.

#include "targets/Targets.h"

#include "targets/cpu/CPUTarget.h"
#include "targets/gpu/Passes.h"
#include "targets/opencl/OpenCLTarget.h"

void corbel::registerAllTargets() {
  cpu::registerTarget();
  gpu::registerGPUPasses();
  opencl::registerTarget();
}
