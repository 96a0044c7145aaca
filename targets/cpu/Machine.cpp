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
    auto addVNNI = [&](size_t level, StringRef name, StringRef feature) {
      Machine extended = list[level];
      extended.name = name;
      extended.vnni = feature;
      list.insert(list.begin() + level + 1, extended);
    };
    addVNNI(3, "x86-64-v4+vnni", "avx512vnni");
    addVNNI(2, "x86-64-v3+vnni", "avxvnni");
    return list;
  }();
  return levels;
}

/// It goes by its level's name, which is all that most models' code needs.
static Machine describeHost() {
  StringMap<bool> features = sys::getHostCPUFeatures();
  auto isPresent = [&](StringRef feature) { return feature.empty() || features.lookup(feature); };
  Machine best = *find_if(reverse(machines()), [&](const Machine &machine) {
    return all_of(machine.features, isPresent) && isPresent(machine.vnni);
  });
  best.name = best.level();
  return best;
}

const Machine *findMachine(StringRef name) {
  static const Machine host = describeHost();
  const auto found =
      find_if(machines(), [&](const Machine &machine) { return machine.name == name; });
  return name == "cpu" ? &host : found != machines().end() ? &*found : nullptr;
}

} // namespace corbel::cpu
