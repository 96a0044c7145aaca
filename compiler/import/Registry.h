// The table from an operator's domain, name and opset to the function that builds it.

#pragma once

#include "compiler/import/Node.h"

namespace corbel::importer {

struct Operator {
  std::function<Data(Node &)> build;
  /// What is not supported, for the table in the documentation.
  llvm::StringRef limits;
};

class Registry {
public:
  static const Registry &get();

  /// `build` serves from opset `since` until a later entry for the same name takes over. Outside
  /// the default domain, `name` starts with the domain and a dot.
  void add(llvm::StringRef name, int64_t since, std::function<Results(Node &)> build,
           llvm::StringRef limits = {});

  /// An operator that may give sequences or optionals.
  void addGeneral(llvm::StringRef name, int64_t since, std::function<Data(Node &)> build,
                  llvm::StringRef limits = {});

  /// An operator that computes on its first input in floats of at least 32 bits, and gives a result
  /// of that input's type.
  void addFormula(llvm::StringRef name, int64_t since, Tensor (*formula)(Node &, Tensor),
                  llvm::StringRef limits = {});

  /// Null if there is none.
  const Operator *find(llvm::StringRef name, int64_t opset) const;

  /// Writes a Markdown table of all operators.
  void printTable(llvm::raw_ostream &os) const;

private:
  std::map<llvm::StringRef, std::map<int64_t, Operator>> operators;
};

/// One for each file in operators/.
void addActivations(Registry &registry);
void addArithmetic(Registry &registry);
void addAttention(Registry &registry);
void addContainers(Registry &registry);
void addControlFlow(Registry &registry);
void addConvolutions(Registry &registry);
void addCumulative(Registry &registry);
void addDetection(Registry &registry);
void addDeterminant(Registry &registry);
void addEinsum(Registry &registry);
void addFourier(Registry &registry);
void addGGUF(Registry &registry);
void addGenerators(Registry &registry);
void addIndexing(Registry &registry);
void addLinearAttention(Registry &registry);
void addLosses(Registry &registry);
void addMicrosoftAttention(Registry &registry);
void addMicrosoftFusions(Registry &registry);
void addMicrosoftNormalizations(Registry &registry);
void addNormalizations(Registry &registry);
void addPacking(Registry &registry);
void addPools(Registry &registry);
void addProducts(Registry &registry);
void addQuantization(Registry &registry);
void addRandom(Registry &registry);
void addQuantizedOperators(Registry &registry);
void addQuantizedWeights(Registry &registry);
void addRecurrent(Registry &registry);
void addReductions(Registry &registry);
void addRegions(Registry &registry);
void addReshaping(Registry &registry);
void addResizing(Registry &registry);
void addRetired(Registry &registry);
void addSampling(Registry &registry);
void addScattering(Registry &registry);
void addSelection(Registry &registry);
void addSlicing(Registry &registry);
void addStrings(Registry &registry);
void addTrigonometry(Registry &registry);

} // namespace corbel::importer
