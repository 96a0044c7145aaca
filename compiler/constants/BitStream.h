// Elements of fewer than 8 bits, which are stored as one stream of bits.

#pragma once

#include "llvm/ADT/ArrayRef.h"

namespace corbel::constants {

/// The code of element `i`.
inline uint8_t codeAt(llvm::ArrayRef<char> stream, int64_t bits, int64_t i) {
  int64_t byte = i * bits / 8, shift = i * bits % 8;
  unsigned pair = uint8_t(stream[byte]) | (shift + bits > 8 ? uint8_t(stream[byte + 1]) << 8 : 0);
  return (pair >> shift) & ((1 << bits) - 1);
}

/// Between a stream and `codes`, which have a byte each. Packing ignores their higher bits.
void unpackCodes(llvm::ArrayRef<char> stream, int64_t bits, llvm::MutableArrayRef<char> codes);
std::vector<char> packCodes(llvm::ArrayRef<char> codes, int64_t bits);

} // namespace corbel::constants
