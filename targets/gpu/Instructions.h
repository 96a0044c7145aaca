// What a vendor spells in its own way. Each function emits LLVM's intrinsics for one thread.

#pragma once

#include "dialects/tile/Builder.h"
#include "targets/gpu/MatrixInstruction.h"

namespace corbel::gpu {

/// LLVM numbers these alike for every vendor.
constexpr unsigned globalSpace = 1, localSpace = 3;

class Instructions {
public:
  virtual ~Instructions() = default;

  /// Both are i32.
  virtual mlir::Value threadId(tile::Builder &b) const = 0;
  virtual mlir::Value workgroupId(tile::Builder &b) const = 0;
  /// Orders the workgroup's accesses to local and to global memory.
  virtual void barrier(tile::Builder &b) const = 0;
  /// Whether a launch gives the size of local memory, and not the code.
  virtual bool sizesLocalMemoryAtLaunch() const = 0;

  /// The i32 `word` of the lane whose number is this one's xor `distance`, a power of two. The
  /// workgroup has `threads`, which may be less than a wave.
  virtual mlir::Value exchange(tile::Builder &b, mlir::Value word, int64_t distance,
                               int64_t threads) const = 0;

  /// The hardware's 2^x of an f32, within 2 ulp, and with no subnormal results.
  virtual mlir::Value exp2(tile::Builder &b, mlir::Value x) const = 0;

  /// `rows` has the i32 words of each own row in turn, and `sums` the scalars of each.
  virtual tile::Values multiply(tile::Builder &b, const MatrixInstruction &instruction,
                                mlir::ValueRange rows, mlir::ValueRange column,
                                mlir::ValueRange sums) const = 0;

  /// Keeps the compiler from moving instructions past this point, and has `results` computed
  /// before it. It is only a matter of speed.
  virtual void keepOrder(tile::Builder &b, mlir::ValueRange results) const {}

  /// Starts to copy 4, 8 or 16 aligned bytes from global to local memory, or zeros if the i1
  /// `isWanted` is false.
  virtual void startCopy(tile::Builder &b, mlir::Value to, mlir::Value from, int64_t bytes,
                         mlir::Value isWanted) const {}
  /// Closes a group of this thread's copies.
  virtual void commitCopies(tile::Builder &b) const {}
  /// Waits for all groups but the latest `pending`.
  virtual void awaitCopies(tile::Builder &b, int64_t pending) const {}

  /// Four 8 × 8 matrices of 16-bit elements from local memory, as a word of each. Every lane gives
  /// the address of one row.
  virtual tile::Values loadMatrices(tile::Builder &b, mlir::Value row, bool transposes) const {
    return {};
  }
};

/// Calls the intrinsic `name`, and returns its results.
tile::Values callIntrinsic(tile::Builder &b, const llvm::Twine &name, mlir::TypeRange results,
                           mlir::ValueRange arguments);
mlir::Value int32(tile::Builder &b, int64_t value);
/// The bits of some scalars or vectors, one after another, as a `type`.
mlir::Value reinterpret(tile::Builder &b, mlir::ValueRange parts, mlir::Type type);
/// The elements of a vector, or a scalar itself.
tile::Values elementsOf(tile::Builder &b, mlir::Value value);
/// The reverse.
mlir::Value vectorOf(tile::Builder &b, mlir::ValueRange elements);

} // namespace corbel::gpu
