// The driver `npu-sim`, whose device is a simulation of the machine that an artifact was compiled
// for.

#pragma once

#include "runtime/drivers/Driver.h"

namespace corbel::npu {

struct Machine;
struct Module;
struct Recording;

inline constexpr const char *driverName = "npu-sim";

const runtime::Discovery &discoverSimulator();

/// The code of one of this driver's variants.
Module moduleOf(const artifact::ArtifactFile &file, const artifact::VariantT &variant);

/// Every queue of this driver is one. The seconds of its profile are simulated.
class SimulatedQueue : public runtime::Queue {
public:
  virtual const Machine &machine() const = 0;

  /// It sums all the work that the queue has had. Its options may be set between runs.
  virtual Recording &recording() = 0;
};

} // namespace corbel::npu
