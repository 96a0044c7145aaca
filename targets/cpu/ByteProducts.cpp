// With VNNI this is vpdpbusd. Without, the even and then the odd bytes are extended to 16 bits for
// pmaddwd; pmaddubsw would be shorter, but saturates.

#include "targets/cpu/ByteProducts.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace corbel::cpu {

static int64_t bitsOf(Value vector) {
  auto type = cast<VectorType>(vector.getType());
  return type.getNumElements() * type.getElementTypeBitWidth();
}

Value ByteProducts::reinterpret(Value vector, int64_t bits) {
  return LLVM::BitcastOp::create(b, VectorType::get(bitsOf(vector) / bits, b.getIntegerType(bits)),
                                 vector);
}

Value ByteProducts::accumulate(int64_t pass, Value left, Value right, Value sums) {
  Value word = LLVM::BitcastOp::create(b, b.getI32Type(), left);
  left = b.broadcast(word, tile::sizesOf(sums));
  if (hasVNNI) {
    StringAttr name = b.getStringAttr("llvm.x86.avx512.vpdpbusd." + Twine(bitsOf(sums)));
    return LLVM::CallIntrinsicOp::create(b, sums.getType(), name,
                                         ValueRange{sums, reinterpret(left, 8), right})
        .getResult(0);
  }
  left = reinterpret(left, 16);
  right = reinterpret(right, 16);
  Value byte = b.numberLike(8, left);
  if (pass == 0) {
    left = arith::AndIOp::create(b, left, b.numberLike(0xff, left));
    right = arith::ShLIOp::create(b, right, byte);
  } else {
    left = arith::ShRUIOp::create(b, left, byte);
  }
  return arith::AddIOp::create(b, sums,
                               multiplyPairs(left, arith::ShRSIOp::create(b, right, byte)));
}

Value ByteProducts::multiplyPairs(Value left, Value right) {
  int64_t lanes = bitsOf(left) / 32;
  auto part = [&](Value first, Value second, int64_t start) -> Value {
    return vector::ShuffleOp::create(b, first, second,
                                     llvm::to_vector(llvm::seq(start, start + lanes)));
  };
  if (lanes > registerLanes) {
    auto half = [&](int64_t start) {
      Value x = part(left, left, start);
      return multiplyPairs(x, part(right, right, start));
    };
    Value low = half(0);
    return part(low, half(lanes), 0);
  }
  StringRef name = lanes == 16  ? "llvm.x86.avx512.pmaddw.d.512"
                   : lanes == 8 ? "llvm.x86.avx2.pmadd.wd"
                                : "llvm.x86.sse2.pmadd.wd";
  return LLVM::CallIntrinsicOp::create(b, VectorType::get(lanes, b.getI32Type()),
                                       b.getStringAttr(name), ValueRange{left, right})
      .getResult(0);
}

} // namespace corbel::cpu
