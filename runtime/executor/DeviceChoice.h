// Picks the device that runs an artifact, and the variant that it runs.

#pragma once

#include "runtime/drivers/Driver.h"

#include <string_view>

namespace corbel::runtime {

struct DeviceChoice {
  const Device *device;
  const artifact::VariantT *variant;
};

/// `request` names a device, or a driver for the best of its devices; for a variant that needs
/// several, it may list them with commas. Without it CORBEL_DEVICE does, and without that the best
/// device that can run a variant is taken. Only drivers that are named, or else have a variant, are
/// opened. Throws what stands in the way of each device.
DeviceChoice chooseDevice(const std::string &path, const artifact::ArtifactFile &file,
                          std::optional<std::string_view> request);

} // namespace corbel::runtime
