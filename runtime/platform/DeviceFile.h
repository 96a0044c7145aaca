// Who may use a device's file.

#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace corbel::platform {

/// If this process is denied reading or writing the file: the name of its group, or else its
/// number.
std::optional<std::string> groupNeededFor(const std::filesystem::path &file);

} // namespace corbel::platform
