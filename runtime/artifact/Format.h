// The layout of an artifact file: a header, the sections, then the table of Artifact.fbs.

#pragma once

#include "runtime/artifact/Artifact_generated.h"

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace corbel::artifact {

/// As in PNG, the high bit and the line ending expose a transfer that treated the file as text.
inline constexpr std::array<char, 8> magic = {'\x89', 'C', 'O', 'R', 'B', 'E', 'L', '\n'};

/// Raised when an older runtime would run a new artifact wrongly.
inline constexpr uint32_t formatVersion = 2;

/// Sections and the table start on a page, so that a driver can map or pin each by itself.
inline constexpr uint64_t sectionAlignment = 4096;

/// The first bytes of the file. The magic and the format version never move.
struct Header {
  std::array<char, 8> magic;
  uint32_t formatVersion;
  uint32_t kernelABIVersion;
  /// The table ends the file.
  uint64_t tableOffset;
  uint64_t tableSize;
  uint64_t tableChecksum;
  /// Of the fields above.
  uint64_t headerChecksum;
};
static_assert(sizeof(Header) == 48 && std::endian::native == std::endian::little);

/// XXH3, 64 bits, seed 0.
uint64_t checksum(std::span<const std::byte> bytes);

/// What `header.headerChecksum` should be.
uint64_t checksum(const Header &header);

/// The checksum of bytes that arrive in pieces.
class RunningChecksum {
public:
  RunningChecksum();
  ~RunningChecksum();

  void add(std::span<const std::byte> bytes);
  uint64_t value() const;

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace corbel::artifact
