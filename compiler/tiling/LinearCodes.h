// Weights of the usual form, `float(codes - zeroPoint) * scale`, in the two parts that let a
// product decode them in three or four instructions a vector, where the formula as it stands takes
// seven.

#pragma once

#include "compiler/simplify/Access.h"
#include "compiler/tiling/Emitter.h"

namespace corbel {

class LinearCodes {
public:
  /// `weights` is a tensor of a kernel, whose arguments the codes must be among.
  static std::optional<LinearCodes> match(mlir::Value weights);

  /// A tile of `float(codes - zeroPoint)`.
  mlir::Value centered(tile::Builder &b, Emitter emitter, IndexRef index, const Site &site) const;
  mlir::Value scale(Emitter emitter, IndexRef index, const Site &site) const {
    return emitter.emit(scales.tensor, applyMap(scales.index, index), site);
  }
  bool scaleVariesAlong(Expr variable, IndexRef index) const;

private:
  LinearCodes(simplify::Access codes, std::optional<simplify::Access> zeroPoints,
              simplify::Access scales)
      : codes(std::move(codes)), zeroPoints(std::move(zeroPoints)), scales(std::move(scales)) {}

  simplify::Access codes;
  std::optional<simplify::Access> zeroPoints;
  simplify::Access scales;
};

} // namespace corbel
