// Runs the CUDA Toolkit's assembler, if this machine has it.

#include "targets/nvidia/Ptxas.h"

#include "targets/llvm/TemporaryFolder.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

using namespace llvm;

namespace corbel::nvidia {

static std::optional<std::string> findPtxas() {
  for (const char *variable : {"CUDA_HOME", "CUDA_PATH"})
    if (std::optional<std::string> home = sys::Process::GetEnv(variable))
      if (std::string path = *home + "/bin/ptxas"; sys::fs::can_execute(path))
        return path;
  if (ErrorOr<std::string> path = sys::findProgramByName("ptxas"))
    return *path;
  const char *usual = "/usr/local/cuda/bin/ptxas";
  return sys::fs::can_execute(usual) ? std::optional(usual) : std::nullopt;
}

static Expected<std::string> run(StringRef ptxas, StringRef ptx, StringRef chip) {
  TemporaryFolder folder;
  if (Error error = folder.create())
    return error;
  if (Error error = folder.write("kernels.ptx", ptx))
    return error;
  std::string source = folder.path("kernels.ptx"), cubin = folder.path("kernels.cubin");
  std::string log = folder.path("log"), failure;
  int status = sys::ExecuteAndWait(ptxas, {ptxas, "-arch", chip, source, "-o", cubin}, std::nullopt,
                                   {StringRef(), log, log}, 0, 0, &failure);
  if (status == 0)
    return folder.read("kernels.cubin");
  if (failure.empty())
    failure = expectedToOptional(folder.read("log")).value_or("");
  return createStringError(ptxas + " failed for " + chip + ": " +
                           StringRef(failure).split('\n').first);
}

Expected<std::string> assembleCubin(StringRef ptx, StringRef chip, StringRef program) {
  if (program == "none")
    return "";
  if (!program.empty()) {
    ErrorOr<std::string> path = sys::findProgramByName(program);
    if (!path || !sys::fs::can_execute(*path))
      return createStringError("--ptxas: " + program + " is not a program");
    return run(*path, ptx, chip);
  }
  std::optional<std::string> found = findPtxas();
  Expected<std::string> cubin = found ? run(*found, ptx, chip) : "";
  if (cubin)
    return cubin;
  errs() << "warning: " << toString(cubin.takeError())
         << "; the artifact has only PTX, which the driver compiles when it is first loaded\n";
  return "";
}

} // namespace corbel::nvidia
