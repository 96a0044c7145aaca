// With the extension this is vpdpbusd, vdpbf16ps, sdot or bfdot. Without, bytes are extended to 16
// bits, where their products are exact; pmaddubsw would be shorter, but saturates. On x86-64 the
// left side comes so extended.

#include "targets/cpu/NarrowProducts.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace corbel::cpu {

static int64_t bitsOf(Value vector) {
  auto type = cast<VectorType>(vector.getType());
  return type.getNumElements() * type.getElementTypeBitWidth();
}

Value reinterpret(tile::Builder &b, Value vector, Type element) {
  auto type = VectorType::get(bitsOf(vector) / element.getIntOrFloatBitWidth(), element);
  return b.createOrFold<LLVM::BitcastOp>(type, vector);
}

std::optional<Narrow> operandsOf(tile::DotOp dot) {
  if (!dot.getLhsFormat() || dot.getLhsFormat()->isInteger(16))
    return std::nullopt;
  return dot.getLhsFormatAttr().getValue().isBF16() ? Narrow::BFloats : Narrow::Bytes;
}

NarrowProducts::NarrowProducts(tile::Builder &b, const Machine &machine, Type leftFormat)
    : b(b), machine(machine), leftFormat(leftFormat) {}

bool NarrowProducts::isNative() const {
  if (leftFormat.isInteger(16))
    return true;
  if (leftFormat.isBF16())
    return machine.multiplies(Narrow::BFloats);
  return machine.multiplies(Narrow::Bytes) && leftFormat.isUnsignedInteger() != machine.isArm();
}

Value NarrowProducts::accumulate(int64_t pass, Value left, Value right, Value sums) {
  if (leftFormat.isInteger(16))
    return arith::AddIOp::create(b, sums, multiplyPairs(reinterpret(b, left, leftFormat), right));
  if (isNative())
    return instruction(left, right, sums);
  if (leftFormat.isBF16()) {
    left = extendBFloats(pass, left);
    return b.multiplyAdd(left, extendBFloats(pass, right), sums);
  }
  left = extendBytes(pass, left, !leftFormat.isUnsignedInteger());
  return arith::AddIOp::create(b, sums, multiplyPairs(left, extendBytes(pass, right, true)));
}

Value NarrowProducts::instruction(Value left, Value right, Value sums) {
  bool isFloat = leftFormat.isBF16();
  Type element = isFloat ? leftFormat : b.getI8Type();
  left = reinterpret(b, left, element);
  right = reinterpret(b, right, element);
  // It is the last operand that Arm can take from a lane.
  if (machine.isArm())
    return call(isFloat ? "aarch64.neon.bfdot" : "aarch64.neon.sdot", sums.getType(),
                {sums, right, left});
  return call((isFloat ? "x86.avx512bf16.dpbf16ps." : "x86.avx512.vpdpbusd.") + Twine(bitsOf(sums)),
              sums.getType(), {sums, left, right});
}

Value NarrowProducts::extendBytes(int64_t pass, Value bytes, bool isSigned) {
  Value pairs = reinterpret(b, bytes, b.getI16Type()), byte = b.numberLike(8, pairs);
  if (isSigned)
    return arith::ShRSIOp::create(b, pass == 0 ? arith::ShLIOp::create(b, pairs, byte) : pairs,
                                  byte);
  if (pass == 0)
    return arith::AndIOp::create(b, pairs, b.numberLike(0xff, pairs));
  return arith::ShRUIOp::create(b, pairs, byte);
}

Value NarrowProducts::extendBFloats(int64_t pass, Value bfloats) {
  Value pairs = reinterpret(b, bfloats, b.getI32Type()), half = b.numberLike(16, pairs);
  Value low = pass == 0 ? pairs : arith::ShRUIOp::create(b, pairs, half);
  return reinterpret(b, arith::ShLIOp::create(b, low, half), b.getF32Type());
}

/// Multiplies 16-bit lanes, and adds neighbours into 32 bits.
Value NarrowProducts::multiplyPairs(Value left, Value right) {
  int64_t lanes = bitsOf(left) / 32;
  auto part = [&](Value first, Value second, int64_t start) -> Value {
    return vector::ShuffleOp::create(b, first, second,
                                     llvm::to_vector(llvm::seq(start, start + lanes)));
  };
  if (4 * lanes > machine.vectorBytes) {
    auto half = [&](int64_t start) {
      Value x = part(left, left, start);
      return multiplyPairs(x, part(right, right, start));
    };
    Value low = half(0);
    return part(low, half(lanes), 0);
  }
  auto sums = VectorType::get(lanes, b.getI32Type());
  if (machine.isArm())
    return call("aarch64.neon.saddlp", sums, arith::MulIOp::create(b, left, right).getResult());
  return call(lanes == 16  ? "x86.avx512.pmaddw.d.512"
              : lanes == 8 ? "x86.avx2.pmadd.wd"
                           : "x86.sse2.pmadd.wd",
              sums, {left, right});
}

Value NarrowProducts::call(const Twine &intrinsic, Type result, ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(b, result, b.getStringAttr("llvm." + intrinsic), operands)
      .getResult(0);
}

} // namespace corbel::cpu
