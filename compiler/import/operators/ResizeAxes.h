// What Resize and Upsample do to each axis: its new size, and where each new position comes from.
//
// Where the scale and the region follow from shapes, a coordinate is an exact fraction of the
// output's index, so a tap is a view and no rounding decides a tie. Where they depend on data, the
// same formula is computed in floats.

#pragma once

#include "compiler/import/Node.h"

namespace corbel::importer {

template <typename Number> struct Ratio {
  Number numerator, denominator;
};

struct ResizeAxis {
  /// The region of interest is rounded to as many decimals as a float has.
  static constexpr int64_t regionUnit = 10'000'000;

  int64_t number;
  Expr input, output;
  Ratio<Expr> scale{1, 1};
  /// The region of interest, in `regionUnit`s of the input.
  Expr start = 0, end = regionUnit;
  /// Float32 scalars that take the place of those above, if they depend on data.
  Tensor scaleData, startData, endData;

  bool isExact() const { return !scaleData && !startData; }
  /// The scale as a float32 scalar, in either case.
  Tensor realScale(Builder &builder) const;

  /// The input coordinate of output position `i`, if the axis is exact.
  Ratio<Expr> sourceOf(const Node &node, Expr i) const;
  /// The float32 input coordinates of all output positions, if it is not.
  Tensor sources(const Node &node) const;
};

/// Before opset 11 there was no choice of coordinates or of rounding.
inline bool isLegacyResize(const Node &node) { return node.opset < 11; }
bool cropsAndResizes(const Node &node);

/// The axes of the node's first input that may change.
llvm::SmallVector<ResizeAxis> resizedAxes(const Node &node);

} // namespace corbel::importer
