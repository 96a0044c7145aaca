// A line on the terminal that shows how a long compile is going.

#pragma once

#include "llvm/ADT/StringRef.h"

#include <chrono>
#include <mutex>

namespace corbel {

/// Shows nothing for the first second, or if standard error is not a terminal.
class Progress {
public:
  /// Clears the line.
  ~Progress();

  void report(llvm::StringRef activity, size_t done, size_t total);

private:
  std::mutex mutex;
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  bool isShown = false;
};

} // namespace corbel
