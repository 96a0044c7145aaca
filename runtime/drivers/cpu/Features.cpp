// What this processor can do: on x86-64 from CPUID, and on AArch64 from the kernel.

#include "runtime/drivers/cpu/Features.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>
#include <map>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#else
#error "Corbel runs on x86-64 and AArch64"
#endif

namespace corbel::runtime {
namespace {

constexpr unsigned beyondLevels = 5;

#if defined(__x86_64__)

constexpr std::array levels = {"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"};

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

std::string brandName() {
  std::array brand = {cpuid(0x80000002), cpuid(0x80000003), cpuid(0x80000004), Registers{}};
  return reinterpret_cast<const char *>(brand.data());
}

#else

constexpr std::array levels = {"aarch64"};

struct Feature {
  std::string_view name;
  unsigned level;
  /// An entry of the auxiliary vector, and a bit of it.
  unsigned long entry, mask;
};

constexpr auto features = std::to_array<Feature>({
    {"neon", 1, AT_HWCAP, HWCAP_ASIMD},
    {"dotprod", beyondLevels, AT_HWCAP, HWCAP_ASIMDDP},
    {"bf16", beyondLevels, AT_HWCAP2, HWCAP2_BF16},
});

std::bitset<features.size()> detectFeatures() {
  std::bitset<features.size()> present;
  for (size_t index = 0; index < features.size(); ++index)
    present[index] = (getauxval(features[index].entry) & features[index].mask) != 0;
  return present;
}

/// An Arm core has a part number, but no name.
std::string brandName() { return {}; }

#endif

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
  unsigned best = levels.size();
  for (const Feature &feature : features)
    if (feature.level > 1 && !hasFeature(feature.name))
      best = std::min(best, feature.level - 1);
  return levels[best - 1];
}

std::string processorName() {
  std::string name = brandName();
  name.erase(0, name.find_first_not_of(' '));
  name.erase(name.find_last_not_of(' ') + 1);
  return name.empty() ? levels.front() : name;
}

} // namespace corbel::runtime
