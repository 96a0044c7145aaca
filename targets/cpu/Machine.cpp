// The x86-64 microarchitecture levels.

#include "targets/cpu/Machine.h"

#include "llvm/TargetParser/Host.h"

using namespace llvm;

namespace corbel::cpu {

static const std::vector<Machine> &machines() {
  static const std::vector<Machine> levels = [] {
    std::vector<Machine> list = {
        {"x86-64", 16, 16, 256 << 10, {}},
        {"x86-64-v2",
         16,
         16,
         256 << 10,
         {"cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"}},
        {"x86-64-v3",
         32,
         16,
         512 << 10,
         {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}},
        {"x86-64-v4",
         64,
         32,
         1024 << 10,
         {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}}};
    // Each level includes those below it.
    for (size_t i = 1; i < list.size(); ++i)
      append_range(list[i].features, list[i - 1].features);
    return list;
  }();
  return levels;
}

const Machine *findMachine(StringRef name) {
  StringMap<bool> host = sys::getHostCPUFeatures();
  for (const Machine &machine : reverse(machines())) {
    bool runsHere =
        all_of(machine.features, [&](StringRef feature) { return host.lookup(feature); });
    if (name == machine.name || (name == "cpu" && runsHere))
      return &machine;
  }
  return nullptr;
}

} // namespace corbel::cpu
