// An artifact loaded on a device. Immutable, and shared by its sessions.

#pragma once

#include "runtime/drivers/Driver.h"
#include "runtime/executor/Outline.h"
#include "runtime/executor/Signature.h"

#include <string_view>

namespace corbel::runtime {

class Model {
public:
  /// `deviceName` is as for chooseDevice().
  Model(const std::string &path, std::optional<std::string_view> deviceName, bool checkWeights);

  const artifact::PlanT &plan() const { return *variant->plans.front(); }

  artifact::ArtifactFile file;
  Signature signature;
  const Device *device = nullptr;
  corbel_device_info deviceInfo{};
  DeviceLimits limits;
  const artifact::VariantT *variant = nullptr;
  std::unique_ptr<Program> program;
  std::vector<Block> blocks;
  /// The buffers of the plan that are inputs or outputs.
  std::vector<uint32_t> portBuffers;
  /// For each buffer of the plan; meaningful for the weights.
  std::vector<Address> weights;
  /// For each step, its ONNX nodes as C strings.
  std::vector<std::vector<const char *>> nodeNames;

private:
  void mapWeights();
  void uploadWeights();

  std::vector<std::unique_ptr<Allocation>> weightBlocks;
};

} // namespace corbel::runtime
