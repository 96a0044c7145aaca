// The number formats that matrix and dot instructions read.

#pragma once

#include <cstdint>

namespace corbel::emulator {

/// The FNUZ formats have no infinity and no negative zero, and their bias is one greater.
enum class Format { F32, TF32, F16, BF16, E4M3, E5M2, E4M3FNUZ, E5M2FNUZ, U8, S8 };

constexpr unsigned bytesOf(Format format) {
  return format <= Format::TF32 ? 4 : format <= Format::BF16 ? 2 : 1;
}

constexpr bool isInteger(Format format) { return format >= Format::U8; }

/// Widens `count` elements, all of which a float holds exactly.
void decode(Format format, const unsigned char *bytes, unsigned count, float *values);

} // namespace corbel::emulator
