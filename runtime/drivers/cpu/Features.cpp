// What this x86-64 processor can do, read from CPUID.

#include "runtime/drivers/cpu/Features.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <cpuid.h>
#include <cstdint>
#include <map>

namespace corbel::runtime {
namespace {

enum Register : uint8_t { EAX, EBX, ECX, EDX };

/// The bits of XCR0 that say that the operating system saves a set of registers.
enum State : uint8_t { Legacy = 0, YMM = 0x06, ZMM = 0xe6 };

struct Feature {
  std::string_view name;
  unsigned level;
  unsigned leaf, subleaf;
  Register word;
  unsigned mask;
  State state;
};

constexpr unsigned extended = 0x80000001;
constexpr unsigned beyondLevels = 5;

constexpr auto features = std::to_array<Feature>({
    {"64bit", 1, extended, 0, EDX, bit_LM, Legacy},
    {"x87", 1, 1, 0, EDX, 1U << 0, Legacy},
    {"cx8", 1, 1, 0, EDX, bit_CMPXCHG8B, Legacy},
    {"cmov", 1, 1, 0, EDX, bit_CMOV, Legacy},
    {"nopl", 1, extended, 0, EDX, bit_LM, Legacy},
    {"mmx", 1, 1, 0, EDX, bit_MMX, Legacy},
    {"fxsr", 1, 1, 0, EDX, bit_FXSAVE, Legacy},
    {"sse", 1, 1, 0, EDX, bit_SSE, Legacy},
    {"sse2", 1, 1, 0, EDX, bit_SSE2, Legacy},
    {"sse3", 2, 1, 0, ECX, bit_SSE3, Legacy},
    {"ssse3", 2, 1, 0, ECX, bit_SSSE3, Legacy},
    {"cx16", 2, 1, 0, ECX, bit_CMPXCHG16B, Legacy},
    {"sse4.1", 2, 1, 0, ECX, bit_SSE4_1, Legacy},
    {"sse4.2", 2, 1, 0, ECX, bit_SSE4_2, Legacy},
    {"crc32", 2, 1, 0, ECX, bit_SSE4_2, Legacy},
    {"popcnt", 2, 1, 0, ECX, bit_POPCNT, Legacy},
    {"sahf", 2, extended, 0, ECX, bit_LAHF_LM, Legacy},
    {"avx", 3, 1, 0, ECX, bit_AVX, YMM},
    {"avx2", 3, 7, 0, EBX, bit_AVX2, YMM},
    {"fma", 3, 1, 0, ECX, bit_FMA, YMM},
    {"f16c", 3, 1, 0, ECX, bit_F16C, YMM},
    {"bmi", 3, 7, 0, EBX, bit_BMI, Legacy},
    {"bmi2", 3, 7, 0, EBX, bit_BMI2, Legacy},
    {"lzcnt", 3, extended, 0, ECX, bit_LZCNT, Legacy},
    {"movbe", 3, 1, 0, ECX, bit_MOVBE, Legacy},
    {"xsave", 3, 1, 0, ECX, bit_OSXSAVE, Legacy},
    {"avx512f", 4, 7, 0, EBX, bit_AVX512F, ZMM},
    {"evex512", 4, 7, 0, EBX, bit_AVX512F, ZMM},
    {"avx512bw", 4, 7, 0, EBX, bit_AVX512BW, ZMM},
    {"avx512cd", 4, 7, 0, EBX, bit_AVX512CD, ZMM},
    {"avx512dq", 4, 7, 0, EBX, bit_AVX512DQ, ZMM},
    {"avx512vl", 4, 7, 0, EBX, bit_AVX512VL, ZMM},
    {"avxvnni", beyondLevels, 7, 1, EAX, bit_AVXVNNI, YMM},
    {"avx512vnni", beyondLevels, 7, 0, ECX, bit_AVX512VNNI, ZMM},
    {"avx512bf16", beyondLevels, 7, 1, EAX, bit_AVX512BF16, ZMM},
});

using Registers = std::array<unsigned, 4>;

/// Zeros for a leaf that the processor lacks.
Registers cpuid(unsigned leaf, unsigned subleaf = 0) {
  Registers r{};
  __get_cpuid_count(leaf, subleaf, &r[EAX], &r[EBX], &r[ECX], &r[EDX]);
  return r;
}

unsigned savedState() {
  unsigned low = 0;
  unsigned high = 0;
  if (cpuid(1)[ECX] & bit_OSXSAVE)
    asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

std::bitset<features.size()> detectFeatures() {
  // In a virtual machine each CPUID traps, so each leaf is read once.
  std::map<std::pair<unsigned, unsigned>, Registers> leaves;
  unsigned state = savedState();
  std::bitset<features.size()> present;
  for (size_t index = 0; index < features.size(); ++index) {
    const Feature &feature = features[index];
    auto [leaf, isNew] = leaves.try_emplace({feature.leaf, feature.subleaf});
    if (isNew)
      leaf->second = cpuid(feature.leaf, feature.subleaf);
    present[index] =
        (leaf->second[feature.word] & feature.mask) && (state & feature.state) == feature.state;
  }
  return present;
}

size_t indexOf(std::string_view name) {
  return std::ranges::find(features, name, &Feature::name) - features.begin();
}

} // namespace

bool hasFeature(std::string_view name) {
  static const auto present = detectFeatures();
  size_t index = indexOf(name);
  return index < features.size() && present[index];
}

unsigned featureLevel(std::string_view name) {
  size_t index = indexOf(name);
  return index < features.size() ? features[index].level : beyondLevels;
}

const char *bestTarget() {
  constexpr std::array targets = {"cpu", "cpu", "x86-64-v2", "x86-64-v3", "x86-64-v4"};
  unsigned firstMissing = beyondLevels;
  for (const Feature &feature : features)
    if (!hasFeature(feature.name))
      firstMissing = std::min(firstMissing, feature.level);
  return targets[firstMissing - 1];
}

std::string processorName() {
  std::array brand = {cpuid(0x80000002), cpuid(0x80000003), cpuid(0x80000004), Registers{}};
  std::string name = reinterpret_cast<const char *>(brand.data());
  name.erase(0, name.find_first_not_of(' '));
  name.erase(name.find_last_not_of(' ') + 1);
  return name.empty() ? "x86-64" : name;
}

} // namespace corbel::runtime
