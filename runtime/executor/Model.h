// An artifact loaded on a device. Immutable, and shared by its sessions.

#pragma once

#include "runtime/drivers/Driver.h"
#include "runtime/executor/Signature.h"
#include "runtime/executor/Workspace.h"

#include <mutex>
#include <string_view>

namespace corbel::runtime {

class Model {
public:
  /// `deviceName` is as for chooseDevice().
  Model(const std::string &path, std::optional<std::string_view> deviceName, bool checkWeights,
        bool prefersDecoder = false);

  const artifact::PlanT &plan() const { return *variant->plans.front(); }

  /// Worked out when it is first wanted. Throws if the temporaries have no bound.
  const Workspace &workspace() const;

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
  mutable std::mutex workspaceMutex;
  mutable std::optional<Workspace> plannedWorkspace;
};

} // namespace corbel::runtime
