// A scalar or vector value whose operators build `arith` operations, so that an expansion reads
// like its formula. Floats, integers and conditions are all Numbers.

#pragma once

#include "mlir/IR/Builders.h"

#include <cmath>
#include <variant>

namespace corbel::expansion {

class Number {
public:
  Number(mlir::ImplicitLocOpBuilder &builder, mlir::Value value)
      : builder(&builder), value(value) {}

  mlir::Value getValue() const { return value; }
  mlir::Builder &getBuilder() const { return *builder; }
  mlir::Type elementType() const;
  bool isF32() const { return elementType().isF32(); }
  /// Of a float: the width of its fraction field, and the bias of its exponent field.
  int fractionBits() const;
  int exponentBias() const;

  /// A constant of this number's type.
  Number constant(double real) const;
  Number constant(int64_t integer) const;

  /// The representation of a float, and the float that has a representation.
  Number bits() const;
  Number asFloat(mlir::Type element) const;
  /// Converts between floats, from a signed integer to a float, or between unsigned integers.
  Number to(mlir::Type element) const;

  template <typename Op, typename... Arguments> Number build(Arguments... arguments) const {
    return {*builder, Op::create(*builder, arguments...)};
  }

private:
  mlir::Type withElement(mlir::Type element) const;

  mlir::ImplicitLocOpBuilder *builder;
  mlir::Value value;
};

/// A Number, or a literal that takes the type of the Number beside it.
class Operand {
public:
  Operand(Number number) : content(number) {}
  Operand(double real) : content(real) {}
  Operand(std::integral auto integer) : content(int64_t(integer)) {}

  Number beside(const Operand &other) const;

private:
  std::variant<Number, double, int64_t> content;
};

Number operator+(Operand a, Operand b);
Number operator-(Operand a, Operand b);
Number operator*(Operand a, Operand b);
Number operator/(Operand a, Operand b);
Number operator-(Number a);

Number operator&(Operand a, Operand b);
Number operator|(Operand a, Operand b);
Number operator^(Operand a, Operand b);
Number operator<<(Number a, int count);
/// Shifts zeros in.
Number operator>>(Number a, int count);

/// Integers compare as signed. With a NaN, only `!=` holds.
Number operator<(Operand a, Operand b);
Number operator>(Operand a, Operand b);
Number operator==(Operand a, Operand b);
Number operator!=(Operand a, Operand b);

Number select(Number condition, Operand ifTrue, Operand ifFalse);
/// These keep NaN, and cost one instruction a bound.
Number atMost(Number x, double high);
Number clamp(Number x, double low, double high);

Number abs(Number x);
Number copySign(Number magnitude, Number sign);
/// `a * b + c`, rounded once or twice as the target likes.
Number fma(Number a, Operand b, Operand c);
/// The coefficients ascend by degree.
Number polynomial(Number x, llvm::ArrayRef<double> coefficients);

/// Adding this to a float of modest size rounds it to an integer, which the sum's low bits hold.
inline double roundingShift(Number like) { return std::ldexp(1.5, like.fractionBits()); }

} // namespace corbel::expansion
