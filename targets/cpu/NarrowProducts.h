// Sums of products of four bytes, or of two shorts or bfloats, into each 32-bit lane.

#pragma once

#include "dialects/tile/Builder.h"
#include "targets/cpu/Machine.h"

namespace corbel::cpu {

/// What the dot multiplies, if an extension has an instruction for that.
std::optional<Narrow> operandsOf(tile::DotOp dot);

class NarrowProducts {
public:
  /// `leftFormat` is bf16, i16, or a byte of either signedness. Bytes on the right are signed.
  NarrowProducts(tile::Builder &b, const Machine &machine, mlir::Type leftFormat);

  /// Whether one instruction does it. Otherwise the even and the odd elements take a pass each.
  bool isNative() const;
  /// Whether it can take its left operand from a lane. bfdot could, but LLVM does not select that.
  bool picksLanes() const { return isNative() && !leftFormat.isBF16(); }
  int64_t passes() const { return isNative() ? 1 : 2; }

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
  mlir::Type leftFormat;
};

/// The same bits, as a vector of `element`.
mlir::Value reinterpret(tile::Builder &b, mlir::Value vector, mlir::Type element);

} // namespace corbel::cpu
