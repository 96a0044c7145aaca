// Sums of products of unsigned by signed bytes, four to a 32-bit lane.

#pragma once

#include "dialects/tile/Builder.h"

namespace corbel::cpu {

class ByteProducts {
public:
  static constexpr int64_t group = 4;
  /// `registerLanes` is the i32 lanes of the widest register that the instructions have.
  ByteProducts(tile::Builder &b, int64_t registerLanes, bool hasVNNI)
      : b(b), registerLanes(registerLanes), hasVNNI(hasVNNI) {}

  /// How many times `accumulate` must be called to cover all four bytes.
  int64_t passes() const { return hasVNNI ? 1 : 2; }

  /// Adds one pass's products to `sums`, exactly. `left` is 4 bytes, and `right` 4 for each sum.
  mlir::Value accumulate(int64_t pass, mlir::Value left, mlir::Value right, mlir::Value sums);

private:
  mlir::Value reinterpret(mlir::Value vector, int64_t bits);
  mlir::Value multiplyPairs(mlir::Value left, mlir::Value right);

  tile::Builder &b;
  int64_t registerLanes;
  bool hasVNNI;
};

} // namespace corbel::cpu
