// Activation functions, for the operators that have one built in.

#pragma once

#include "compiler/import/Tensor.h"

namespace corbel::importer {

inline Tensor sigmoid(Tensor x) { return 1 / (1 + exp(-x)); }
Tensor gelu(Tensor x);
/// GELU's approximation by tanh.
Tensor fastGelu(Tensor x);

/// An activation that an attribute can name, with up to two parameters.
struct Activation {
  struct Parameter {
    /// The attribute of the operator of the same name.
    llvm::StringRef name;
    double fallback;
  };

  /// Fails if there is none. Case is ignored.
  static const Activation &named(llvm::StringRef name);

  /// Parameters that are missing from the end take their fallbacks.
  Tensor operator()(Tensor x, llvm::ArrayRef<double> given = {}) const;

  llvm::StringRef name;
  Tensor (*formula)(Tensor x, double alpha, double beta);
  llvm::SmallVector<Parameter, 2> parameters = {};
};

} // namespace corbel::importer
