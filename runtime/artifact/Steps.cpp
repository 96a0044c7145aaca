// What the steps of a plan name and bind.

#include "runtime/artifact/Steps.h"

#include <set>

namespace corbel::artifact {

std::span<const uint32_t> symbolsBoundBy(const StepT &step) {
  if (const ReadT *read = step.action.AsRead())
    return read->symbols;
  if (const MoveT *move = step.action.AsMove())
    return move->symbols;
  if (const HostT *host = step.action.AsHost())
    return host->symbols;
  return {};
}

std::span<const std::string> nodesOf(const StepT &step) {
  if (const LaunchT *launch = step.action.AsLaunch())
    return launch->nodes;
  if (const HostT *host = step.action.AsHost())
    return host->nodes;
  if (const CollectiveT *collective = step.action.AsCollective())
    return collective->nodes;
  return {};
}

const char *kindOf(const StepT &step, const VariantT &variant) {
  switch (step.action.type) {
  case Action::Launch:
    return variant.kernels[step.action.AsLaunch()->kernel]->kind.c_str();
  case Action::Copy:
    return "copy";
  case Action::Requirement:
    return "check";
  case Action::Read:
    return "read";
  case Action::Move:
    return "move";
  case Action::Jump:
    return "jump";
  case Action::Collective:
    return step.action.AsCollective()->kind == CollectiveKind::Sum ? "all_reduce" : "all_gather";
  default:
    return "host";
  }
}

uint64_t weightBytesOnDevice(const VariantT &variant, size_t entry) {
  std::set<uint64_t> seen;
  uint64_t bytes = 0;
  for (const auto &buffer : variant.plans[entry]->buffers)
    if (buffer->extent.size() != 0 && seen.insert(buffer->extent.offset()).second)
      bytes += bytesOnDevice(*buffer, variant);
  return bytes;
}

std::optional<uint32_t> asSymbol(const EntryPointT &entry, uint32_t value) {
  if (entry.shapeProgram[value].op() != ShapeOp::Symbol)
    return std::nullopt;
  return entry.shapeProgram[value].immediate();
}

std::vector<bool> findInputSymbols(const EntryPointT &entry) {
  std::vector<bool> isBound(entry.symbols.size());
  for (const auto &input : entry.inputs)
    for (uint32_t dim : input->dims)
      if (std::optional<uint32_t> symbol = asSymbol(entry, dim))
        isBound[*symbol] = true;
  return isBound;
}

std::vector<bool> findLateValues(const EntryPointT &entry) {
  std::vector<bool> isInputSymbol = findInputSymbols(entry);
  std::vector<bool> isLate;
  for (const ShapeValue &value : entry.shapeProgram) {
    if (value.op() == ShapeOp::Symbol)
      isLate.push_back(!isInputSymbol[value.immediate()]);
    else
      isLate.push_back(value.op() != ShapeOp::Constant &&
                       (isLate[value.lhs()] || isLate[value.rhs()]));
  }
  return isLate;
}

} // namespace corbel::artifact
