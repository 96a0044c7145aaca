// What a command-line program needs from the operating system.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace corbel::platform {

/// The running program's file, with symbolic links resolved.
std::filesystem::path executablePath();

/// Becomes another program, or throws a runtime::Error.
[[noreturn]] void replaceProcess(const std::string &program, std::vector<std::string> arguments);

/// Makes a write to a closed pipe, or past the file size limit, an error and not a signal.
void ignoreWriteSignals();

} // namespace corbel::platform
