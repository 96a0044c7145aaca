// The right operand of a product, stored in the order in which its kernel reads it.

#pragma once

#include "compiler/layout/Product.h"

namespace corbel {

struct PanelShape {
  /// The columns of a panel.
  int64_t width;
  /// How many neighbours along the depth lie together, in each column.
  int64_t group = 1;
  /// The tensor is the same for this many steps of the depth, and one of them is stored.
  int64_t run = 1;
  /// This many groups in a row share their bytes, so that a shift and a mask give a whole group.
  int64_t planes = 1;
};

/// `rhs`, which is [batch, depth..., columns], stored as [batch, panels, depth..., width, group,
/// planes], and viewed as a tensor of `shape` whose elements are at `to` in `rhs`.
mlir::Value viewPanels(mlir::OpBuilder &builder, mlir::Location location, mlir::Value rhs,
                       PanelShape panel, ShapeRef shape, Index to);

/// `rhs`, which has the shape of the product's right operand, stored so and viewed as it was.
mlir::Value packPanels(mlir::OpBuilder &builder, const Product &product, mlir::Value rhs,
                       PanelShape panel);

/// The right operand, which is a `Decoding`, with its codes and their parameters all in panels.
mlir::Value packDecodedPanels(mlir::OpBuilder &builder, const Product &product, PanelShape panel);

} // namespace corbel
