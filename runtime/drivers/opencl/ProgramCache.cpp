// Built programs, kept on disk so that the next process need not build them again.

#include "runtime/drivers/opencl/ProgramCache.h"

#include "runtime/artifact/Format.h"
#include "runtime/platform/AtomicFile.h"
#include "runtime/platform/Memory.h"
#include "runtime/support/Error.h"

#include <cstdlib>

namespace fs = std::filesystem;

namespace corbel::runtime::opencl {

static constexpr unsigned cacheVersion = 1;

static fs::path cacheDirectory() {
  if (const char *chosen = std::getenv("CORBEL_CACHE_DIR"))
    return chosen;
  // The XDG specification has a relative path ignored.
  if (const char *caches = std::getenv("XDG_CACHE_HOME"); caches && *caches == '/')
    return fs::path(caches) / "corbel";
  if (const char *home = std::getenv("HOME"); home && *home == '/')
    return fs::path(home) / ".cache" / "corbel";
  return {};
}

static uint64_t checksumOf(std::string_view text) {
  return artifact::checksum(std::as_bytes(std::span(text)));
}

static std::string trailerOf(std::string_view content) {
  auto bytes = std::bit_cast<std::array<char, sizeof(uint64_t)>>(checksumOf(content));
  return {bytes.begin(), bytes.end()};
}

CacheEntry::CacheEntry(const std::string &key)
    : prefix(concat("corbel program cache ", cacheVersion, "\n", key.size(), "\n", key)) {
  if (fs::path directory = cacheDirectory(); !directory.empty())
    path = directory / "opencl" / concat(checksumOf(prefix), ".bin");
}

std::optional<std::string> CacheEntry::load() const try {
  platform::Mapping file = platform::Mapping::openFile(path);
  std::string_view content(reinterpret_cast<const char *>(file.bytes().data()),
                           file.bytes().size());
  if (content.size() <= prefix.size() + sizeof(uint64_t) || !content.starts_with(prefix))
    return std::nullopt;
  std::string_view checked = content.substr(0, content.size() - sizeof(uint64_t));
  if (!content.ends_with(trailerOf(checked)))
    return std::nullopt;
  return std::string(checked.substr(prefix.size()));
} catch (const Error &) {
  return std::nullopt;
}

bool CacheEntry::prepareDirectory() const {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  return !path.empty() && !error;
}

void CacheEntry::store(const std::string &binary) const try {
  std::string content = prefix + binary;
  content += trailerOf(content);
  platform::AtomicFile file(path);
  file.append(std::as_bytes(std::span(content)));
  file.commit();
} catch (const Error &) {
  return; // A full or read-only disk costs the next process a build, and nothing more.
}

} // namespace corbel::runtime::opencl
