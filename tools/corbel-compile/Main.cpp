// corbel-compile: the process behind `corbel compile`, and the only one that holds LLVM.

#include "runtime/platform/Process.h"
#include "targets/Targets.h"
#include "tools/corbel-compile/Compilation.h"

#include "llvm/Support/Signals.h"

namespace corbel {
namespace {

[[noreturn]] void failAtOnce(const char *cause) {
  llvm::errs() << "error: " << cause << '\n';
  llvm::sys::RunInterruptHandlers();
  std::_Exit(1);
}

/// However the compiler fails, its caller sees a message and status 1.
void reportCrashesAsErrors() {
  llvm::sys::AddSignalHandler(
      [](void *) {
        llvm::sys::PrintStackTrace(llvm::errs());
        failAtOnce("internal error: the compiler crashed; -O0 may be a way round it");
      },
      nullptr);
  llvm::install_fatal_error_handler([](void *, const char *cause, bool) { failAtOnce(cause); });
  llvm::install_bad_alloc_error_handler(
      [](void *, const char *, bool) { failAtOnce("out of memory"); });
  llvm::install_out_of_memory_new_handler();
}

} // namespace
} // namespace corbel

int main(int argc, char **argv) {
  using namespace corbel;
  reportCrashesAsErrors();
  platform::ignoreWriteSignals();
  registerAllTargets();
  std::variant<CompileOptions, int> parsed = parseOptions(argc, argv);
  if (const int *status = std::get_if<int>(&parsed))
    return *status;
  if (llvm::Error error = compile(*std::get_if<CompileOptions>(&parsed))) {
    llvm::errs() << "error: " << llvm::toString(std::move(error)) << '\n';
    return 1;
  }
  return 0;
}
