// Weights of the usual form, `float(codes - zeroPoint) * scale`, in the two parts that let a
// product decode them in three or four instructions a vector, where the formula as it stands takes
// seven.

#pragma once

#include "compiler/simplify/Access.h"
#include "compiler/tiling/Emitter.h"

namespace corbel {

class LinearCodes {
public:
  /// The codes must be stored: an argument of a kernel, or packed before there are kernels.
  static std::optional<LinearCodes> match(mlir::Value weights);

  /// A tile of `float(codes - zeroPoint)`.
  mlir::Value centered(tile::Builder &b, const Emitter &emitter, IndexRef index,
                       const Site &site) const;
  mlir::Value scale(Emitter emitter, IndexRef index, const Site &site) const {
    return emitter.emit(scales.tensor, applyMap(scales.index, index), site);
  }
  bool scaleVariesAlong(Expr variable, IndexRef index) const;
  bool zeroVariesAlong(Expr variable, IndexRef index) const;

  mlir::Type codeType() const { return graph::elementTypeOf(stored.tensor); }
  /// The buffer of the codes, and the byte in it that holds one.
  std::pair<mlir::Value, Expr> byteOf(const Emitter &emitter, IndexRef index) const;
  /// A tile of bytes, each with a code in its low bits.
  mlir::Value codes(tile::Builder &b, const Emitter &emitter, IndexRef index,
                    const Site &site) const;
  /// A tile of the zero points as f32, which `constantZero` makes needless.
  mlir::Value zero(tile::Builder &b, Emitter emitter, IndexRef index, const Site &site) const;
  std::optional<double> constantZero() const;

private:
  LinearCodes(simplify::Access stored, std::optional<simplify::Access> zeroPoints,
              simplify::Access scales)
      : stored(std::move(stored)), zeroPoints(std::move(zeroPoints)), scales(std::move(scales)) {}

  /// The bytes that hold a tile of codes, and each code's lowest bit there.
  std::pair<mlir::Value, Expr> load(tile::Builder &b, const Emitter &emitter, IndexRef index,
                                    const Site &site) const;

  simplify::Access stored;
  std::optional<simplify::Access> zeroPoints;
  simplify::Access scales;
};

} // namespace corbel
