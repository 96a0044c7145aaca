// How the devices that share a model exchange tensors.

#pragma once

#include "runtime/drivers/Driver.h"

namespace corbel::runtime {

/// An all-reduce or an all-gather, with its addresses on each device in turn.
struct Collective {
  artifact::CollectiveKind kind;
  artifact::ElementType type;
  /// Of one device's source. It is not zero.
  uint64_t bytes;
  std::span<const Address> sources, destinations;
  /// The step of the plan that its time counts for.
  uint32_t step;
};

/// Joins one queue of each device. This class goes through the host's memory, which serves any.
class Links {
public:
  Links(std::span<Queue *const> queues, const QueueOptions &options)
      : queues(queues), options(options) {}
  virtual ~Links() = default;

  /// Follows the work that the queues have, and precedes what they get. Every device gets the same
  /// bits. A repeat allocates nothing.
  virtual std::optional<Fault> run(const Collective &collective);

protected:
  /// The same, untimed. If the options ask for times, it is complete on return.
  virtual std::optional<Fault> exchange(const Collective &collective);

  std::span<Queue *const> queues;
  QueueOptions options;

private:
  std::vector<std::byte> parts;
};

/// Waits for all, even if one fails.
std::optional<Fault> waitForAll(std::span<Queue *const> queues);

} // namespace corbel::runtime
