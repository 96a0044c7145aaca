// Who may use a device's file.

#include "runtime/platform/DeviceFile.h"

#include <array>
#include <cerrno>
#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

namespace corbel::platform {

std::optional<std::string> groupNeededFor(const std::filesystem::path &file) {
  struct stat status = {};
  if (faccessat(AT_FDCWD, file.c_str(), R_OK | W_OK, AT_EACCESS) == 0 || errno != EACCES ||
      stat(file.c_str(), &status) != 0)
    return std::nullopt;
  group entry = {}, *found = nullptr;
  std::array<char, 4096> storage{};
  getgrgid_r(status.st_gid, &entry, storage.data(), storage.size(), &found);
  return found ? found->gr_name : std::to_string(status.st_gid);
}

} // namespace corbel::platform
