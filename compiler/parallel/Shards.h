// Computes one device's part of a tensor from parts of its operands.
//
// All devices run one program, and differ only in their weights. Asking for a part of a result asks
// for the parts of the operands that it depends on, down to the weights, much as the Emitter does
// for a tile. A product passes a request for some columns on to its weights and takes its left side
// whole, which is where a request usually ends.

#pragma once

#include "compiler/constants/Weights.h"

namespace corbel {

/// Device `d` has `length` elements along `axis`, from `start + d * length` on.
struct Window {
  int64_t axis, start, length;
};

struct Shard {
  mlir::Value tensor;
  /// Whether it comes from a product with a part of some weights, and so saves each device work.
  bool isSplit = false;
};

class Shards {
public:
  Shards(mlir::Block &block, int64_t devices);

  /// Built beside the operation that defines `tensor`, which stays as it is.
  Shard of(mlir::Value tensor, Window window);
  /// The window that deals out a whole axis, if its size is known and divides.
  std::optional<Window> across(mlir::Value tensor, int64_t axis) const;

  /// Whether it is a product whose right side is one matrix that depends on no input.
  bool multipliesWeights(mlir::Operation *op) const;

  /// Some columns of such a product.
  Shard splitColumns(mlir::Operation *op, Window window);

  /// Otherwise only the products that have been split already pass requests on.
  bool splitsProducts = true;

private:
  /// Nothing if the operation needs more than a window of an operand.
  std::optional<Shard> compute(mlir::Operation *op, Window window);
  std::optional<Shard> throughView(graph::ViewOp op, Window window);
  std::optional<Shard> throughConcat(graph::ConcatOp op, Window window);
  /// A copy of `op` on the window of each operand along `axisOf` it, or on all of one that has
  /// none.
  Shard rebuild(mlir::Operation *op, Window window,
                llvm::function_ref<std::optional<int64_t>(mlir::OpOperand &)> axisOf);
  /// Picks the part out of the whole tensor.
  mlir::Value cut(mlir::Value tensor, Window window);

  int64_t devices;
  Weights weights;
  llvm::DenseSet<mlir::Value> constants;
  llvm::DenseMap<std::tuple<mlir::Value, int64_t, int64_t, int64_t>, Shard> known;
};

} // namespace corbel
