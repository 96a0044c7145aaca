// AMDGPU's intrinsics for what the shared GPU generator asks of a thread.

#include "targets/gpu/Instructions.h"
#include "targets/amd/Chips.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace corbel::amd {
namespace {

using gpu::Format;
using gpu::int32;
using tile::Values;

Value call(tile::Builder &b, const Twine &name, Type result, ValueRange arguments) {
  return gpu::callIntrinsic(b, "llvm.amdgcn." + name, result, arguments)[0];
}

Value flag(tile::Builder &b, bool value) { return b.constant(b.getBoolAttr(value), {}); }

/// The type in which an intrinsic takes a lane's words of one line.
Type operandType(tile::Builder &b, const gpu::MatrixInstruction &instruction) {
  bool isMFMA = instruction.intrinsic.starts_with("mfma");
  int64_t words = instruction.words;
  if (instruction.lhs == Format::F16)
    return VectorType::get({2 * words}, b.getF16Type());
  if (instruction.lhs == Format::BF16)
    return VectorType::get({2 * words},
                           isMFMA && words == 4 ? Type(b.getBF16Type()) : b.getI16Type());
  if (gpu::bytesOf(instruction.lhs) == 4)
    return b.getF32Type();
  if (words == 1 || (isMFMA && words == 2))
    return b.getIntegerType(32 * words);
  return VectorType::get({words}, b.getI32Type());
}

/// The numbers in a word, each as wide as a sum.
Values unpack(tile::Builder &b, Value word, Format format) {
  if (format == Format::BF16) {
    Value low = arith::ShLIOp::create(b, word, int32(b, 16));
    Value high = arith::AndIOp::create(b, word, int32(b, 0xFFFF0000));
    return {gpu::reinterpret(b, low, b.getF32Type()), gpu::reinterpret(b, high, b.getF32Type())};
  }
  Type packed = format == Format::F16 ? VectorType::get({2}, b.getF16Type())
                                      : VectorType::get({4}, b.getI8Type());
  Values numbers = gpu::elementsOf(b, gpu::reinterpret(b, word, packed));
  for (Value &number : numbers)
    if (format == Format::F16)
      number = arith::ExtFOp::create(b, b.getF32Type(), number);
    else if (format == Format::S8)
      number = arith::ExtSIOp::create(b, b.getI32Type(), number);
    else
      number = arith::ExtUIOp::create(b, b.getI32Type(), number);
  return numbers;
}

class AMDGPU : public gpu::Instructions {
public:
  explicit AMDGPU(bool isRDNA) : isRDNA(isRDNA) {}

  Value threadId(tile::Builder &b) const override {
    return call(b, "workitem.id.x", b.getI32Type(), {});
  }

  Value exp2(tile::Builder &b, Value x) const override { return call(b, "exp2", x.getType(), x); }

  Value workgroupId(tile::Builder &b) const override {
    return call(b, "workgroup.id.x", b.getI32Type(), {});
  }

  void barrier(tile::Builder &b) const override {
    LLVM::FenceOp::create(b, LLVM::AtomicOrdering::release, "workgroup");
    gpu::callIntrinsic(b, "llvm.amdgcn.s.barrier", {}, {});
    LLVM::FenceOp::create(b, LLVM::AtomicOrdering::acquire, "workgroup");
  }

  bool sizesLocalMemoryAtLaunch() const override { return false; }

  /// DPP is part of the instruction that uses the word. Lanes that are further apart meet in local
  /// memory's crossbar, at an address of four bytes a lane.
  Value exchange(tile::Builder &b, Value word, int64_t distance, int64_t) const override {
    Type type = word.getType();
    if (std::optional<int64_t> control = controlOfDPP(distance)) {
      Value all = int32(b, 0xF);
      return call(b, "update.dpp", type,
                  {int32(b, 0), word, int32(b, *control), all, all, flag(b, true)});
    }
    Value lane = arith::AndIOp::create(b, threadId(b), int32(b, isRDNA ? 31 : 63));
    lane = arith::XOrIOp::create(b, lane, int32(b, distance));
    return call(b, "ds.bpermute", type, {arith::MulIOp::create(b, lane, int32(b, 4)), word});
  }

  /// A lane receives part of one column of AMD's A × B, so A is the right matrix and B the left.
  Values multiply(tile::Builder &b, const gpu::MatrixInstruction &instruction, ValueRange rows,
                  ValueRange column, ValueRange sums) const override {
    StringRef name = instruction.intrinsic;
    Value sum = gpu::vectorOf(b, sums);
    if (name.empty()) {
      Values left = unpack(b, rows[0], instruction.lhs);
      Values right = unpack(b, column[0], instruction.rhs);
      for (auto [x, y] : llvm::zip(left, right))
        sum = b.multiplyAdd(x, y, sum);
      return {sum};
    }

    Type type = operandType(b, instruction);
    Value first = gpu::reinterpret(b, column, type), second = gpu::reinterpret(b, rows, type);
    Values arguments = {first, second, sum};
    // Each says before it whether it is signed.
    if (instruction.lhs == Format::U8 && !instruction.takesSignedBytes)
      arguments = {flag(b, true), first, flag(b, false), second, sum};
    if (name.starts_with("mfma"))
      arguments.append(3, int32(b, 0)); // No lanes are broadcast.
    else if (name.contains("dot") || instruction.lhs == Format::U8)
      arguments.push_back(flag(b, false)); // The sum is not clamped.
    return gpu::elementsOf(b, call(b, name, sum.getType(), arguments));
  }

  /// Left alone, LLVM puts a prefetch next to its use and starts all of a step's reads at once. It
  /// also sinks multiply-adds past a later branch, until which their operands are spilled.
  void keepOrder(tile::Builder &b, ValueRange results) const override {
    for (Value result : results)
      for (Value element : gpu::elementsOf(b, result))
        gpu::callIntrinsic(b, "llvm.fake.use", {}, element);
    gpu::callIntrinsic(b, "llvm.amdgcn.sched.barrier", {}, int32(b, 0));
  }

private:
  /// DPP stays within a row of 16 lanes, and only RDNA's has an exclusive-or.
  std::optional<int64_t> controlOfDPP(int64_t distance) const {
    constexpr int64_t swapNeighbours = 0b10'11'00'01, swapPairs = 0b01'00'11'10;
    constexpr int64_t rotateRow = 0x120, xorRow = 0x160;
    if (distance <= 2)
      return distance == 1 ? swapNeighbours : swapPairs;
    if (distance == 8)
      return rotateRow + distance;
    return distance == 4 && isRDNA ? std::optional(xorRow + distance) : std::nullopt;
  }

  bool isRDNA;
};

} // namespace

const gpu::Instructions &instructionsOf(const Chip &chip) {
  static const AMDGPU gfx9(false), rdna(true);
  return chip.isRDNA() ? rdna : gfx9;
}

} // namespace corbel::amd
