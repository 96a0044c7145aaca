// The engine's front door: runs a kernel's LLVM IR on the host, as a GPU would.

#pragma once

#include "test/emulator/engine/GlobalMemory.h"
#include "test/emulator/engine/HostCode.h"
#include "test/emulator/engine/Traffic.h"
#include "test/emulator/engine/Translate.h"

#include <chrono>

namespace corbel::emulator {

/// Of the threads in a workgroup, and of the workgroups in a launch.
enum class Order {
  Forwards,
  Backwards,
  /// Changes from each workgroup to the next, and from each launch to the next.
  Alternating
};

struct Launch {
  unsigned workgroups = 1, threads = 1;
  uint32_t dynamicSharedBytes = 0;
  /// Laid out as the kernel's Interface says.
  std::vector<std::byte> arguments;
  int device = 0;
  Order order = Order::Alternating;
};

/// Every member throws a Fault that names the kernel, if need be. None is thread-safe, even on
/// different kernels.
class Kernel {
public:
  /// `ir` is bitcode or text. Traffic is added to `traffic` unless that is null.
  Kernel(std::string ir, std::string name, Traffic *traffic = nullptr);
  ~Kernel();

  const Interface &getInterface() const;

  void run(const Launch &launch, const GlobalMemory &memory);

private:
  struct Program;

  std::string describe(const Site &site) const;

  std::string ir, name;
  Traffic *traffic;
  std::unique_ptr<Program> program;
  std::chrono::nanoseconds timeRun{0};
};

} // namespace corbel::emulator
