// Any artifact is refused, or loads. None is run: a table that lies to the kernels can do anything.

#include "runtime/executor/Model.h"
#include "runtime/support/Error.h"
#include "test/fuzz/Fuzz.h"

#include <cstring>

using namespace corbel;

/// Changes the table and seals it again, since hardly any other change gets past the checksums.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t maxSize, unsigned seed) {
  constexpr unsigned unsealedPeriod = 16;
  artifact::Header header{};
  std::memcpy(&header, data, std::min(size, sizeof(header)));
  if (seed % unsealedPeriod == 0 || header.tableOffset < sizeof(header) ||
      header.tableOffset >= size)
    return LLVMFuzzerMutate(data, size, maxSize);

  // The size stays, as offsets in the table would not survive an insertion.
  std::span table(data + header.tableOffset, data + size);
  LLVMFuzzerMutate(table.data(), table.size(), table.size());
  header.tableSize = table.size();
  header.tableChecksum = artifact::checksum(std::as_bytes(table));
  header.headerChecksum = artifact::checksum(header);
  std::memcpy(data, &header, sizeof(header));
  return size;
}

static bool loadsOn(const char *device, const std::string &path) try {
  runtime::Model(path, device, /*checkWeights=*/true, /*prefersDecoder=*/true).workspace();
  return true;
} catch (const runtime::Error &) {
  return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  platform::Descriptor file = fuzz::fileOf(fuzz::asText(data, size));
  if (!loadsOn("cpu", file.path()))
    loadsOn("npu-sim", file.path());
  return 0;
}
