// Turns an expansion into a list of closures over bits.

#include "test/compiler/math/Interpreter.h"

#include "compiler/Passes.h"

#include "mlir/Parser/Parser.h"

using namespace mlir;

namespace corbel::test {
namespace {

unsigned widthOf(Value value) { return value.getType().getIntOrFloatBitWidth(); }

template <typename Real, typename Formula> auto onFloats(Formula formula) {
  return [=](uint64_t a, uint64_t b, uint64_t) {
    return toBits<Real>(formula(fromBits<Real>(a), fromBits<Real>(b)));
  };
}

auto onBits(auto formula) {
  return [=](uint64_t a, uint64_t b, uint64_t) { return uint64_t(formula(a, b)); };
}

} // namespace

Interpreter::Interpreter(StringRef operation, StringRef from, StringRef to, bool fused)
    : fused(fused) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<arith::ArithDialect, func::FuncDialect, math::MathDialect>();
  std::string text = llvm::formatv("func.func @f(%x: {0}, %y: {0}) -> {1} {{ %r = {2} : {0} {3} "
                                   "return %r : {1} }",
                                   from, to, operation, from == to ? "" : ("to " + to).str());
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(text, &context);
  PassManager passes(&context);
  passes.addPass(createExpandMath({.expandRounding = true, .expandF16 = true}));
  if (!module || failed(passes.run(*module)))
    llvm::report_fatal_error("cannot expand " + operation);

  Block &body = cast<func::FuncOp>(module->front()).front();
  DenseMap<Value, size_t> numbers{{body.getArgument(0), 0}, {body.getArgument(1), 1}};
  for (Operation &op : body.without_terminator()) {
    Instruction &instruction = instructions.emplace_back(functionOf(&op));
    for (auto [number, operand] : llvm::zip(instruction.operands, op.getOperands()))
      number = numbers.at(operand);
    numbers.try_emplace(op.getResult(0), numbers.size());
  }
  registers.resize(numbers.size());
  result = numbers.at(body.getTerminator()->getOperand(0));
}

uint64_t Interpreter::run(uint64_t x, uint64_t y) {
  sawUnderflow = false;
  registers[0] = x;
  registers[1] = y;
  size_t next = 2;
  for (const auto &[function, in] : instructions)
    registers[next++] = function(registers[in[0]], registers[in[1]], registers[in[2]]);
  return registers[result];
}

template <typename Real> Interpreter::Function Interpreter::floatFunction(Operation *op) {
  auto multiply = [this](Real a, Real b) {
    Real product = a * b;
    sawUnderflow |= a != 0 && b != 0 && std::abs(product) < std::numeric_limits<Real>::min();
    return product;
  };
  return TypeSwitch<Operation *, Function>(op)
      .Case([](arith::AddFOp) { return onFloats<Real>(std::plus()); })
      .Case([](arith::SubFOp) { return onFloats<Real>(std::minus()); })
      .Case([&](arith::MulFOp) { return onFloats<Real>(multiply); })
      .Case([](arith::DivFOp) { return onFloats<Real>(std::divides()); })
      .Case([](arith::NegFOp) { return onFloats<Real>([](Real a, Real) { return -a; }); })
      .Case([](math::AbsFOp) { return onFloats<Real>([](Real a, Real) { return std::abs(a); }); })
      .Case([](math::CopySignOp) {
        return onFloats<Real>([](Real a, Real b) { return std::copysign(a, b); });
      })
      .Case([&](math::FmaOp) {
        return [multiply, fused = fused](uint64_t x, uint64_t y, uint64_t z) {
          Real a = fromBits<Real>(x), b = fromBits<Real>(y), c = fromBits<Real>(z);
          volatile Real rounded = multiply(a, b);
          return toBits<Real>(fused ? std::fma(a, b, c) : rounded + c);
        };
      })
      .Case([](arith::CmpFOp compare) {
        return onBits([predicate = compare.getPredicate()](uint64_t a, uint64_t b) {
          return applyCmpPredicate(predicate, APFloat(fromBits<Real>(a)),
                                   APFloat(fromBits<Real>(b)));
        });
      })
      .template Case<arith::ExtFOp, arith::TruncFOp>([&](auto convert) -> Function {
        using Other = std::conditional_t<std::is_same_v<Real, float>, double, float>;
        if (widthOf(convert) != 8 * sizeof(Other))
          return nullptr;
        return onBits([](uint64_t a, uint64_t) { return toBits(Other(fromBits<Real>(a))); });
      })
      .Default([](Operation *) { return nullptr; });
}

Interpreter::Function Interpreter::functionOf(Operation *op) {
  Value first = op->getNumOperands() == 0 ? op->getResult(0) : op->getOperand(0);
  unsigned width = widthOf(first);
  uint64_t mask = llvm::maskTrailingOnes<uint64_t>(widthOf(op->getResult(0)));
  auto wrapping = [=](auto formula) {
    return onBits([=](uint64_t a, uint64_t b) { return formula(a, b) & mask; });
  };
  Function function =
      TypeSwitch<Operation *, Function>(op)
          .Case([](arith::ConstantOp constant) {
            auto real = dyn_cast<FloatAttr>(constant.getValue());
            APInt bits = real ? real.getValue().bitcastToAPInt()
                              : cast<IntegerAttr>(constant.getValue()).getValue();
            return onBits([value = bits.getZExtValue()](uint64_t, uint64_t) { return value; });
          })
          .Case<arith::BitcastOp, arith::ExtUIOp, arith::TruncIOp>(
              [&](auto) { return wrapping([](uint64_t a, uint64_t) { return a; }); })
          .Case([&](arith::AddIOp) { return wrapping(std::plus()); })
          .Case([&](arith::SubIOp) { return wrapping(std::minus()); })
          .Case([&](arith::AndIOp) { return wrapping(std::bit_and()); })
          .Case([&](arith::OrIOp) { return wrapping(std::bit_or()); })
          .Case([&](arith::ShLIOp) { return wrapping([](auto a, auto b) { return a << b; }); })
          .Case([&](arith::ShRUIOp) { return wrapping([](auto a, auto b) { return a >> b; }); })
          .Case([&](arith::CmpIOp compare) {
            return onBits([width, predicate = compare.getPredicate()](uint64_t a, uint64_t b) {
              return applyCmpPredicate(predicate, APInt(width, a), APInt(width, b));
            });
          })
          .Case([](arith::SelectOp) {
            return [](uint64_t condition, uint64_t a, uint64_t b) { return condition ? a : b; };
          })
          .Case([&](arith::SIToFPOp convert) {
            return onBits([width, isF32 = convert.getType().isF32()](uint64_t a, uint64_t) {
              int64_t value = llvm::SignExtend64(a, width);
              return isF32 ? toBits(float(value)) : toBits(double(value));
            });
          })
          .Default([&](Operation *) -> Function {
            if (first.getType().isF32())
              return floatFunction<float>(op);
            return first.getType().isF64() ? floatFunction<double>(op) : nullptr;
          });
  if (!function)
    llvm::report_fatal_error("an expansion must not contain " + op->getName().getStringRef());
  return function;
}

} // namespace corbel::test
