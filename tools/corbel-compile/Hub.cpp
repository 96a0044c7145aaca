// Leaves downloads to the Python package, which has Hugging Face's own client.

#include "tools/corbel-compile/Hub.h"

#include "runtime/platform/Process.h"
#include "targets/llvm/TemporaryFolder.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace corbel {

bool isHubName(StringRef model) {
  return Regex("^[[:alnum:]][[:alnum:]_.-]*/[[:alnum:]][[:alnum:]_.-]*$").match(model) &&
         !model.ends_with_insensitive(".onnx") && !sys::fs::exists(model.split('/').first);
}

Expected<std::string> download(StringRef name) {
  TemporaryFolder folder;
  if (Error error = folder.create())
    return error;
  std::string program = platform::executablePath().replace_filename("corbel");
  std::string output = folder.path("out");
  // It shows its progress, and says why it fails, on this process's standard error.
  if (sys::ExecuteAndWait(program, {program, "download", name}, std::nullopt,
                          {"", output, std::nullopt}) != 0)
    return createStringError(name + " is no file or folder here, and could not be downloaded");
  Expected<std::string> path = folder.read("out");
  if (path && !path->empty())
    path->pop_back();
  return path;
}

} // namespace corbel
