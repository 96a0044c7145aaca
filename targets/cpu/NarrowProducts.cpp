// With the extension this is vpdpbusd, vdpbf16ps, sdot or bfdot. Without, bytes are extended to 16
// bits, where their products are exact; pmaddubsw would be shorter, but saturates unless one side
// is nibbles. On x86-64 the left side comes so extended.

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

/// This many products of a nibble by a byte fit two signed shorts.
constexpr int64_t maxShortDepth = 32;

NarrowProducts::NarrowProducts(tile::Builder &b, const Machine &machine, tile::DotOp dot,
                               int64_t lanes)
    : b(b), machine(machine), leftFormat(dot.getLhsFormatAttr().getValue()),
      rightFormat(dot.getRhsFormatAttr().getValue()),
      sumsInShorts(!isNative() && rightFormat.isUnsignedInteger(4) && machine.has("ssse3") &&
                   dot.getRhs().getType().getDimSize(tile::rowAxis) <= maxShortDepth &&
                   4 * lanes <= machine.vectorBytes && lanes >= 4) {}

bool NarrowProducts::isNative() const {
  if (leftFormat.isInteger(16))
    return true;
  if (leftFormat.isBF16())
    return machine.multiplies(Narrow::BFloats);
  bool isMixed = leftFormat.isUnsignedInteger() != rightFormat.isUnsignedInteger();
  return machine.multiplies(Narrow::Bytes) &&
         (rightFormat.isInteger(4) || isMixed != machine.isArm());
}

Value NarrowProducts::start(Value accumulator) {
  return sumsInShorts ? b.number(0, b.getI16Type(), {bitsOf(accumulator) / 16}) : accumulator;
}

Value NarrowProducts::finish(Value sums, Value accumulator) {
  if (!sumsInShorts)
    return sums;
  return arith::AddIOp::create(b, accumulator, multiplyPairs(sums, b.numberLike(1, sums)));
}

Value NarrowProducts::accumulate(int64_t pass, Value left, Value right, Value sums) {
  if (leftFormat.isInteger(16))
    return arith::AddIOp::create(b, sums, multiplyPairs(reinterpret(b, left, leftFormat), right));
  if (isNative())
    return instruction(left, right, sums);
  if (sumsInShorts) {
    int64_t bits = bitsOf(sums);
    return arith::AddIOp::create(b, sums,
                                 call(bits == 512   ? "x86.avx512.pmaddubs.w.512"
                                      : bits == 256 ? "x86.avx2.pmadd.ub.sw"
                                                    : "x86.ssse3.pmadd.ub.sw.128",
                                      sums.getType(),
                                      {right, reinterpret(b, left, b.getI8Type())}));
  }
  if (leftFormat.isBF16()) {
    left = extendBFloats(pass, left);
    return b.multiplyAdd(left, extendBFloats(pass, right), sums);
  }
  left = extendBytes(pass, left, !leftFormat.isUnsignedInteger());
  return arith::AddIOp::create(
      b, sums, multiplyPairs(left, extendBytes(pass, right, !rightFormat.isUnsignedInteger())));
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
  if (rightFormat.isUnsignedInteger())
    std::swap(left, right);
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
