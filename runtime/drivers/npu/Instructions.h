// The instruction set of a tile, and what each instruction means. docs/npu.md has an example.
//
// Every tile runs the same program. Its *sequencer* has 64-bit registers, does scalar arithmetic
// and loops, and appends each other instruction, with its registers read, to the queue of one of
// four *engines*. It waits only for room in a queue, so it runs ahead, and it never sees data:
// timing does not depend on values, except through the indices of a transfer.
//
// An engine acts as if it took its queue one instruction at a time. Only semaphores order one
// engine against another. A launch ends when all engines of all tiles are idle, and the scratchpads
// then hold nothing of use.

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

namespace corbel::npu {

constexpr unsigned registerCount = 4096, semaphoreCount = 16;
constexpr unsigned maxDimensions = 6, maxGuards = 8;

enum class Register : uint16_t {};

/// A launch starts with these registers set, one for each of its sizes, and all others zero.
constexpr Register tileRegister{0}, gridRegister{1}, firstSizeRegister{2};

/// A register, or a number of 31 bits.
struct Operand {
  static constexpr int32_t least = -(1 << 30), greatest = (1 << 30) - 1;

  Operand(int32_t number = 0) : value(number) {}
  Operand(Register source) : value(int32_t(source)), isRegister(true) {}
  bool operator==(const Operand &) const = default;

  int32_t value;
  bool isRegister = false;
};

/// `Load` and `Store` are DMA engines. Either can do any transfer.
enum class Engine : uint8_t { Load, Store, Array, Vector };
constexpr unsigned engineCount = 4;

/// A boolean is a U8 that is 0 or 1.
enum class Type : uint8_t { I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32 };

constexpr int64_t bytesOf(Type type) {
  return std::array{1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4}[size_t(type)];
}
constexpr bool isFloat(Type type) { return type >= Type::F16; }
constexpr bool isSigned(Type type) { return isFloat(type) || size_t(type) % 2 == 0; }

/// A matrix in the scratchpad, whose sizes the instruction gives. The address is in bytes and a
/// multiple of the element's size. Strides are in elements, and 0 repeats.
struct View {
  Type type = Type::F32;
  Operand address, rowStride, columnStride;
};

//===--- The sequencer ---===//

struct Constant {
  Register result;
  int64_t value;
};

/// Arithmetic wraps. FloorDiv rounds down and Mod has the divisor's sign; by zero, both give 0.
enum class ScalarOp : uint8_t { Add, Sub, Mul, FloorDiv, Mod, Min, Max, ShiftLeft, Equal };

struct Scalar {
  ScalarOp op;
  Register result;
  /// ShiftLeft takes the low 6 bits of `rhs`.
  Operand lhs, rhs;
};

/// Runs what lies before the matching End with `counter` set to 0, 1, ... `count` - 1. The count is
/// read once, and may be negative. There is no other branch.
struct Loop {
  Register counter;
  Operand count;
};

struct End {};

//===--- Semaphores ---===//

/// Adds one to a semaphore of this tile, once all before it in the engine's queue is complete. It
/// holds nothing up. Semaphores start each launch at 0, and never go down.
struct Signal {
  Engine engine;
  uint8_t semaphore;
  /// The sequencer sets this at once, to the number of signals that it has queued for the
  /// semaphore, this one included.
  Register ticket;
};

/// Holds up the rest of the engine's queue until the semaphore is at least `ticket`.
struct Wait {
  Engine engine;
  uint8_t semaphore;
  Operand ticket;
};

//===--- DMA ---===//

/// One loop of a transfer. Strides are in elements, of any sign.
struct Dimension {
  Operand count, farStride, nearStride, indexStride;
};

/// Holds at the points where `start + sum(steps[d] * point[d])` is at least zero.
struct Guard {
  Operand start;
  /// One for each dimension.
  std::vector<Operand> steps;
};

/// Moves a box of elements between the scratchpad, which is *near*, and a *far* buffer. For each
/// point of the box, in row-major order:
///
///     index = indices ? the I64 at *indices + 8 * sum(indexStride * point) : 0
///     far   = element (offset + index + sum(farStride * point)) of the buffer
///     near  = the element at address + elementBytes * sum(nearStride * point)
///     if index >= 0 and every guard holds:  near = far, or for a store far = near
///     else, for a load:                     near = the low bytes of `padding`
///
/// A far element that is not moved need not exist. No dimensions mean one point, and a count below
/// 1 means none.
struct Transfer {
  /// As `buffer`: the far side is this tile's scratchpad too, from its start.
  static constexpr uint32_t scratchpad = 0xffff;

