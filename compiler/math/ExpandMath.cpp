// The expand-math pass: finds the operations that would need a library, and replaces them.

#include "compiler/Passes.h"
#include "compiler/math/Functions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace corbel {

#define GEN_PASS_DEF_EXPANDMATH
#include "compiler/Passes.h.inc"

namespace {

using expansion::Number;
using Function = Number (*)(Number);

bool isWide(Type type) { return type.isF32() || type.isF64(); }
bool isNarrow(Type type) { return type.isF16() || type.isBF16(); }

/// Whether results far from 1 count for nothing, as in attention's weights and in y / (1 + exp(x)).
bool ignoresExtremes(math::ExpOp op) {
  auto dividesBy = [](OpOperand &use) {
    return isa<arith::DivFOp>(use.getOwner()) && use.getOperandNumber() == 1;
  };
  auto isLogistic = [&](Operation *user) {
    return isa<arith::AddFOp>(user) && llvm::all_of(user->getUses(), dividesBy) &&
           llvm::any_of(user->getOperands(), [](Value x) { return matchPattern(x, m_OneFloat()); });
  };
  return bitEnumContainsAll(op.getFastmath(), arith::FastMathFlags::afn) ||
         llvm::all_of(op->getUsers(), isLogistic);
}

struct ExpandMath : impl::ExpandMathBase<ExpandMath> {
  using Base::Base;

  void runOnOperation() override {
    getOperation()->walk([&](Operation *op) {
      if (op->getNumOperands() == 0 || op->getNumResults() != 1)
        return;
      ImplicitLocOpBuilder builder(op->getLoc(), op);
      if (std::optional<Number> result = expand(op, builder)) {
        op->getResult(0).replaceAllUsesWith(result->getValue());
        op->erase();
      }
    });
  }

  std::optional<Number> expand(Operation *op, ImplicitLocOpBuilder &builder) {
    Number x(builder, op->getOperand(0));
    Type from = x.elementType(), to = getElementTypeOrSelf(op->getResult(0));
    if (isa<arith::ExtFOp>(op) && isWide(to) && isNarrow(from) && !isNative(from, to))
      return widen(x).to(to);
    if (isa<arith::TruncFOp>(op) && isWide(from) && isNarrow(to) && !isNative(to, from))
      return narrow(from.isF32() ? x : roundToOdd(x), to);
    if (!isWide(from) ||
        (avoidF64 && from.isF32() && isa<math::SinOp, math::CosOp, math::PowFOp>(op)))
      return std::nullopt;
    if (isa<math::PowFOp>(op))
      return pow(x, Number(builder, op->getOperand(1)));
    Function function = functionOf(op);
    return function ? std::optional(function(x)) : std::nullopt;
  }

  Function functionOf(Operation *op) {
    return TypeSwitch<Operation *, Function>(op)
        .Case([](math::ExpOp exp) {
          return ignoresExtremes(exp) ? expansion::quickExp : expansion::exp;
        })
        .Case([](math::LogOp) { return expansion::log; })
        .Case([](math::TanhOp) { return expansion::tanh; })
        .Case([](math::ErfOp) { return expansion::erf; })
        .Case([](math::SinOp) { return expansion::sin; })
        .Case([](math::CosOp) { return expansion::cos; })
        .Case([&](math::RoundEvenOp) { return expandRounding ? expansion::roundEven : nullptr; })
        .Case([&](math::FloorOp) { return expandRounding ? expansion::floor : nullptr; })
        .Case([&](math::CeilOp) { return expandRounding ? expansion::ceil : nullptr; })
        .Default([](Operation *) { return nullptr; });
  }

  bool isNative(Type narrow, Type wide) { return narrow.isF16() && wide.isF32() && !expandF16; }

  Number widen(Number x) {
    if (x.elementType().isBF16())
      return fromBFloat16(x);
    return expandF16 ? fromHalf(x) : x.to(x.getBuilder().getF32Type());
  }

  Number narrow(Number x, Type type) {
    if (type.isBF16())
      return toBFloat16(x);
    return expandF16 ? toHalf(x) : x.to(type);
  }
};

} // namespace
} // namespace corbel
