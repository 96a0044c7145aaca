// Runs hand-written IR on the engine.

#pragma once

#include "test/emulator/engine/Fault.h"
#include "test/emulator/engine/Kernel.h"

#include <gmock/gmock.h>

#include <cstring>

namespace corbel::emulator {

/// The kernel's body has `%in` and `%out` in global memory, `@shared`, and its thread's number
/// `%t`. Intrinsics need no declarations.
class KernelTest : public testing::Test {
protected:
  static constexpr unsigned bufferBytes = 16 << 10, sharedBytes = 8 << 10;

  KernelTest() {
    for (unsigned i = 0; i < bufferBytes / 4; ++i)
      input<int32_t>()[i] = i;
  }

  template <typename T> T *input() { return at<T>(in); }
  template <typename T = int32_t> std::vector<T> output(unsigned count) {
    return {at<T>(out), at<T>(out) + count};
  }

  void run(const std::string &body) {
    bool isNVIDIA = chip.starts_with("sm_");
    std::string ir =
        concat(isNVIDIA ? "" : "target datalayout = \"p3:32:32\"\n",
               "@shared = external addrspace(3) global [", isNVIDIA ? 0 : sharedBytes,
               " x i8], align 16\n",
               "define void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) \"target-cpu\"=\"",
               chip, "\" {\nentry:\n  %t = call i32 @llvm.",
               isNVIDIA ? "nvvm.read.ptx.sreg.tid.x" : "amdgcn.workitem.id.x", "()\n", body,
               "\n  ret void\n}\n");
    launch.dynamicSharedBytes = isNVIDIA ? sharedBytes : 0;
    uint64_t arguments[] = {in, out};
    launch.arguments.resize(sizeof arguments);
    std::memcpy(launch.arguments.data(), arguments, sizeof arguments);
    traffic = {};
    Kernel(ir, "k", &traffic).run(launch, memory);
  }

  /// The message of the Fault that the body meets, or nothing.
  std::string faultOf(const std::string &body) {
    try {
      run(body);
      return "";
    } catch (const Fault &fault) {
      return fault.what();
    }
  }

  std::string chip = "sm_86";
  Launch launch{.threads = 32};
  Traffic traffic;
  GlobalMemory memory;
  uint64_t in = memory.allocate(bufferBytes, 0), out = memory.allocate(bufferBytes, 0);

private:
  template <typename T> T *at(uint64_t address) {
    return reinterpret_cast<T *>(memory.resolve(address, bufferBytes, 0));
  }
};

/// Stores a value as the thread's element of `%out`.
inline std::string result(const std::string &type, const std::string &value) {
  return concat("\n%result = getelementptr ", type, ", ptr addrspace(1) %out, i32 %t\nstore ", type,
                " ", value, ", ptr addrspace(1) %result, align 4\n");
}

template <typename T = int32_t, typename Function>
std::vector<T> tabulate(unsigned count, Function function) {
  std::vector<T> values(count);
  for (unsigned i = 0; i < count; ++i)
    values[i] = function(i);
  return values;
}

} // namespace corbel::emulator
