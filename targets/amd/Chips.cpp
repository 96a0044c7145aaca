// How large each of AMD's chips is, and what it multiplies with.

#include "targets/amd/Chips.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/TargetParser/TargetParser.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;

namespace corbel::amd {
namespace {

using gpu::Format;
using enum gpu::Format;
using List = SmallVectorImpl<gpu::MatrixInstruction>;

/// Those of a common card. LLVM does not know them.
int64_t computeUnitsOf(StringRef name) {
  constexpr int64_t midRange = 40, integrated = 12;
  return StringSwitch<int64_t>(name)
      .Cases({"gfx942", "gfx9-4-generic"}, 304)     // MI300X
      .Cases({"gfx950", "gfx1250", "gfx1251"}, 256) // MI355X
      .Case("gfx908", 120)                          // MI100
      .Case("gfx90a", 104)                          // MI210, or half of an MI250
      .Case("gfx1100", 96)                          // RX 7900 XTX
      .Case("gfx1030", 72)                          // RX 6800 XT
      .Cases({"gfx900", "gfx1201"}, 64)             // Vega 64, RX 9070 XT
      .Cases({"gfx906", "gfx1101"}, 60)             // Radeon VII, RX 7800 XT
      .Cases({"gfx1032", "gfx1102", "gfx1200"}, 32) // RX 6600 XT, 7600, 9060 XT
      .Cases({"gfx904", "gfx1012", "gfx1034"}, 20)  // Pro Vega 20, RX 5500, 6500
      .Cases({"gfx902", "gfx909", "gfx90c", "gfx1033", "gfx1035", "gfx1036", "gfx1103", "gfx1150",
              "gfx1152", "gfx1153"},
             integrated)
      .Default(midRange);
}

/// The four pairs of two 8-bit floats. Each name has the formats of AMD's A and B, which are the
/// right and the left.
void addMinifloats(Format fp8, Format bf8, std::array<StringRef, 4> names,
                   function_ref<void(Format, Format, StringRef)> add) {
  for (auto [i, name] : enumerate(names))
    add(i % 2 == 0 ? fp8 : bf8, i / 2 == 0 ? fp8 : bf8, name);
}

/// CDNA's. A lane holds 4 neighbouring sums of a row.
void addMFMA(const Chip &chip, List &list) {
  auto add = [&](Format lhs, Format rhs, StringRef intrinsic, int64_t words, double speedup) {
    list.push_back({lhs, rhs, intrinsic, {16, 4, true}, 1, 4, words, speedup});
    list.back().takesSignedBytes = lhs == U8;
  };
  for (Format format : {F32, TF32})
    add(format, format, "mfma.f32.16x16x4f32", 1, 2);
  if (chip.has("gfx950-insts")) {
    add(F16, F16, "mfma.f32.16x16x32.f16", 4, 32);
    add(BF16, BF16, "mfma.f32.16x16x32.bf16", 4, 32);
    add(U8, S8, "mfma.i32.16x16x64.i8", 4, 64);
  } else if (chip.has("gfx940-insts")) {
    add(F16, F16, "mfma.f32.16x16x16f16", 2, 16);
    add(BF16, BF16, "mfma.f32.16x16x16bf16.1k", 2, 16);
    add(U8, S8, "mfma.i32.16x16x32.i8", 2, 32);
  } else {
    add(F16, F16, "mfma.f32.16x16x16f16", 2, 8);
    if (chip.has("gfx90a-insts"))
      add(BF16, BF16, "mfma.f32.16x16x16bf16.1k", 2, 8);
    else
      add(BF16, BF16, "mfma.f32.16x16x8bf16", 1, 4);
    add(U8, S8, "mfma.i32.16x16x16i8", 1, 8);
  }
  if (!chip.has("fp8-insts"))
    return;
  // The same instructions read the same bits as other numbers on gfx942.
  bool isStandard = chip.has("gfx950-insts");
  addMinifloats(isStandard ? E4M3 : E4M3FNUZ, isStandard ? E5M2 : E5M2FNUZ,
                {"mfma.f32.16x16x32.fp8.fp8", "mfma.f32.16x16x32.fp8.bf8",
                 "mfma.f32.16x16x32.bf8.fp8", "mfma.f32.16x16x32.bf8.bf8"},
                [&](Format lhs, Format rhs, StringRef name) { add(lhs, rhs, name, 2, 32); });
}

/// RDNA 3's and 4's, of depth 16. A lane holds 8 sums of a row.
void addWMMA(const Chip &chip, List &list) {
  bool isFirst = chip.generation == 11;
  auto add = [&](Format lhs, Format rhs, StringRef intrinsic) {
    int64_t bytes = gpu::bytesOf(lhs);
    list.push_back({lhs,
                    rhs,
                    intrinsic,
                    {16, 2, true},
                    1,
                    8,
                    (isFirst ? 4 : 2) * bytes,
                    isFirst ? 4 : 16 / double(bytes),
                    isFirst,
                    isFirst});
  };
  add(F16, F16, "wmma.f32.16x16x16.f16");
  add(BF16, BF16, "wmma.f32.16x16x16.bf16");
  add(U8, S8, "wmma.i32.16x16x16.iu8");
  if (!isFirst)
    addMinifloats(E4M3, E5M2,
                  {"wmma.f32.16x16x16.fp8.fp8", "wmma.f32.16x16x16.fp8.bf8",
                   "wmma.f32.16x16x16.bf8.fp8", "wmma.f32.16x16x16.bf8.bf8"},
                  add);
}

/// Each thread multiplies a word by a word. Even where that takes an instruction for each element,
/// the operands stay packed in memory and in registers.
void addDots(const Chip &chip, List &list) {
  auto add = [&](Format lhs, Format rhs, StringRef intrinsic) {
    list.push_back({.lhs = lhs,
                    .rhs = rhs,
                    .intrinsic = intrinsic,
                    .speedup = intrinsic.empty() ? 1 : 4 / double(gpu::bytesOf(lhs)),
                    .takesSignedBytes = intrinsic == "sdot4"});
  };
  add(F16, F16, chip.has("dot10-insts") ? "fdot2" : "");
  add(BF16, BF16, "");
  add(U8, S8, chip.has("dot8-insts") ? "sudot4" : chip.has("dot1-insts") ? "sdot4" : "");
}

} // namespace

SmallVector<StringRef> chipNames() {
  SmallVector<StringRef> names;
  AMDGPU::fillValidArchListAMDGCN(names);
  erase_if(names, [](StringRef name) { return AMDGPU::getIsaVersion(name).Major < 9; });
  return names;
}

Chip::Chip(StringRef name) : name(name), generation(AMDGPU::getIsaVersion(name).Major) {
  AMDGPU::fillAMDGPUFeatureMap(name, Triple(triple), features);
}

gpu::Device Chip::device() const {
  // Of a thread's 256 registers, the next step's operands take many. MFMA needs fewest for its own,
  // and with WMMA there is just room for an attention head of 128.
  int64_t accumulators = has("gfx90a-insts") ? 128 : generation >= 11 ? 80 : 64;
  gpu::Device device{.computeUnits = computeUnitsOf(name),
                     .waveSize = waveSize(),
                     .threadsToHideLatency = 4 * waveSize(),
                     .maxThreads = 256,
                     .localBytes = (has("gfx950-insts") ? 160 : 64) << 10,
                     .vectorWidth = 4,
                     .accumulators = accumulators,
                     .instructions = &instructionsOf(*this)};
  if (has("mai-insts"))
    addMFMA(*this, device.matrixInstructions);
  // gfx125x has other WMMA instructions.
  else if ((generation == 11 || generation == 12) && !has("gfx1250-insts"))
    addWMMA(*this, device.matrixInstructions);
  else
    addDots(*this, device.matrixInstructions);
  return device;
}

} // namespace corbel::amd
