// The least time in which a device could do some arithmetic and move some bytes.

#include "tools/corbel/Roofline.h"

#include "runtime/platform/Resources.h"
#include "runtime/support/Error.h"
#include "runtime/support/Stopwatch.h"
#include "tools/corbel/Output.h"
#include "tools/corbel/Peaks.h"

#include <bit>

namespace corbel::cli {

/// The first fits any core's nearest cache, and the second exceeds nearly any last one.
static constexpr uint64_t leastWorkingSet = 16 << 10, greatestWorkingSet = 256 << 20;
/// A measurement takes at most this part of the memory, which the model needs too.
static constexpr uint64_t memoryShare = 16;

/// The bytes read and written a second by the driver's own copy. None if it has no room.
static std::optional<double> measureCopyBandwidth(const runtime::Model &model) try {
  constexpr int copyCount = 4; // The best counts, since the first maps the pages.
  uint64_t bytes = std::min(
      {greatestWorkingSet, model.deviceInfo.memory_bytes / memoryShare, model.limits.blockBytes});
  if (bytes < leastWorkingSet)
    return std::nullopt;
  auto first = model.device->allocate(bytes), second = model.device->allocate(bytes);
  std::unique_ptr<runtime::Queue> queue = model.program->createQueue({});
  std::array addresses = {first->at(0), second->at(0)};
  std::array extents = {bytes, bytes};
  runtime::Command copy = {.kind = runtime::Command::Kind::Copy,
                           .buffers = addresses,
                           .count = static_cast<int64_t>(bytes),
                           .bufferBytes = extents};
  double best = 0;
  for (int count = 0; count < copyCount; ++count) {
    double seconds = 0;
    runtime::timed(&seconds, [&] {
      queue->submit({.commands = {&copy, 1}});
      queue->wait();
    });
    best = std::max(best, 2 * static_cast<double>(bytes) / seconds);
    std::swap(addresses[0], addresses[1]);
  }
  return best;
} catch (const runtime::Error &error) {
  if (error.status != CORBEL_ERROR_RESOURCES)
    throw;
  return std::nullopt;
}

Roofline::Roofline(const runtime::Model &model, unsigned threads, const Options &options)
    : threads(threads) {
  runtime::DeviceKind kind = model.device->kind();
  bool isCPU = kind == runtime::DeviceKind::NativeCPU;
  if (options.peakGflops)
    flops = {*options.peakGflops * 1e9, "given"};
  else if (isCPU)
    flops = {measurePeakFlops(threads), "measured"};

  if (options.peakGbps) {
    bandwidths[0] = *options.peakGbps * 1e9;
    bandwidthSource = "given";
  } else if (isCPU) {
    bandwidthSource = "measured";
  } else if (kind != runtime::DeviceKind::Simulated && !isEmulated(model)) {
    if (std::optional<double> measured = measureCopyBandwidth(model)) {
      bandwidths[0] = *measured;
      bandwidthSource = "measured";
    }
  }
}

double Roofline::bandwidth(uint64_t workingSet) {
  if (auto general = bandwidths.find(0); general != bandwidths.end())
    return general->second;
  // Rounding down keeps the result a bound.
  uint64_t greatest = std::min(greatestWorkingSet, platform::memoryLimit() / memoryShare);
  uint64_t bytes = std::bit_floor(std::max(std::min(workingSet, greatest), leastWorkingSet));
  auto [entry, isNew] = bandwidths.try_emplace(bytes);
  if (isNew)
    entry->second = measureReadBandwidth(threads, bytes);
  return entry->second;
}

} // namespace corbel::cli
