// Describes the steps of a plan that the host takes.

#pragma once

#include "runtime/artifact/ArtifactFile.h"
#include "runtime/drivers/npu/Module.h"

#include <optional>

namespace corbel::cli {

/// A step that the host takes: whatever the device, or because an NPU cannot.
struct HostStep {
  std::string kind, description;
};

/// Empty unless the variant is for an NPU.
npu::Module npuModuleOf(const artifact::ArtifactFile &file, const artifact::VariantT &variant);

/// None for a step on the device. The description is printable.
std::optional<HostStep> describeHostStep(const artifact::VariantT &variant,
                                         const npu::Module &module, size_t index,
                                         const artifact::EntryPointT &entry);

} // namespace corbel::cli
