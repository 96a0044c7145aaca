// Decodes narrow floats by tables that LLVM's APFloat fills.

#include "test/emulator/engine/Formats.h"

#include "llvm/ADT/APFloat.h"

#include <array>
#include <bit>
#include <cstring>

namespace corbel::emulator {

using llvm::APFloat;

template <const llvm::fltSemantics &(*Semantics)()> static float fromByte(uint8_t code) {
  static const auto table = [] {
    std::array<float, 256> values;
    for (unsigned i = 0; i < values.size(); ++i)
      values[i] = APFloat(Semantics(), llvm::APInt(8, i)).convertToFloat();
    return values;
  }();
  return table[code];
}

static float fromHalf(uint16_t code) {
  uint32_t sign = uint32_t{code & 0x8000u} << 16, magnitude = code & 0x7FFFu;
  uint32_t bits = magnitude << 13;
  if (magnitude >= 0x7C00)
    bits |= 0x7F80'0000;
  else if (magnitude >= 0x0400)
    bits += (127 - 15) << 23;
  else
    bits = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24f);
  return std::bit_cast<float>(sign | bits);
}

void decode(Format format, const unsigned char *bytes, unsigned count, float *values) {
  auto each = [&]<typename Code>(Code, auto widen) {
    for (unsigned i = 0; i < count; ++i) {
      Code code;
      std::memcpy(&code, bytes + i * sizeof code, sizeof code);
      values[i] = widen(code);
    }
  };
  auto same = [](auto code) { return static_cast<float>(code); };
  switch (format) {
  case Format::F32:
    return each(float{}, same);
  case Format::TF32:
    return each(uint32_t{}, [](uint32_t code) { return std::bit_cast<float>(code >> 13 << 13); });
  case Format::F16:
    return each(uint16_t{}, [](uint16_t code) { return fromHalf(code); });
  case Format::BF16:
    return each(uint16_t{}, [](uint32_t code) { return std::bit_cast<float>(code << 16); });
  case Format::E4M3:
    return each(uint8_t{}, fromByte<APFloat::Float8E4M3FN>);
  case Format::E5M2:
    return each(uint8_t{}, fromByte<APFloat::Float8E5M2>);
  case Format::E4M3FNUZ:
    return each(uint8_t{}, fromByte<APFloat::Float8E4M3FNUZ>);
  case Format::E5M2FNUZ:
    return each(uint8_t{}, fromByte<APFloat::Float8E5M2FNUZ>);
  case Format::U8:
    return each(uint8_t{}, same);
  case Format::S8:
    return each(int8_t{}, same);
  }
}

} // namespace corbel::emulator
