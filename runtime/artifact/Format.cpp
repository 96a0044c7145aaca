// The checksums of an artifact.

#include "runtime/artifact/Format.h"

// Inlined, so that the runtime needs no library beyond libc and libstdc++.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace corbel::artifact {

uint64_t checksum(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

uint64_t checksum(const Header &header) {
  return XXH3_64bits(&header, offsetof(Header, headerChecksum));
}

struct RunningChecksum::State {
  XXH3_state_t hash;
};

RunningChecksum::RunningChecksum() : state(std::make_unique<State>()) {
  XXH3_64bits_reset(&state->hash);
}

RunningChecksum::~RunningChecksum() = default;

void RunningChecksum::add(std::span<const std::byte> bytes) {
  if (!bytes.empty())
    XXH3_64bits_update(&state->hash, bytes.data(), bytes.size());
}

uint64_t RunningChecksum::value() const { return XXH3_64bits_digest(&state->hash); }

} // namespace corbel::artifact
