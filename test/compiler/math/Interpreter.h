// Runs the expansion of one scalar operation. It knows only what an expansion may contain.

#pragma once

#include "mlir/IR/BuiltinOps.h"

#include <functional>

namespace corbel::test {

class Interpreter {
public:
  /// `operation` has the operands %x and %y, of type `from`. Everything optional is expanded too.
  Interpreter(llvm::StringRef operation, llvm::StringRef from, llvm::StringRef to, bool fused);

  /// Values go in and out as their bits.
  uint64_t run(uint64_t x, uint64_t y = 0);
  /// Whether the last run multiplied its way to a denormal, or underflowed.
  bool underflowed() const { return sawUnderflow; }

private:
  using Function = std::function<uint64_t(uint64_t, uint64_t, uint64_t)>;
  struct Instruction {
    Function function;
    std::array<size_t, 3> operands;
  };

  template <typename Real> Function floatFunction(mlir::Operation *op);
  Function functionOf(mlir::Operation *op);

  bool fused;
  bool sawUnderflow = false;
  std::vector<Instruction> instructions;
  std::vector<uint64_t> registers;
  size_t result = 0;
};

template <typename Real>
using BitsOf = std::conditional_t<sizeof(Real) == sizeof(uint32_t), uint32_t, uint64_t>;
template <typename Real> uint64_t toBits(Real x) { return std::bit_cast<BitsOf<Real>>(x); }
template <typename Real> Real fromBits(uint64_t x) { return std::bit_cast<Real>(BitsOf<Real>(x)); }

} // namespace corbel::test
