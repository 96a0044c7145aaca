// An output file that appears complete or not at all.

#include "runtime/platform/AtomicFile.h"

#include "runtime/support/Error.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <random>
#include <sys/stat.h>
#include <unistd.h>
#include <vector>

namespace fs = std::filesystem;

namespace corbel::platform {

/// Unlike fs::canonical, this follows a link to a file that does not exist yet.
static fs::path followLinks(fs::path path) {
  std::error_code notALink;
  for (fs::path target; target = fs::read_symlink(path, notALink), !notALink;)
    path = path.parent_path() / target;
  return path;
}

static fs::path directoryOf(const fs::path &path) { return "." / path.parent_path(); }

AtomicFile::AtomicFile(std::string outputPath) : path(std::move(outputPath)) {
  struct stat status = {};
  bool exists = stat(path.c_str(), &status) == 0;
  check(exists || (errno == ENOENT && !path.empty()));
  errno = EISDIR;
  check(!S_ISDIR(status.st_mode));
  if (exists && !S_ISREG(status.st_mode)) {
    file = Descriptor::createInMemory();
    check(bool(file));
    return;
  }

  // A file with no name leaves nothing behind if the process is killed. Not all systems have them.
  destination = followLinks(path);
  file = Descriptor(open(directoryOf(destination).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666));
  if (!file || access(file.path().c_str(), F_OK) != 0) {
    temporaryPath = makeTemporaryPath();
    file = Descriptor(open(temporaryPath.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666));
    check(bool(file));
  }
  if (exists)
    fchmod(file.get(), status.st_mode & ACCESSPERMS);
}

AtomicFile::~AtomicFile() {
  if (!temporaryPath.empty())
    unlink(temporaryPath.c_str());
}

void AtomicFile::check(bool succeeded) const {
  if (succeeded)
    return;
  std::string cause = systemError();
  throw runtime::Error(CORBEL_ERROR_FILE, "cannot write ", runtime::printable(path), ": ", cause);
}

std::string AtomicFile::makeTemporaryPath() const {
  return directoryOf(destination) /
         runtime::concat(".corbel-", getpid(), "-", std::random_device()());
}

void AtomicFile::write(uint64_t offset, std::span<const std::byte> bytes) {
  check(lseek(file.get(), static_cast<off_t>(offset), SEEK_SET) >= 0 && file.write(bytes));
  end = std::max(end, offset + bytes.size());
}

bool AtomicFile::holds(uint64_t offset, std::span<const std::byte> bytes) const {
  constexpr size_t blockSize = 1 << 18; // Stays in the L2 cache.
  std::vector<std::byte> block(std::min(blockSize, bytes.size()));
  for (size_t done = 0; done < bytes.size();) {
    size_t wanted = std::min(block.size(), bytes.size() - done);
    ssize_t count = TEMP_FAILURE_RETRY(
        pread(file.get(), block.data(), wanted, static_cast<off_t>(offset + done)));
    check(count >= 0);
    if (count == 0 || std::memcmp(block.data(), &bytes[done], count) != 0)
      return false;
    done += count;
  }
  return true;
}

void AtomicFile::commit() {
  if (destination.empty()) {
    Descriptor stream(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    check(stream && lseek(file.get(), 0, SEEK_SET) == 0 && file.copyTo(stream));
    return;
  }
  if (temporaryPath.empty()) {
    temporaryPath = makeTemporaryPath();
    check(linkat(AT_FDCWD, file.path().c_str(), AT_FDCWD, temporaryPath.c_str(),
                 AT_SYMLINK_FOLLOW) == 0);
  }
  // Network file systems report a full disk only when a descriptor is closed.
  check(close(dup(file.get())) == 0);
  check(rename(temporaryPath.c_str(), destination.c_str()) == 0);
  temporaryPath.clear();
}

} // namespace corbel::platform
