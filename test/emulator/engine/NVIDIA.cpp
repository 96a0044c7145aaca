// NVIDIA's intrinsics, as the PTX ISA describes the instructions that they become.

#include "test/emulator/engine/Matrix.h"
#include "test/emulator/engine/Workgroup.h"

#include <algorithm>
#include <cmath>

namespace corbel::emulator {
namespace {

template <unsigned SM> bool since(const Chip &chip) { return chip.generation >= SM; }

void threadId(Workgroup &, Lanes lanes) { lanes[0].setResult(lanes[0].id); }
void workgroupId(Workgroup &group, Lanes lanes) { lanes[0].setResult(group.getId()); }

void shuffleButterfly(Workgroup &, Lanes lanes) {
  auto existing = static_cast<uint32_t>((uint64_t{1} << lanes.size()) - 1);
  for (Thread &thread : lanes) {
    if (auto mask = thread.operand<uint32_t>(0); mask != existing)
      throw Fault("a shuffle's mask is ", mask, " in a warp of ", lanes.size(), " lanes");
    auto distance = thread.operand<uint32_t>(8) % 32, control = thread.operand<uint32_t>(12);
    uint32_t clamp = control % 32, segment = (control >> 8) % 32;
    uint32_t source = thread.lane ^ distance;
    if (source > ((thread.lane & segment) | (clamp & ~segment)))
      source = thread.lane;
    thread.setResult(source < lanes.size() ? lanes[source].operand<uint32_t>(4) : ~0u);
  }
}

template <uint32_t Size, bool HasSourceSize> void copyAsync(Workgroup &group, Lanes lanes) {
  Thread &thread = lanes[0];
  auto destination = thread.operand<uint32_t>(0);
  auto address = thread.operand<uint64_t>(8);
  uint32_t sourceSize = HasSourceSize ? thread.operand<uint32_t>(16) : Size;
  if (sourceSize > Size)
    throw Fault("an asynchronous copy of ", Size, " bytes reads ", sourceSize);
  group.observe(thread, Access::Shared, destination, Size, Size);
  group.observe(thread, Access::GlobalLoad, address, sourceSize, Size);
  const std::byte *source = sourceSize ? group.resolve(address, sourceSize) : nullptr;
  group.getShared().beginCopy(destination, Size, thread.mark);
  thread.copies.push_back({destination, Size, sourceSize, source, thread.committedGroups});
}

void commitCopies(Workgroup &, Lanes lanes) { ++lanes[0].committedGroups; }

void waitForCopies(Workgroup &group, Lanes lanes) {
  Thread &thread = lanes[0];
  auto mayRemain = thread.operand<uint32_t>(0);
  auto copy = thread.copies.begin();
  for (; copy != thread.copies.end() && copy->group + mayRemain < thread.committedGroups; ++copy) {
    std::byte *to = group.getShared().endCopy(copy->destination, copy->size, thread.mark);
    std::fill(std::copy_n(copy->source, copy->sourceSize, to), to + copy->size, std::byte{0});
  }
  thread.copies.erase(thread.copies.begin(), copy);
}

template <unsigned Matrices, layouts::Layout Layout>
void loadMatrices(Workgroup &group, Lanes lanes) {
  constexpr uint32_t rowBytes = 16;
  if (lanes.size() != 32)
    throw Fault("ldmatrix needs 32 lanes, and has ", lanes.size());
  uint16_t rows[8 * Matrices][8];
  for (Thread &thread : lanes.first(8 * Matrices)) {
    auto address = thread.operand<uint32_t>(0);
    group.observe(thread, Access::Shared, address, rowBytes, rowBytes);
    std::memcpy(rows[thread.lane],
                group.getShared().read(address, rowBytes, SharedMemory::waveMark), rowBytes);
  }
  for (Thread &thread : lanes) {
    for (unsigned i = 0; i < 2 * Matrices; ++i) {
      auto [row, column] = Layout(thread.lane, i);
      thread.setResult(rows[row][column], i);
    }
  }
}

/// To nearest, with ties away from zero.
void roundToTF32(Workgroup &, Lanes lanes) {
  constexpr uint32_t dropped = 0x1FFF, infinity = 0x7F80'0000, magnitude = 0x7FFF'FFFF;
  auto bits = lanes[0].operand<uint32_t>(0);
  bool isNaN = (bits & magnitude) > infinity;
  lanes[0].setResult((isNaN ? magnitude : bits + (dropped + 1) / 2) & ~dropped);
}

template <unsigned M, unsigned K, Format A, Format B = A> void mma(Workgroup &, Lanes lanes) {
  MatrixUnit::get<layouts::mma<M, K, 4 / bytesOf(A)>>().multiply(lanes, A, B);
}

using enum Format;

const Intrinsic intrinsics[] = {
    {"read.ptx.sreg.tid.x", Scope::Thread, since<0>, threadId},
    {"read.ptx.sreg.ctaid.x", Scope::Thread, since<0>, workgroupId},
    {"barrier.cta.sync.aligned.all", Scope::Workgroup, since<0>},
    {"shfl.sync.bfly.i32", Scope::Wave, since<30>, shuffleButterfly},
    {"shfl.sync.bfly.f32", Scope::Wave, since<30>, shuffleButterfly},

    {"cp.async.ca.shared.global.4", Scope::Thread, since<80>, copyAsync<4, false>},
    {"cp.async.ca.shared.global.4.s", Scope::Thread, since<80>, copyAsync<4, true>},
    {"cp.async.ca.shared.global.8", Scope::Thread, since<80>, copyAsync<8, false>},
    {"cp.async.ca.shared.global.8.s", Scope::Thread, since<80>, copyAsync<8, true>},
    {"cp.async.ca.shared.global.16", Scope::Thread, since<80>, copyAsync<16, false>},
    {"cp.async.ca.shared.global.16.s", Scope::Thread, since<80>, copyAsync<16, true>},
    {"cp.async.cg.shared.global.16", Scope::Thread, since<80>, copyAsync<16, false>},
    {"cp.async.cg.shared.global.16.s", Scope::Thread, since<80>, copyAsync<16, true>},
    {"cp.async.commit.group", Scope::Thread, since<80>, commitCopies},
    {"cp.async.wait.group", Scope::Thread, since<80>, waitForCopies},

    {"ldmatrix.sync.aligned.m8n8.x2.b16", Scope::Wave, since<75>,
     loadMatrices<2, layouts::ldmatrix>},
    {"ldmatrix.sync.aligned.m8n8.x2.trans.b16", Scope::Wave, since<75>,
     loadMatrices<2, layouts::ldmatrixTransposed>},
    {"ldmatrix.sync.aligned.m8n8.x4.b16", Scope::Wave, since<75>,
     loadMatrices<4, layouts::ldmatrix>},
    {"ldmatrix.sync.aligned.m8n8.x4.trans.b16", Scope::Wave, since<75>,
     loadMatrices<4, layouts::ldmatrixTransposed>},

    {"ex2.approx.ftz", Scope::Thread, since<75>, flushedExp2, sizeof(float)},
    {"f2tf32.rna", Scope::Thread, since<80>, roundToTF32},
    {"mma.m16n8k8.row.col.f32.f32", Scope::Wave, since<75>, mma<16, 8, F16>},
    {"mma.m8n8k16.row.col.u8.s8", Scope::Wave, since<75>, mma<8, 16, U8, S8>},
    {"mma.m16n8k16.row.col.f32.f32", Scope::Wave, since<80>, mma<16, 16, F16>},
    {"mma.m16n8k16.row.col.bf16", Scope::Wave, since<80>, mma<16, 16, BF16>},
    {"mma.m16n8k8.row.col.tf32", Scope::Wave, since<80>, mma<16, 8, TF32>},
    {"mma.m16n8k32.row.col.u8.s8", Scope::Wave, since<80>, mma<16, 32, U8, S8>},
    {"mma.m16n8k32.row.col.f32.e4m3.e4m3.f32", Scope::Wave, since<89>, mma<16, 32, E4M3, E4M3>},
    {"mma.m16n8k32.row.col.f32.e4m3.e5m2.f32", Scope::Wave, since<89>, mma<16, 32, E4M3, E5M2>},
    {"mma.m16n8k32.row.col.f32.e5m2.e4m3.f32", Scope::Wave, since<89>, mma<16, 32, E5M2, E4M3>},
    {"mma.m16n8k32.row.col.f32.e5m2.e5m2.f32", Scope::Wave, since<89>, mma<16, 32, E5M2, E5M2>},
};

} // namespace

void flushedExp2(Workgroup &, Lanes lanes) {
  float result = std::exp2(lanes[0].operand<float>(0));
  lanes[0].setResult(std::fpclassify(result) == FP_SUBNORMAL ? 0.0F : result);
}

std::span<const Intrinsic> nvidiaIntrinsics() { return intrinsics; }

} // namespace corbel::emulator
