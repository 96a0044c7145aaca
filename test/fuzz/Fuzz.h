// What libFuzzer asks of a target, and a way to hand its bytes to a parser that wants a path.

#pragma once

#include "runtime/platform/Descriptor.h"

#include <string_view>

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" {
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t maxSize, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);
}
// NOLINTEND(readability-identifier-naming)

namespace corbel::fuzz {

inline std::string_view asText(const uint8_t *data, size_t size) {
  return {reinterpret_cast<const char *>(data), size};
}

inline platform::Descriptor fileOf(std::string_view content) {
  auto file = platform::Descriptor::createInMemory();
  if (!file || !file.write(std::as_bytes(std::span(content))))
    std::abort();
  return file;
}

} // namespace corbel::fuzz
