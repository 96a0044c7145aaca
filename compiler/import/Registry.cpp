// The table of operators.

#include "compiler/import/Registry.h"

#include "compiler/import/Limits.h"

using namespace llvm;

namespace corbel::importer {

const Registry &Registry::get() {
  static const Registry registry = [] {
    Registry all;
    for (auto addFamily :
         {addActivations,  addArithmetic, addAttention,       addContainers,  addControlFlow,
          addConvolutions, addCumulative, addDeterminant,     addEinsum,      addFourier,
          addGenerators,   addIndexing,   addLinearAttention, addLosses,      addNormalizations,
          addPools,        addProducts,   addQuantization,    addRandom,      addRecurrent,
          addReductions,   addRegions,    addReshaping,       addResizing,    addSampling,
          addScattering,   addSelection,  addSlicing,         addTrigonometry})
      addFamily(all);
    for (auto addFamily : {addGGUF, addPacking, addQuantizedOperators, addQuantizedWeights})
      addFamily(all);
    for (auto addFamily : {addDetection, addStrings})
      addFamily(all);
    // These build on the operators above.
    for (auto addFamily :
         {addMicrosoftAttention, addMicrosoftFusions, addMicrosoftNormalizations, addRetired})
      addFamily(all);
    return all;
  }();
  return registry;
}

void Registry::add(StringRef name, int64_t since, std::function<Results(Node &)> build,
                   StringRef limits) {
  addGeneral(
      name, since,
      [build = std::move(build)](Node &node) { return llvm::to_vector_of<Datum, 0>(build(node)); },
      limits);
}

void Registry::addGeneral(StringRef name, int64_t since, std::function<Data(Node &)> build,
                          StringRef limits) {
  operators[name][since] = {std::move(build), limits};
}

void Registry::addFormula(StringRef name, int64_t since, Tensor (*formula)(Node &, Tensor),
                          StringRef limits) {
  auto build = [=](Node &node) {
    Tensor x = node.input(0);
    return formula(node, x.real()).cast(x.type());
  };
  add(name, since, build, limits);
}

const Operator *Registry::find(StringRef name, int64_t opset) const {
  auto versions = operators.find(name);
  if (versions == operators.end())
    return nullptr;
  auto later = versions->second.upper_bound(opset);
  return later == versions->second.begin() ? nullptr : &std::prev(later)->second;
}

void Registry::printTable(raw_ostream &os) const {
  os << "| operator | opsets | limits |\n|---|---|---|\n";
  for (const auto &[name, versions] : operators) {
    // Other domains have had only one version.
    std::string last = name.contains('.') ? "" : "–" + std::to_string(newestOpset);
    os << formatv("| {0} | {1}{2} | {3} |\n", name, versions.begin()->first, last,
                  versions.rbegin()->second.limits);
  }
}

} // namespace corbel::importer
