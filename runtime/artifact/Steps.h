// What the steps of a plan name and bind.

#pragma once

#include "runtime/artifact/Format.h"

#include <algorithm>
#include <optional>

namespace corbel::artifact {

/// A row of a sequence's Layout tensor.
struct SequenceEntry {
  static constexpr size_t maxRank = 8;

  int64_t start, rank;
  std::array<int64_t, maxRank> dims;
};

/// Calls `visit` with the index of each buffer that a step names, in the order of its fields.
template <typename Visit> void forEachBuffer(const StepT &step, Visit visit) {
  if (const LaunchT *launch = step.action.AsLaunch()) {
    std::ranges::for_each(launch->buffers, visit);
  } else if (const CopyT *copy = step.action.AsCopy()) {
    visit(copy->source);
    visit(copy->destination);
  } else if (const CollectiveT *collective = step.action.AsCollective()) {
    visit(collective->source);
    visit(collective->destination);
  } else if (const ReadT *read = step.action.AsRead()) {
    visit(read->buffer);
  } else if (const MoveT *move = step.action.AsMove()) {
    std::ranges::for_each(move->sources, visit);
    std::ranges::for_each(move->destinations, visit);
  } else if (const HostT *host = step.action.AsHost()) {
    for (const auto *operands : {&host->inputs, &host->outputs})
      for (const auto &operand : *operands)
        visit(operand->buffer);
  }
}

std::span<const uint32_t> symbolsBoundBy(const StepT &step);

/// The ONNX nodes that a step computes.
std::span<const std::string> nodesOf(const StepT &step);

/// A kernel's kind, or "copy", "check", "read", "move", "jump", "host", "all_reduce" or
/// "all_gather".
const char *kindOf(const StepT &step, const VariantT &variant);

/// The bytes of a weight on one device.
inline uint64_t bytesOnDevice(const BufferT &weight, const VariantT &variant) {
  return weight.extent.size() / (weight.isSplit ? variant.devices : 1);
}

/// Those of all the weights of an entry point.
uint64_t weightBytesOnDevice(const VariantT &variant, size_t entry = 0);

/// The symbol that a shape value is, if it is exactly one.
std::optional<uint32_t> asSymbol(const EntryPointT &entry, uint32_t value);

/// For each symbol, whether an input's dimension binds it.
std::vector<bool> findInputSymbols(const EntryPointT &entry);

/// For each shape value, whether it uses a symbol that steps bind.
std::vector<bool> findLateValues(const EntryPointT &entry);

} // namespace corbel::artifact
