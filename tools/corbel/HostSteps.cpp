// Describes the steps of a plan that the host takes.

#include "tools/corbel/HostSteps.h"

#include "runtime/artifact/Steps.h"
#include "runtime/drivers/npu/NPUDriver.h"
#include "runtime/executor/Shapes.h"
#include "tools/corbel/Output.h"

namespace corbel::cli {

using artifact::ArtifactFile;
using artifact::LaunchT;
using artifact::VariantT;
using runtime::formatShapeValue;
using runtime::printable;

npu::Module npuModuleOf(const ArtifactFile &file, const VariantT &variant) {
  return variant.driver == npu::driverName ? npu::moduleOf(file, variant) : npu::Module();
}

static HostStep describeJump(const artifact::PlanT &plan, size_t index,
                             const artifact::EntryPointT &entry) {
  auto [condition, target] = *plan.steps[index]->action.AsJump();
  const artifact::ShapeValue &value = entry.shapeProgram[condition];
  bool isCertain = value.op() == artifact::ShapeOp::Constant && value.immediate() >= 0;
  std::string text = runtime::concat("to step ", target);
  if (!isCertain)
    text += runtime::concat(" if ", formatShapeValue(entry, condition), " >= 0");
  if (target <= index)
    return {"repeat", text};
  const artifact::JumpT *before = plan.steps[target - 1]->action.AsJump();
  return {before && before->target <= index ? "loop" : isCertain ? "else" : "if", text};
}

std::optional<HostStep> describeHostStep(const VariantT &variant, const npu::Module &module,
                                         size_t index, const artifact::EntryPointT &entry) {
  const artifact::StepT &step = *variant.plans.front()->steps[index];
  const LaunchT *launch = step.action.AsLaunch();
  if (launch && launch->kernel < module.kernels.size() && module.kernels[launch->kernel].runsOnHost)
    return HostStep{kindOf(step, variant),
                    printable(runtime::concat(variant.kernels[launch->kernel]->symbol, ", as ",
                                              module.kernels[launch->kernel].obstacle))};
  if (launch || step.action.AsCopy() || step.action.AsCollective())
    return std::nullopt;
  if (step.action.AsJump())
    return describeJump(*variant.plans.front(), index, entry);

  std::vector<std::string> parts;
  const artifact::MoveT *move = step.action.AsMove();
  if (const artifact::RequirementT *requirement = step.action.AsRequirement())
    parts.push_back(formatShapeValue(entry, requirement->value) + " >= 0");
  else if (const artifact::HostT *host = step.action.AsHost())
    parts.push_back(printable(host->function));
  else if (move && !move->sources.empty())
    parts.push_back(formatCount(move->sources.size(), "buffer", "buffers"));
  std::span symbols = symbolsBoundBy(step);
  for (size_t position = 0; position < symbols.size(); ++position)
    parts.push_back(printable(entry.symbols[symbols[position]]) +
                    (move ? " = " + formatShapeValue(entry, move->values[position]) : ""));
  return HostStep{kindOf(step, variant), runtime::join(parts)};
}

} // namespace corbel::cli
