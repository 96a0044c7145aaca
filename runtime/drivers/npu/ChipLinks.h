// The links between simulated chips.

#pragma once

#include "runtime/drivers/Links.h"
#include "runtime/drivers/npu/Machine.h"

namespace corbel::npu {

class ChipLinks final : public runtime::Links {
public:
  /// Throws if the machine has too few chips.
  ChipLinks(std::span<runtime::Queue *const> queues, const runtime::QueueOptions &options);

  std::optional<runtime::Fault> run(const runtime::Collective &collective) override;

private:
  const Machine &machine;
};

} // namespace corbel::npu
