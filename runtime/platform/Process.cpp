// What a command-line program needs from the operating system.

#include "runtime/platform/Process.h"

#include "runtime/platform/Descriptor.h"
#include "runtime/support/Error.h"

#include <csignal>
#include <unistd.h>

namespace corbel::platform {

std::filesystem::path executablePath() { return std::filesystem::read_symlink("/proc/self/exe"); }

void replaceProcess(const std::string &program, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), program);
  std::vector<char *> pointers(arguments.size() + 1);
  for (size_t index = 0; index < arguments.size(); ++index)
    pointers[index] = arguments[index].data();
  execvp(program.c_str(), pointers.data());
  std::string cause = systemError();
  throw runtime::Error(CORBEL_ERROR_FILE, "cannot start ", runtime::printable(program), ": ",
                       cause);
}

void ignoreWriteSignals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

} // namespace corbel::platform
