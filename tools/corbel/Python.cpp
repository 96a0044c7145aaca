// Hands a subcommand to the Python package.

#include "runtime/platform/Process.h"
#include "tools/corbel/Commands.h"

#include <cstdlib>

namespace corbel::cli {

static constexpr const char *script = R"(
import importlib.util, sys
if not importlib.util.find_spec("corbel"):
    sys.exit(f"error: `corbel {sys.argv[1]}` needs Corbel's Python package, which {sys.executable}"
             " lacks; install the wheel, or set CORBEL_PYTHON to an interpreter that has it")
from corbel.commands import run
sys.exit(run(*sys.argv[1:]))
)";

/// The wheel's launcher names its interpreter, and a build tree has one beside this program.
static std::string findInterpreter() {
  if (const char *chosen = std::getenv("CORBEL_PYTHON"); chosen && *chosen)
    return chosen;
  std::filesystem::path beside = platform::executablePath().replace_filename("corbel-python");
  return std::filesystem::exists(beside) ? beside : "python3";
}

void runInPython(const std::vector<std::string> &arguments) {
  // With -P, a file in the current folder is not taken for a module.
  std::vector<std::string> all = {"-P", "-c", script};
  all.insert(all.end(), arguments.begin(), arguments.end());
  platform::replaceProcess(findInterpreter(), std::move(all));
}

} // namespace corbel::cli
