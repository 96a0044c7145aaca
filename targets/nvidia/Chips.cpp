// NVIDIA's architectures, and the instructions that each has.

#include "targets/nvidia/Chips.h"

namespace corbel::nvidia {

llvm::ArrayRef<Chip> chips() {
  static constexpr std::array all = {
      Chip{75, 65, 40, 8},   // T4
      Chip{80, 70, 108, 16}, // A100
      Chip{86, 71, 80, 4},   // RTX 3080 Ti
      Chip{89, 78, 76, 4},   // RTX 4080
      Chip{90, 78, 132, 8},  // H100
      Chip{100, 86, 148, 8}, // B200
      Chip{120, 87, 70, 4},  // RTX 5070 Ti
  };
  return all;
}

gpu::Device Chip::device() const {
  using enum gpu::Format;
  // A100 and H100 offer more shared memory, but their PTX also runs on later chips that do not.
  gpu::Device device{.computeUnits = multiprocessors,
                     .waveSize = 32,
                     .threadsToHideLatency = 128,
                     .maxThreads = 256,
                     .localBytes = (sm >= 80 ? 99 : 64) << 10,
                     .vectorWidth = 4,
                     // Without cp.async, the next step's operands need registers too.
                     .accumulators = sm >= 80 ? 128 : 96,
                     .instructions = &instructions(),
                     .copiesAsynchronously = sm >= 80,
                     .loadsMatrices = true};
  auto add = [&](gpu::Format lhs, gpu::Format rhs, llvm::StringRef intrinsic, int64_t ownRows,
                 int64_t words) {
    double speedup = tensorSpeedup * 2 / double(gpu::bytesOf(lhs));
    device.matrixInstructions.push_back({lhs, rhs, intrinsic, {8, 4}, ownRows, 2, words, speedup});
  };
  if (sm < 80) {
    add(F16, F16, "m16n8k8.row.col.f32.f32", 2, 1);
    add(U8, S8, "m8n8k16.row.col.u8.s8", 1, 1);
    return device;
  }
  add(F16, F16, "m16n8k16.row.col.f32.f32", 2, 2);
  add(BF16, BF16, "m16n8k16.row.col.bf16", 2, 2);
  add(TF32, TF32, "m16n8k8.row.col.tf32", 2, 2);
  add(U8, S8, "m16n8k32.row.col.u8.s8", 2, 2);
  if (sm >= 89) {
    add(E4M3, E4M3, "m16n8k32.row.col.f32.e4m3.e4m3.f32", 2, 2);
    add(E4M3, E5M2, "m16n8k32.row.col.f32.e4m3.e5m2.f32", 2, 2);
    add(E5M2, E4M3, "m16n8k32.row.col.f32.e5m2.e4m3.f32", 2, 2);
    add(E5M2, E5M2, "m16n8k32.row.col.f32.e5m2.e5m2.f32", 2, 2);
  }
  return device;
}

} // namespace corbel::nvidia
