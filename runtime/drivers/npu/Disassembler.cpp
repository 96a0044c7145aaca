// Programs as text, an instruction to a line.

#include "runtime/drivers/npu/Module.h"
#include "runtime/support/Text.h"

#include <functional>

namespace corbel::npu {
namespace {

using runtime::concat;

const char *name(Engine engine) {
  return std::array{"load", "store", "array", "vector"}[size_t(engine)];
}

const char *name(Type type) {
  return std::array{
      "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "bf16", "f32"}[size_t(type)];
}

const char *name(ScalarOp op) {
  return std::array{"add", "sub", "mul", "floordiv", "mod", "min", "max", "shl", "eq"}[size_t(op)];
}

const char *name(VectorOp op) {
  constexpr std::array names = {
      "move",  "add",  "sub", "mul",    "div",    "min",      "max", "eq",    "ne",
      "lt",    "le",   "fma", "select", "rem",    "floordiv", "mod", "and",   "or",
      "xor",   "shl",  "shr", "minnum", "maxnum", "neg",      "abs", "floor", "ceil",
      "round", "sqrt", "exp", "log",    "tanh",   "erf",      "sin", "cos",   "pow"};
  static_assert(names.size() == size_t(VectorOp::Pow) + 1);
  return names[size_t(op)];
}

std::string text(Operand x) { return concat(x.isRegister ? "r" : "", x.value); }

std::string text(const View &x) {
  return concat(name(x.type), "[", text(x.address), "; ", text(x.rowStride), ", ",
                text(x.columnStride), "]");
}

std::string text(const Splat &x) { return concat(name(x.type), " ", text(x.bits)); }

std::string text(const Source &x) {
  return std::visit([](const auto &source) { return text(source); }, x);
}

template <typename T> std::string list(const std::vector<T> &items, auto part) {
  return runtime::join(items, [&](const T &item) { return text(std::invoke(part, item)); });
}

std::string sizes(Operand rows, Operand columns) { return concat(text(rows), "x", text(columns)); }

std::string line(const Constant &x) { return concat(text(x.result), " = ", x.value); }

std::string line(const Scalar &x) {
  return concat(text(x.result), " = ", name(x.op), " ", text(x.lhs), ", ", text(x.rhs));
}

std::string line(const Loop &x) { return concat("loop ", text(x.counter), " < ", text(x.count)); }

std::string line(const End &) { return "end"; }

std::string line(const Signal &x) {
  return concat(name(x.engine), ": ", text(x.ticket), " = signal s", int(x.semaphore));
}

std::string line(const Wait &x) {
  return concat(name(x.engine), ": wait s", int(x.semaphore), " >= ", text(x.ticket));
}

std::string line(const Transfer &x) {
  auto side = [&](Operand start, Operand Dimension::*stride) {
    return concat("[", text(start), "; ", list(x.dimensions, stride), "]");
  };
  std::string far = concat(x.buffer == Transfer::scratchpad ? "" : concat("b", x.buffer),
                           side(x.offset, &Dimension::farStride));
  std::string near = side(x.address, &Dimension::nearStride);
  std::string result = concat(name(x.engine), ": dma.", 8 * x.elementBytes, " (",
                              list(x.dimensions, &Dimension::count), ") ", x.isStore ? far : near,
                              " = ", x.isStore ? near : far);
  if (x.indices)
    result += concat(" indices ", side(*x.indices, &Dimension::indexStride));
  for (const Guard &guard : x.guards)
    result += concat(" if [", text(guard.start), "; ", list(guard.steps, std::identity()), "]");
  if (x.padding != 0)
    result += concat(" pad ", text(x.padding));
  if (x.group)
    result += concat(" multicast ", text(*x.group));
  return result;
}

std::string line(const LoadWeights &x) {
  return concat("array: weights ", sizes(x.depth, x.columns), " ", text(x.weights));
}

std::string line(const Multiply &x) {
  return concat("array: multiply ", text(x.rows), " ", text(x.sums), " = ", text(x.lhs),
                " accumulate ", text(x.accumulates));
}

std::string line(const Map &x) {
  return concat("vector: ", name(x.op), ".", name(x.type), " ", sizes(x.rows, x.columns), " ",
                text(x.result), " = ", list(x.sources, std::identity()));
}

std::string line(const Reduce &x) {
  return concat("vector: reduce.", x.alongRows ? "rows." : "columns.", name(x.op), ".",
                name(x.type), " ", sizes(x.rows, x.columns), " ", text(x.result), " = ",
                text(x.source));
}

std::string line(const Iota &x) {
  return concat("vector: iota ", sizes(x.rows, x.columns), " ", text(x.result), " = [",
                text(x.start), "; ", text(x.rowStep), ", ", text(x.columnStep), "]");
}

std::string line(const Check &x) {
  return concat("vector: check ", sizes(x.rows, x.columns), " ", text(x.source), " fault ", x.code);
}

} // namespace

std::string disassemble(const Instruction &instruction) {
  return std::visit([](const auto &x) { return line(x); }, instruction);
}

std::string disassemble(const Module &module) {
  std::string result;
  for (const Kernel &kernel : module.kernels) {
    result +=
        concat("kernel ", kernel.symbol, kernel.runsOnHost ? " on host, as " : "", kernel.obstacle);
    for (uint32_t buffer : kernel.staged)
      result += concat(" stage b", buffer);
    result += "\n";
    size_t depth = 1;
    for (const Instruction &instruction : kernel.program) {
      depth -= std::holds_alternative<End>(instruction);
      result += concat(std::string(2 * depth, ' '), disassemble(instruction), "\n");
      depth += std::holds_alternative<Loop>(instruction);
    }
    result += "\n";
  }
  return result;
}

} // namespace corbel::npu
