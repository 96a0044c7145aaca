// Guesses which tensors 16-bit floats can hold.
//
// Nothing bounds a model's activations, so asking for 16 bits is the user's word that they are of a
// moderate size. What follows from that word is worked out here: a mask of -1e9, a square or a
// position is not covered by it, and the result of a norm always is.

#pragma once

#include "compiler/simplify/Analysis.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace corbel {

struct Estimate {
  /// In a sum or a selection, the later of two kinds prevails.
  enum class Kind : uint8_t {
    Constant,
    Count,      ///< Made of integers and constants alone, as positions are: every digit matters.
    Activation, ///< Made of data, and as far from `size` as data usually is.
    Unbounded,  ///< A square, an exponential, a reciprocal or a running sum.
  };

  Kind kind = Kind::Activation;
  /// Of the larger finite elements, where an activation's are 1.
  double size = 1;

  bool fitsHalves() const;
};

class Estimates {
public:
  /// Covers `main` and the functions that it calls.
  explicit Estimates(mlir::ModuleOp module);

  /// A constant is evaluated when it is first asked for.
  Estimate of(mlir::Value tensor);
  bool isConstant(mlir::Value tensor) const { return constants.contains(tensor); }

private:
  llvm::SmallVector<Estimate> visit(mlir::func::FuncOp function, llvm::ArrayRef<Estimate> inputs);
  void visitCall(mlir::Operation *op, llvm::ArrayRef<mlir::FlatSymbolRefAttr> callees);
  double measure(mlir::Value constant);
  Estimate joined(mlir::ValueRange tensors);
  Estimate estimateInteger(mlir::Operation *op);
  Estimate estimateFloat(mlir::Operation *op);
  Estimate estimateMap(graph::MapOp op);
  Estimate estimateQuotient(mlir::Value dividend, mlir::Value divisor);

  mlir::SymbolTable functions;
  simplify::ValueSet constants;
  llvm::DenseMap<mlir::Value, Estimate> known;
};

} // namespace corbel
