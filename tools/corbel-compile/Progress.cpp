// A line on the terminal that shows how a long compile is going.

#include "tools/corbel-compile/Progress.h"

namespace corbel {

constexpr llvm::StringLiteral clearLine = "\r\033[K";
constexpr std::chrono::seconds quietTime(1);

Progress::~Progress() {
  if (isShown)
    llvm::errs() << clearLine;
}

void Progress::report(llvm::StringRef activity, size_t done, size_t total) {
  std::scoped_lock lock(mutex);
  if (!llvm::errs().is_displayed() || std::chrono::steady_clock::now() - start < quietTime)
    return;
  isShown = true;
  llvm::errs() << llvm::formatv("{0}{1}: {2} of {3}", clearLine, activity, done, total).str();
}

} // namespace corbel
