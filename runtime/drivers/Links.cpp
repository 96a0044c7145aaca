// Collectives through the host's memory.

#include "runtime/drivers/Links.h"

#include "runtime/support/Stopwatch.h"

#include <exception>

namespace corbel::runtime {

using artifact::CollectiveKind;
using artifact::ElementType;

/// Adds each later run of `bytes` to the first.
template <typename T> static void sum(std::span<std::byte> parts, uint64_t bytes) {
  auto *numbers = reinterpret_cast<T *>(parts.data());
  size_t count = bytes / sizeof(T);
  for (size_t part = count; part < parts.size() / sizeof(T); part += count)
    for (size_t index = 0; index < count; ++index)
      numbers[index] += numbers[part + index];
}

std::optional<Fault> waitForAll(std::span<Queue *const> queues) {
  std::optional<Fault> first;
  std::exception_ptr failure;
  for (Queue *queue : queues) {
    try {
      std::optional<Fault> fault = queue->wait();
      first = first ? first : fault;
    } catch (const std::exception &) {
      failure = failure ? failure : std::current_exception();
    }
  }
  if (failure)
    std::rethrow_exception(failure);
  return first;
}

std::optional<Fault> Links::exchange(const Collective &collective) {
  parts.resize(queues.size() * collective.bytes);
  std::span all(parts);
  std::optional<Fault> fault;
  auto note = [&](std::optional<Fault> another) { fault = fault ? fault : another; };
  for (size_t device = 0; device < queues.size(); ++device) {
    Transfer part = {all.subspan(device * collective.bytes, collective.bytes),
                     collective.sources[device]};
    note(queues[device]->submit({.downloads = {&part, 1}}));
  }
  note(waitForAll(queues));

  if (collective.kind == CollectiveKind::Sum) {
    (collective.type == ElementType::Float32   ? sum<float>
     : collective.type == ElementType::Float64 ? sum<double>
                                               : sum<uint32_t>)(all, collective.bytes);
    all = all.first(collective.bytes);
  }
  for (size_t device = 0; device < queues.size(); ++device) {
    Transfer result = {all, collective.destinations[device]};
    note(queues[device]->submit({.uploads = {&result, 1}}));
  }
  // The next one overwrites what these read.
  note(waitForAll(queues));
  return fault;
}

std::optional<Fault> Links::run(const Collective &collective) {
  if (!options.isTimed())
    return exchange(collective);
  std::optional<Fault> fault = waitForAll(queues);
  double seconds = 0;
  timed(&seconds, [&] { fault = fault ? fault : exchange(collective); });
  options.countStep(collective.step, seconds);
  return fault;
}

std::unique_ptr<Links> Device::link(std::span<const Device *const>, std::span<Queue *const> queues,
                                    const QueueOptions &options) const {
  return std::make_unique<Links>(queues, options);
}

} // namespace corbel::runtime
