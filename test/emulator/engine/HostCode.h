// Compiles a translated kernel, and loads it into this process.

#pragma once

#include <memory>

namespace llvm {
class Module;
class SectionMemoryManager;
} // namespace llvm

namespace corbel::emulator {

class HostCode {
public:
  enum class Effort { Quick, Optimised };

  /// Gives the module the host's triple and data layout, which `translate` relies on.
  static void retarget(llvm::Module &module);

  HostCode(llvm::Module &module, Effort effort);
  ~HostCode();

  void *getEntry() const { return entry; }

private:
  std::unique_ptr<llvm::SectionMemoryManager> memory;
  void *entry = nullptr;
};

} // namespace corbel::emulator
