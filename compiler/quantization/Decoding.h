// A tensor of floats that is a short elementwise formula of stored codes and their parameters, as
// `(codes - zeroPoint) * scale` is.

#pragma once

#include "compiler/simplify/Access.h"

namespace corbel {

/// Weights up to this size stay in the first cache even as floats.
constexpr int64_t maxExpandedElements = 4096;

class Decoding {
public:
  explicit Decoding(mlir::Value tensor) : tensor(tensor) {}

  /// Whether the formula is short, and all that it reads is codes or is smaller than the tensor.
  bool savesMemory() const;

  /// Whether `input` has a code of 8 bits or fewer for each element.
  bool isCodes(const simplify::Access &input) const;

  /// The same formula, on what `replace` gives for each input. That has the tensor's shape.
  mlir::Value rebuild(mlir::OpBuilder &builder,
                      llvm::function_ref<mlir::Value(const simplify::Access &)> replace) const;

private:
  bool isFullSize(const simplify::Access &access) const;
  bool isInput(const simplify::Access &access) const;

  mlir::Value tensor;
};

} // namespace corbel
