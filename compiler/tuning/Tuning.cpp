// Lets measured choices overrule a target's cost model.

#include "compiler/tuning/Tuning.h"

using namespace mlir;

namespace corbel {
namespace {

/// The first is on the module and on each kernel, and the second on the module.
constexpr llvm::StringLiteral choicesAttribute = "tile.choices", trialAttribute = "tile.trial";

/// Tuning files hold these texts, so they must not change. A symbol's name is left out, which lets
/// models share their choices.
std::string describe(const Workload &work) {
  static constexpr std::array kinds = {"plain",   "pointwise", "transpose",  "stencil",
                                       "rows",    "columns",   "lines",      "merge",
                                       "product", "attention", "recurrence", "blocks"};
  std::string text;
  llvm::raw_string_ostream os(text);
  os << kinds[llvm::to_underlying(work.kind)] << ' ';
  llvm::interleave(
      std::array{work.batch, work.rows, work.columns, work.depth, work.width}, os,
      [&](Expr size) { os << (size.isConstant() ? "" : "~") << estimate(size); }, "x");
  for (Type type : {work.element, work.lhs, work.rhs})
    if (type)
      os << ' ' << type;
  os << " cost " << work.elementwiseCost;
  return text;
}

std::string describe(const Schedule &s) {
  std::string text = llvm::formatv("tile {0}x{1}x{2} block {3}x{4}", s.rows, s.columns, s.depth,
                                   s.blockRows, s.blockColumns);
  if (s.threadRows * s.threadColumns > 1)
    text += llvm::formatv(" threads {0}x{1} stages {2}", s.threadRows, s.threadColumns, s.stages);
  for (auto [name, value] : {std::pair{"band", s.bandRows}, {"vector", s.vectorWidth}})
    if (value)
      text += llvm::formatv(" {0} {1}", name, *value);
  return text;
}

/// What the passes before tiling have acted on.
auto commitments(const Workload &work, const Schedule &s) {
  using enum Workload::Kind;
  bool isPacked = llvm::is_contained({Product, Recurrence, BlockProduct}, work.kind);
  return std::tuple(isPacked ? s.panelColumns.value_or(s.columns) : 0, s.depthGroup,
                    s.multipliesStored, s.segment);
}

} // namespace

void setTuning(ModuleOp module, const Choices &choices, size_t trial) {
  Builder b(module);
  NamedAttrList named;
  for (const auto &[workload, schedule] : choices)
    named.append(workload, b.getStringAttr(schedule));
  module->setAttr(choicesAttribute, named.getDictionary(b.getContext()));
  module->setAttr(trialAttribute, b.getI64IntegerAttr(int64_t(trial)));
}

Schedule chooseSchedule(const Target &target, const Workload &work, func::FuncOp kernel) {
  Schedule usual = target.schedule(work);
  auto module = kernel->getParentOfType<ModuleOp>();
  if (!module || !module->hasAttr(choicesAttribute))
    return usual;

  llvm::MapVector<StringAttr, Schedule> offers;
  auto text = [&](const auto &thing) {
    return StringAttr::get(kernel.getContext(), describe(thing));
  };
  offers.try_emplace(text(usual), usual);
  for (const Schedule &other : target.alternatives(work))
    if (commitments(work, other) == commitments(work, usual))
      offers.try_emplace(text(other), other);
  if (offers.size() == 1)
    return usual;

  auto *chosen = offers.end();
  if (auto known =
          module->getAttrOfType<DictionaryAttr>(choicesAttribute).getAs<StringAttr>(text(work)))
    chosen = offers.find(known);
  else if (size_t trial = module->getAttrOfType<IntegerAttr>(trialAttribute).getInt();
           trial < offers.size())
    chosen = offers.begin() + trial;
  if (chosen == offers.end())
    chosen = offers.begin();

  NamedAttrList taken(kernel->getAttrOfType<DictionaryAttr>(choicesAttribute));
  taken.set(text(work), chosen->first);
  kernel->setAttr(choicesAttribute, taken.getDictionary(kernel.getContext()));
  return chosen->second;
}

Choices choicesOf(func::FuncOp kernel) {
  Choices choices;
  for (NamedAttribute named :
       NamedAttrList(kernel->getAttrOfType<DictionaryAttr>(choicesAttribute)))
    choices[named.getName().str()] = cast<StringAttr>(named.getValue()).str();
  return choices;
}

} // namespace corbel
