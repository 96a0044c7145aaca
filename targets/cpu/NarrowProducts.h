// Sums of products of four bytes, or of two shorts or bfloats, into each 32-bit lane.

#pragma once

#include "dialects/tile/Builder.h"
#include "targets/cpu/Machine.h"

namespace corbel::cpu {

/// What the dot multiplies, if an extension has an instruction for that.
std::optional<Narrow> operandsOf(tile::DotOp dot);

class NarrowProducts {
public:
  /// The formats are bf16, i16, or bytes of which one side is signed. A byte may hold a nibble.
  NarrowProducts(tile::Builder &b, const Machine &machine, tile::DotOp dot, int64_t lanes);

  /// Whether one instruction does it. Otherwise the even and the odd elements take a pass each.
  bool isNative() const;
  /// Whether it can take its left operand from a lane. bfdot could, but LLVM does not select that.
  bool picksLanes() const { return isNative() && !leftFormat.isBF16(); }
  int64_t passes() const { return isNative() || sumsInShorts ? 1 : 2; }

  /// What a dot accumulates in, and its result from that.
  mlir::Value start(mlir::Value accumulator);
  mlir::Value finish(mlir::Value sums, mlir::Value accumulator);
  /// Adds one pass's products to `sums`. Each operand has 32 bits for each sum.
  mlir::Value accumulate(int64_t pass, mlir::Value left, mlir::Value right, mlir::Value sums);

private:
  mlir::Value instruction(mlir::Value left, mlir::Value right, mlir::Value sums);
  mlir::Value extendBytes(int64_t pass, mlir::Value bytes, bool isSigned);
  mlir::Value extendBFloats(int64_t pass, mlir::Value bfloats);
  mlir::Value multiplyPairs(mlir::Value left, mlir::Value right);
  mlir::Value call(const llvm::Twine &intrinsic, mlir::Type result, mlir::ValueRange operands);

  tile::Builder &b;
  const Machine &machine;
  mlir::Type leftFormat, rightFormat;
  /// Whether pmaddubsw multiplies, and its pairs are added to each other only at the end.
  bool sumsInShorts;
};

/// The same bits, as a vector of `element`.
mlir::Value reinterpret(tile::Builder &b, mlir::Value vector, mlir::Type element);

} // namespace corbel::cpu