  Engine engine = Engine::Load;
  bool isStore = false;
  /// 1, 2, 4 or 8.
  uint8_t elementBytes = 4;
  /// Which of the launch's buffers. It may lie in DRAM or in shared SRAM.
  uint32_t buffer = 0;
  Operand offset, address, padding;
  /// An address in the scratchpad.
  std::optional<Operand> indices;
  /// For a load without indices: a bit for each tile of a *multicast*, this one among them. Each of
  /// those must come to a load with the same group and the same far elements, as its next of that
  /// group. They are read once, when all have come, and go to each tile's own near side.
  std::optional<Operand> group;
  std::vector<Dimension> dimensions;
  std::vector<Guard> guards;
};

//===--- The systolic array ---===//

/// Makes a matrix of `depth` × `columns` the array's weights. It must fit the array, for its type:
/// I8, U8, F16, BF16 or F32.
struct LoadWeights {
  View weights;
  Operand depth, columns;
};

/// Streams `rows` rows through the weights that were loaded last:
///
///     sums[r][c] = (accumulates != 0 ? sums[r][c] : 0) + sum over k of lhs[r][k] * weights[k][c]
///
/// Either `lhs` has the weights' float type and `sums` is F32, or both are bytes, of either sign,
/// and `sums` is I32. The sum over k is taken first, in the type of `sums`; products may be fused
/// with it.
struct Multiply {
  View sums, lhs;
  Operand rows, accumulates;
};

//===--- The vector unit ---===//

/// Functions of `a`, `b` and `c`. Floats follow IEEE 754, rounding to even, and from Exp to Pow are
/// C's functions to within 2 ulp. Integers wrap, and their type gives their sign.
enum class VectorOp : uint8_t {
  // Of any type.
  Move,
  Add,
  Sub,
  Mul,
  /// For integers, Div truncates; by zero it gives 0, and of the least number by -1, that number.
  Div,
  /// `a` if it is NaN, else `b` if it is NaN or strictly beats `a`, else `a`.
  Min,
  Max,
  /// These give 0 or 1, and only NotEqual holds for a NaN.
  Equal,
  NotEqual,
  Less,
  LessEqual,
  /// `a * b + c`, which may be fused.
  MultiplyAdd,
  /// `c != 0 ? a : b`. `c` is tested in its own type.
  Select,
  // Of integers. Rem has the sign of `a`, and FloorDiv and Mod are the sequencer's; by zero all
  // give
  // 0. A shift takes `b` modulo the type's bits.
  Rem,
  FloorDiv,
  Mod,
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  // Of floats. MinNumber and MaxNumber prefer a number to a NaN.
  MinNumber,
  MaxNumber,
  Negate,
  Abs,
  Floor,
  Ceil,
  RoundEven,
  Sqrt,
  Exp,
  Log,
  Tanh,
  Erf,
  Sin,
  Cos,
  Pow,
};

constexpr unsigned operandCount(VectorOp op) {
  if (op == VectorOp::MultiplyAdd || op == VectorOp::Select)
    return 3;
  return op == VectorOp::Move || (op >= VectorOp::Negate && op <= VectorOp::Cos) ? 1 : 2;
}

/// One element for all lanes: the low bytes of `bits`.
struct Splat {
  Type type = Type::F32;
  Operand bits;
};

using Source = std::variant<View, Splat>;

/// Converts each source to `type`, which is F32 or an integer, computes in it, and converts to the
/// result's type. Conversions are C's, rounding to even. From a float to an integer they saturate,
/// and NaN gives 0. The result may be exactly one of the sources, but not overlap one otherwise.
struct Map {
  VectorOp op;
  Type type;
  Operand rows, columns;
  View result;
  std::vector<Source> sources;
};

/// Combines each row, or each column, of a source of `rows` × `columns` into the one element of the
/// result's row or column. Types are as for Map. `op` is Add, Mul, Min, Max, MinNumber, MaxNumber,
/// And or Or, and is applied in a fixed order of the machine's choice.
struct Reduce {
  VectorOp op;
  Type type;
  bool alongRows;
  Operand rows, columns;
  View result, source;
};

/// result[r][c] = start + r * rowStep + c * columnStep, converted from I64.
struct Iota {
  Operand rows, columns;
  View result;
  Operand start, rowStep, columnStep;
};

/// If any element of these integers is not zero, the launch reports `code` when it has ended.
struct Check {
  uint32_t code;
  Operand rows, columns;
  View source;
};

/// An instruction's opcode is its position here.
using Instruction = std::variant<Constant, Scalar, Loop, End, Signal, Wait, Transfer, LoadWeights,
                                 Multiply, Map, Reduce, Iota, Check>;

} // namespace corbel::npu
