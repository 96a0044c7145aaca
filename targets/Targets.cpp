// Every target that is built in.

#include "targets/Targets.h"

#include "targets/amd/AMDTarget.h"
#include "targets/cpu/CPUTarget.h"
#include "targets/gpu/Passes.h"
#include "targets/llvm/Passes.h"
#include "targets/npu/NPUTarget.h"
#include "targets/nvidia/NVIDIATarget.h"
#include "targets/opencl/OpenCLTarget.h"

void corbel::registerAllTargets() {
  registerLLVMPasses();
  cpu::registerTarget();
  gpu::registerGPUPasses();
  opencl::registerTarget();
  nvidia::registerTarget();
  amd::registerTarget();
  npu::registerTarget();
}
