// Describes NVIDIA's chips from the CUDA programming guide, and AMD's from LLVM's tables.

#include "test/emulator/engine/Chip.h"

#include "test/emulator/engine/Fault.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/TargetParser.h"
#include "llvm/TargetParser/Triple.h"

namespace corbel::emulator {

static unsigned sharedKibibytes(unsigned sm) {
  if (sm < 70)
    return 48;
  if (sm < 80)
    return sm == 75 ? 64 : 96;
  if (sm < 90)
    return sm == 80 || sm == 87 ? 163 : 99;
  return sm < 120 ? 227 : 99;
}

Chip::Chip(const std::string &name) : name(name) {
  llvm::StringRef number = name;
  if (number.consume_front("sm_") && !number.getAsInteger(10, generation)) {
    vendor = Vendor::NVIDIA;
    sharedBytes = sharedKibibytes(generation) << 10;
    return;
  }
  if (llvm::AMDGPU::parseArchAMDGCN(name) == llvm::AMDGPU::GK_NONE)
    throw Fault("there is no chip named \"", name, "\"");
  vendor = Vendor::AMD;
  generation = llvm::AMDGPU::getIsaVersion(name).Major;
  llvm::StringMap<bool> all;
  llvm::AMDGPU::fillAMDGPUFeatureMap(name, llvm::Triple("amdgcn-amd-amdhsa"), all);
  for (const auto &feature : all)
    if (feature.second)
      features.insert(feature.first().str());
  waveSize = generation < 10 ? 64 : 32;
  if (has("gfx950-insts"))
    sharedBytes = 160 << 10;
}

} // namespace corbel::emulator
