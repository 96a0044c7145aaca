// Packing and unpacking elements of fewer than 8 bits.

#include "compiler/constants/BitStream.h"

namespace corbel::constants {

void unpackCodes(llvm::ArrayRef<char> stream, int64_t bits, llvm::MutableArrayRef<char> codes) {
  const char *next = stream.data();
  unsigned pending = 0, mask = (1 << bits) - 1;
  int64_t held = 0;
  for (char &code : codes) {
    if (held < bits) {
      pending |= unsigned(uint8_t(*next++)) << held;
      held += 8;
    }
    code = char(pending & mask);
    pending >>= bits;
    held -= bits;
  }
}

std::vector<char> packCodes(llvm::ArrayRef<char> codes, int64_t bits) {
  std::vector<char> stream((codes.size() * bits + 7) / 8);
  char *next = stream.data();
  unsigned pending = 0, mask = (1 << bits) - 1;
  int64_t held = 0;
  for (char code : codes) {
    pending |= (code & mask) << held;
    held += bits;
    if (held >= 8) {
      *next++ = char(pending);
      pending >>= 8;
      held -= 8;
    }
  }
  if (held > 0)
    *next = char(pending);
  return stream;
}

} // namespace corbel::constants
