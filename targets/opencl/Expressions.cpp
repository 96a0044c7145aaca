// OpenCL C for types, constants and elementwise operations.

#include "targets/opencl/Expressions.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"

using namespace mlir;
using llvm::formatv;

namespace corbel::opencl {
namespace {

bool isVector(Type type) { return isa<VectorType>(type); }
bool isBoolean(Type type) { return getElementTypeOrSelf(type).isInteger(1); }

unsigned bitsOf(Type type) {
  Type element = getElementTypeOrSelf(type);
  return element.isIndex() || element.isInteger(1) ? 32 : element.getIntOrFloatBitWidth();
}

std::string lanesOf(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? std::to_string(vector.getNumElements()) : "";
}

/// The signed integer type of the same size.
std::string signedName(Type type) {
  constexpr std::array names = {"char", "short", "int", "long"};
  return names.at(llvm::Log2_32(bitsOf(type) / 8)) + lanesOf(type);
}

std::string asSigned(Type type, StringRef x) { return formatv("as_{0}({1})", signedName(type), x); }
std::string asUnsigned(Type type, StringRef x) {
  return formatv("as_u{0}({1})", signedName(type), x);
}
std::string convert(StringRef to, StringRef x) { return formatv("convert_{0}({1})", to, x); }

std::string floatLiteral(double value, bool isDouble) {
  if (std::isnan(value))
    return isDouble ? "(double)NAN" : "NAN";
  if (std::isinf(value))
    return std::string(value < 0 ? "-" : "") + (isDouble ? "(double)INFINITY" : "INFINITY");
  std::string text;
  llvm::raw_string_ostream(text) << llvm::format(isDouble ? "%.17g" : "%.9g", value);
  return text + (text.find_first_of(".e") == std::string::npos ? ".0" : "") + (isDouble ? "" : "f");
}

/// Operations that are the same text for every type. {0} to {2} are the operands.
StringRef formOf(StringRef name) {
  return llvm::StringSwitch<StringRef>(name.split('.').second)
      .Cases({"addf", "addi"}, "{0} + {1}")
      .Cases({"subf", "subi"}, "{0} - {1}")
      .Cases({"mulf", "muli"}, "{0} * {1}")
      .Cases({"divf", "divui", "divsi"}, "{0} / {1}")
      .Cases({"remui", "remsi"}, "{0} % {1}")
      .Cases({"shrui", "shrsi"}, "{0} >> {1}")
      .Cases({"minui", "minsi"}, "min({0}, {1})")
      .Cases({"maxui", "maxsi"}, "max({0}, {1})")
      .Case("shli", "{0} << {1}")
      .Case("andi", "{0} & {1}")
      .Case("ori", "{0} | {1}")
      .Case("xori", "{0} ^ {1}")
      .Case("negf", "-({0})")
      // One expression, which the device contracts if that is faster.
      .Case("fma", "{0} * {1} + {2}")
      .Case("maxnumf", "fmax({0}, {1})")
      .Case("maximumf", "isnan({0}) | isgreater({0}, {1}) ? {0} : {1}")
      .Case("minimumf", "isnan({0}) | isless({0}, {1}) ? {0} : {1}")
      .Case("absf", "fabs({0})")
      .Case("roundeven", "rint({0})")
      .Case("powf", "pow({0}, {1})")
      .Case("copysign", "copysign({0}, {1})")
      .Default("");
}

std::string spell(StringRef form, ArrayRef<std::string> operands) {
  SmallVector<std::string, 3> all(operands);
  all.resize(3);
  return formatv(false, form.str().c_str(), all[0], all[1], all[2]);
}

/// The language gives a vector comparison lanes as wide as its operands'.
std::string comparison(Type operands, const std::string &test) {
  return isVector(operands) && bitsOf(operands) != 32 ? convert("int" + lanesOf(operands), test)
                                                      : test;
}

std::string compare(arith::CmpFOp op, ArrayRef<std::string> x) {
  constexpr std::array forms = {"isless({0}, {0})",
                                "{0} == {1}",
                                "{0} > {1}",
                                "{0} >= {1}",
                                "{0} < {1}",
                                "{0} <= {1}",
                                "islessgreater({0}, {1})",
                                "isordered({0}, {1})",
                                "!islessgreater({0}, {1})",
                                "!({0} <= {1})",
                                "!({0} < {1})",
                                "!({0} >= {1})",
                                "!({0} > {1})",
                                "{0} != {1}",
                                "isunordered({0}, {1})",
                                "!isless({0}, {0})"};
  return comparison(op.getLhs().getType(), spell(forms.at(size_t(op.getPredicate())), x));
}

std::string compare(arith::CmpIOp op, ArrayRef<std::string> x) {
  constexpr std::array symbols = {"==", "!=", "<", "<=", ">", ">=", "<", "<=", ">", ">="};
  arith::CmpIPredicate predicate = op.getPredicate();
  Type type = op.getLhs().getType();
  auto operand = [&](const std::string &name) {
    if (predicate >= arith::CmpIPredicate::slt && predicate <= arith::CmpIPredicate::sge)
      return asSigned(type, name);
    return isBoolean(type) ? asUnsigned(type, name) : name;
  };
  return comparison(
      type, formatv("{0} {1} {2}", operand(x[0]), symbols.at(size_t(predicate)), operand(x[1])));
}

std::string select(Type type, ArrayRef<std::string> x) {
  if (!isVector(type))
    return spell("{0} ? {1} : {2}", x);
  return formatv("select({0}, {1}, {2})", x[2], x[1],
                 bitsOf(type) == 32 ? x[0] : convert(signedName(type), x[0]));
}

std::optional<std::string> conversion(Operation *op, const std::string &x) {
  Type from = op->getOperand(0).getType(), to = op->getResult(0).getType();
  return TypeSwitch<Operation *, std::optional<std::string>>(op)
      .Case<arith::ExtUIOp, arith::UIToFPOp>(
          [&](auto) { return convert(typeName(to), isBoolean(from) ? x + " & 1" : x); })
      .Case<arith::ExtSIOp, arith::SIToFPOp>(
          [&](auto) { return convert(typeName(to), asSigned(from, x)); })
      .Case<arith::TruncIOp, arith::ExtFOp, arith::TruncFOp, arith::FPToUIOp, arith::IndexCastOp>(
          [&](auto) { return convert(typeName(to), x); })
      .Case([&](arith::FPToSIOp) { return asUnsigned(to, convert(signedName(to), x)); })
      .Case([&](arith::BitcastOp) { return formatv("as_{0}({1})", typeName(to), x).str(); })
      .Case([&](vector::BroadcastOp) {
        return formatv("({0})({1}{2})", typeName(to), isBoolean(to) ? "-" : "", x).str();
      })
      .Case([&](vector::ExtractOp extract) {
        return "(" + x + ")" + swizzle(extract.getStaticPosition()) + (isBoolean(to) ? " & 1" : "");
      })
      .Case([&](vector::ShuffleOp shuffle) { return "(" + x + ")" + swizzle(shuffle.getMask()); })
      .Default(std::nullopt);
}

} // namespace

std::string typeName(Type type) {
  Type element = getElementTypeOrSelf(type);
  if (element.isF32() || element.isF64())
    return (element.isF32() ? "float" : "double") + lanesOf(type);
  return (element.isIndex() || element.isInteger(1) ? "" : "u") + signedName(type);
}

std::string literal(TypedAttr value) {
  Type type = value.getType();
  if (auto splat = dyn_cast<SplatElementsAttr>(value))
    return formatv("(({0})({1}{2}))", typeName(type), isBoolean(type) ? "-" : "",
                   literal(splat.getSplatValue<TypedAttr>()));
  auto number = dyn_cast<FloatAttr>(value);
  if (number && bitsOf(type) >= 32)
    return floatLiteral(number.getValueAsDouble(), type.isF64());
  APInt bits = number ? number.getValue().bitcastToAPInt() : cast<IntegerAttr>(value).getValue();
  if (type.isIndex())
    return std::to_string(bits.getSExtValue());
  std::string digits = std::to_string(bits.getZExtValue());
  if (isBoolean(type))
    return digits;
  return bitsOf(type) < 32 ? "(" + typeName(type) + ")" + digits
                           : digits + (bitsOf(type) == 32 ? "u" : "ul");
}

std::string swizzle(ArrayRef<int64_t> lanes) {
  std::string text = ".s";
  for (int64_t lane : lanes)
    text += llvm::hexdigit(lane, true);
  return text;
}

std::optional<std::string> expression(Operation *op, ArrayRef<std::string> operands) {
  Type type = op->getResult(0).getType();
  StringRef form = formOf(op->getName().getStringRef());
  if (isa<arith::DivSIOp, arith::RemSIOp, arith::ShRSIOp, arith::MinSIOp, arith::MaxSIOp>(op))
    return convert(typeName(type),
                   spell(form, {asSigned(type, operands[0]), asSigned(type, operands[1])}));
  if (isa<arith::MinUIOp, arith::MaxUIOp>(op) && isBoolean(type))
    return spell(isa<arith::MinUIOp>(op) ? "{0} & {1}" : "{0} | {1}", operands);
  if (!form.empty())
    return spell(form, operands);
  return TypeSwitch<Operation *, std::optional<std::string>>(op)
      .Case<math::SqrtOp, math::FloorOp, math::CeilOp, math::SinOp, math::CosOp>([&](auto) {
        return formatv("{0}({1})", op->getName().stripDialect(), operands[0]).str();
      })
      .Case<arith::CmpFOp, arith::CmpIOp>([&](auto test) { return compare(test, operands); })
      .Case([&](vector::FromElementsOp) {
        return formatv("({0})({1})", typeName(type), llvm::join(operands, ", ")).str();
      })
      .Case([&](arith::SelectOp) { return select(type, operands); })
      .Default([&](Operation *) { return conversion(op, operands.front()); });
}

} // namespace corbel::opencl
