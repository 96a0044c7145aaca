// An artifact loaded on a device. Immutable, and shared by its sessions.

#pragma once

#include "runtime/drivers/Driver.h"
#include "runtime/executor/Signature.h"

#include <string_view>

namespace corbel::runtime {

class Model {
public:
  /// Without a device name, takes the best device that can run a variant.
  Model(const std::string &path, std::optional<std::string_view> deviceName, bool checkWeights);

  const artifact::PlanT &plan() const { return *variant->plans.front(); }

  artifact::ArtifactFile file;
  Signature signature;
  corbel_device_info device{};
  const artifact::VariantT *variant = nullptr;
  std::unique_ptr<Program> program;
  /// For each step, its ONNX nodes as C strings.
  std::vector<std::vector<const char *>> nodeNames;

private:
  const Device &chooseVariant(const std::string &path, std::optional<std::string_view> deviceName);
};

} // namespace corbel::runtime
