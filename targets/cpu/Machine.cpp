// The x86-64 microarchitecture levels and AArch64, and their extensions.

#include "targets/cpu/Machine.h"

#include "runtime/drivers/cpu/Features.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace corbel::cpu {

constexpr auto allExtensions = std::to_array<Extension>({
    {"x86-64-v3", "vnni", "avxvnni", Narrow::Bytes},
    {"x86-64-v4", "vnni", "avx512vnni", Narrow::Bytes},
    {"x86-64-v4", "bf16", "avx512bf16", Narrow::BFloats},
    {"aarch64", "dotprod", "dotprod", Narrow::Bytes},
    {"aarch64", "bf16", "bf16", Narrow::BFloats},
});

static std::vector<Machine> levels() {
  using enum Architecture;
  std::vector<Machine> list = {
      {"x86-64", X86, 16, 16, 256 << 10, {}},
      {"x86-64-v2",
       X86,
       16,
       16,
       256 << 10,
       {"cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"}},
      {"x86-64-v3",
       X86,
       32,
       16,
       512 << 10,
       {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}},
      {"x86-64-v4",
       X86,
       64,
       32,
       1024 << 10,
       {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}}};
  // Each level includes those below it.
  for (size_t i = 1; i < list.size(); ++i)
    append_range(list[i].features, list[i - 1].features);
  list.push_back({"aarch64", AArch64, 16, 32, 512 << 10, {}});
  return list;
}

static std::optional<Machine> describe(StringRef level,
                                       function_ref<bool(const Extension &)> isPresent) {
  for (Machine &machine : levels()) {
    if (machine.level != level)
      continue;
    for (const Extension &extension : allExtensions)
      if (extension.level == level && isPresent(extension))
        machine.extensions.push_back(extension);
    return machine;
  }
  return std::nullopt;
}

std::optional<Machine> findMachine(StringRef name) {
  // The runtime is asked, since it is the runtime that has to accept the code.
  if (name == "cpu")
    return describe(runtime::bestTarget(), [](const Extension &extension) {
      return runtime::hasFeature(extension.feature);
    });
  auto parts = to_vector(split(name, '+'));
  std::optional<Machine> machine = describe(parts.front(), [&](const Extension &extension) {
    return is_contained(parts, extension.name);
  });
  return machine && machine->extensions.size() + 1 == parts.size() ? machine : std::nullopt;
}

std::string Machine::name() const {
  std::string text = level.str();
  for (const Extension &extension : extensions)
    text += "+" + extension.name.str();
  return text;
}

bool Machine::multiplies(Narrow operands) const {
  return any_of(extensions,
                [&](const Extension &extension) { return extension.operands == operands; });
}

int64_t Machine::depthGroup(const Workload &product) const {
  if (!product.lhs || !product.rhs)
    return 1;
  if (product.lhs.isBF16() && product.rhs.isBF16())
    return multiplies(Narrow::BFloats) ? 2 : 1;
  if (product.kind == Workload::Kind::BlockProduct) {
    // A nibble is a byte of either signedness, and too small to saturate pmaddubsw.
    bool takesBytes = product.rhs.isInteger(4) ? isArm() || has("ssse3")
                      : isArm() ? product.rhs.isSignlessInteger(8)
                                : product.rhs.isUnsignedInteger(8) && multiplies(Narrow::Bytes);
    return product.lhs.isInteger(16) ? 2 : takesBytes ? 4 : 1;
  }
  if (!product.rhs.isSignlessInteger(8) || !product.element.isInteger(32))
    return 1;
  // Arm's instruction takes signed bytes on both sides, and groups are faster even without it.
  if (isArm())
    return product.lhs.isSignlessInteger(8) ? 4 : 1;
  if (multiplies(Narrow::Bytes))
    return product.lhs.isUnsignedInteger(8) ? 4 : 1;
  return product.lhs.isSignlessInteger(16) ? 2 : 1;
}

int64_t Machine::rowsThatFit(int64_t vectors, const Workload &product) const {
  // One operand passes through a register, and without FMA so does the product. Arm's takes two.
  int64_t free = vectorRegisters - (has("fma") && !product.element.isInteger() ? 1 : 2);
  // The other stays: the left side if a multiply-add can pick its lanes, a register for each row.
  return leftLanes() > 1 ? free / (vectors + 1) : std::max<int64_t>(free / vectors - 1, 0);
}

} // namespace corbel::cpu
