// AMD's intrinsics, as the CDNA and RDNA ISA guides describe the instructions that they become.

#include "test/emulator/engine/Matrix.h"
#include "test/emulator/engine/Workgroup.h"

#include <bit>

namespace corbel::emulator {
namespace {

bool always(const Chip &) { return true; }
bool isGfx9(const Chip &chip) { return chip.generation == 9; }
bool isRDNA(const Chip &chip) { return chip.generation >= 10; }
bool isGfx11(const Chip &chip) { return chip.generation == 11 && chip.waveSize == 32; }
bool isGfx12(const Chip &chip) { return chip.generation == 12 && chip.waveSize == 32; }
bool hasSplitBarrier(const Chip &chip) { return chip.generation >= 12; }
bool hasHalfDot(const Chip &chip) { return chip.has("dot10-insts"); }
bool hasUnsignedDot(const Chip &chip) { return chip.has("dot7-insts"); }
bool hasMixedDot(const Chip &chip) { return chip.has("dot8-insts"); }
bool hasSignedDot(const Chip &chip) { return chip.has("dot1-insts") || hasMixedDot(chip); }
bool sinceCDNA1(const Chip &chip) { return chip.has("mai-insts"); }
bool sinceCDNA2(const Chip &chip) { return chip.has("gfx90a-insts"); }
bool sinceCDNA3(const Chip &chip) { return chip.has("gfx940-insts"); }
bool beforeCDNA3(const Chip &chip) { return sinceCDNA1(chip) && !sinceCDNA3(chip); }
bool sinceCDNA4(const Chip &chip) { return chip.has("gfx950-insts"); }
bool hasFNUZ(const Chip &chip) { return chip.has("fp8-insts") && !sinceCDNA4(chip); }

void nothing(Workgroup &, Lanes) {}
void threadId(Workgroup &, Lanes lanes) { lanes[0].setResult(lanes[0].id); }
void workgroupId(Workgroup &group, Lanes lanes) { lanes[0].setResult(group.getId()); }

/// Adds how many lanes below this one are set in a half of a 64-bit mask.
template <unsigned Shift> void countLanes(Workgroup &, Lanes lanes) {
  Thread &thread = lanes[0];
  auto below = static_cast<uint32_t>(((uint64_t{1} << thread.lane) - 1) >> Shift);
  thread.setResult<uint32_t>(std::popcount(thread.operand<uint32_t>(0) & below) +
                             thread.operand<uint32_t>(4));
}

uint32_t readLane(Lanes lanes, unsigned lane, unsigned offset) {
  return lane < lanes.size() ? lanes[lane].operand<uint32_t>(offset) : 0;
}

unsigned permuteQuad(unsigned lane, unsigned selectors) {
  return (lane & ~3u) | (selectors >> 2 * (lane % 4)) % 4;
}

void swizzle(Workgroup &, Lanes lanes) {
  auto pattern = lanes[0].operand<uint32_t>(4);
  if (pattern >= 0xC000)
    throw Fault("the emulator lacks ds_swizzle's rotating and FFT modes");
  unsigned keep = pattern % 32, set = (pattern >> 5) % 32, flip = (pattern >> 10) % 32;
  for (Thread &thread : lanes) {
    unsigned source = pattern & 0x8000 ? permuteQuad(thread.lane, pattern)
                                       : ((thread.lane & (32 | keep)) | set) ^ flip;
    thread.setResult(readLane(lanes, source, 0));
  }
}

/// From gfx10 on it reaches only 32 lanes, even in a wave of 64.
template <unsigned Reach> void permuteBackwards(Workgroup &, Lanes lanes) {
  for (Thread &thread : lanes) {
    unsigned source = thread.lane / Reach * Reach + thread.operand<uint32_t>(0) / 4 % Reach;
    thread.setResult(readLane(lanes, source, 4));
  }
}

/// The lane that a DPP control reads, which is negative if there is none. A row has 16 lanes.
template <bool IsGfx9> int sourceOfDPP(int lane, unsigned control) {
  int row = lane & ~15, column = lane % 16, n = control % 16;
  if (control < 0x100)
    return permuteQuad(lane, control);
  if (control == 0x140)
    return lane ^ 15;
  if (control == 0x141)
    return lane ^ 7;
  if (control / 16 == 0x10 && n)
    return column + n < 16 ? lane + n : -1;
  if (control / 16 == 0x11 && n)
    return column >= n ? lane - n : -1;
  if (control / 16 == 0x12 && n)
    return row + (column + 16 - n) % 16;
  if (IsGfx9 && control == 0x142)
    return row - 1;
  if (IsGfx9 && control == 0x143)
    return lane >= 32 ? 31 : -1;
  if (!IsGfx9 && control / 16 == 0x15)
    return row + n;
  if (!IsGfx9 && control / 16 == 0x16)
    return lane ^ n;
  throw Fault("DPP control ", control, " is unknown, or not on this chip");
}

template <bool IsGfx9> void updateDPP(Workgroup &, Lanes lanes) {
  auto control = lanes[0].operand<uint32_t>(8), rows = lanes[0].operand<uint32_t>(12),
       banks = lanes[0].operand<uint32_t>(16), zeroIfAbsent = lanes[0].operand<uint32_t>(20);
  for (Thread &thread : lanes) {
    auto source = static_cast<unsigned>(sourceOfDPP<IsGfx9>(thread.lane, control));
    bool isEnabled = (rows >> thread.lane / 16) & (banks >> thread.lane / 4 % 4) & 1;
    bool isWritten = isEnabled && (source < lanes.size() || zeroIfAbsent);
    thread.setResult(isWritten ? readLane(lanes, source, 4) : thread.operand<uint32_t>(0));
  }
}

void requireZero(const Thread &thread, unsigned offset, const char *modifier) {
  if (thread.operand<uint32_t>(offset) != 0)
    throw Fault("the emulator lacks the modifier ", modifier);
}

void dotOfHalves(Workgroup &, Lanes lanes) {
  Thread &thread = lanes[0];
  requireZero(thread, 12, "clamp");
  float x[4];
  decode(Format::F16, thread.registers->operands, 4, x);
  thread.setResult(x[0] * x[2] + x[1] * x[3] + thread.operand<float>(8));
}

/// The sum and the clamp follow B.
void dotOfBytes(Thread &thread, unsigned a, bool isSignedA, unsigned b, bool isSignedB) {
  requireZero(thread, b + 8, "clamp");
  auto byte = [&](unsigned at, bool isSigned) -> int {
    return isSigned ? thread.operand<int8_t>(at) : thread.operand<uint8_t>(at);
  };
  auto sum = thread.operand<uint32_t>(b + 4);
  for (unsigned i = 0; i < 4; ++i)
    sum += byte(a + i, isSignedA) * byte(b + i, isSignedB);
  thread.setResult(sum);
}

template <bool IsSigned> void dotOfLikeBytes(Workgroup &, Lanes lanes) {
  dotOfBytes(lanes[0], 0, IsSigned, 4, IsSigned);
}

void dotOfMixedBytes(Workgroup &, Lanes lanes) {
  dotOfBytes(lanes[0], 4, lanes[0].operand<uint32_t>(0), 12, lanes[0].operand<uint32_t>(8));
}

template <unsigned K, Format A, Format B = A> void mfma(Workgroup &, Lanes lanes) {
  unsigned modifiers = 2 * (K / 4) * bytesOf(A) + 16;
  requireZero(lanes[0], modifiers, "cbsz");
  requireZero(lanes[0], modifiers + 4, "abid");
  requireZero(lanes[0], modifiers + 8, "blgp");
  MatrixUnit::get<layouts::mfma<K>>().multiply(lanes, A, B);
}

template <const layouts::Shape &Shape, Format A, Format B = A> void wmma(Workgroup &, Lanes lanes) {
  MatrixUnit::get<Shape>().multiply(lanes, A, B);
}

/// Before each of A and B, an operand says whether it is signed.
template <const layouts::Shape &Shape> void wmmaOfBytes(Workgroup &, Lanes lanes) {
  auto after = [&](unsigned flag) -> MatrixUnit::Operand {
    return {lanes[0].operand<uint32_t>(flag) ? Format::S8 : Format::U8, flag + 4};
  };
  requireZero(lanes[0], 2 * (4 + Shape.depth) + 32, "clamp");
  MatrixUnit::get<Shape>().multiply(lanes, after(0), after(4 + Shape.depth));
}

using enum Format;
using layouts::wmmaGfx11;
using layouts::wmmaGfx12;

const Intrinsic intrinsics[] = {
    {"workitem.id.x", Scope::Thread, always, threadId},
    {"workgroup.id.x", Scope::Thread, always, workgroupId},
    {"exp2", Scope::Thread, always, flushedExp2, sizeof(float)},
    {"s.barrier", Scope::Workgroup, always},
    {"s.barrier.signal", Scope::Thread, hasSplitBarrier, nothing},
    {"s.barrier.wait", Scope::Workgroup, hasSplitBarrier},
    {"sched.barrier", Scope::Thread, always, nothing},

    {"mbcnt.lo", Scope::Thread, always, countLanes<0>},
    {"mbcnt.hi", Scope::Thread, always, countLanes<32>},
    {"ds.swizzle", Scope::Wave, always, swizzle},
    {"ds.bpermute", Scope::Wave, isGfx9, permuteBackwards<64>},
    {"ds.bpermute", Scope::Wave, isRDNA, permuteBackwards<32>},
    {"update.dpp", Scope::Wave, isGfx9, updateDPP<true>, 24},
    {"update.dpp", Scope::Wave, isRDNA, updateDPP<false>, 24},

    {"fdot2", Scope::Thread, hasHalfDot, dotOfHalves},
    {"sdot4", Scope::Thread, hasSignedDot, dotOfLikeBytes<true>},
    {"udot4", Scope::Thread, hasUnsignedDot, dotOfLikeBytes<false>},
    {"sudot4", Scope::Thread, hasMixedDot, dotOfMixedBytes},

    {"mfma.f32.16x16x4f32", Scope::Wave, sinceCDNA1, mfma<4, F32>},
    {"mfma.f32.16x16x16f16", Scope::Wave, sinceCDNA1, mfma<16, F16>},
    {"mfma.f32.16x16x8bf16", Scope::Wave, beforeCDNA3, mfma<8, BF16>},
    {"mfma.f32.16x16x16bf16.1k", Scope::Wave, sinceCDNA2, mfma<16, BF16>},
    {"mfma.i32.16x16x16i8", Scope::Wave, beforeCDNA3, mfma<16, S8>},
    {"mfma.i32.16x16x32.i8", Scope::Wave, sinceCDNA3, mfma<32, S8>},
    {"mfma.f32.16x16x32.f16", Scope::Wave, sinceCDNA4, mfma<32, F16>},
    {"mfma.f32.16x16x32.bf16", Scope::Wave, sinceCDNA4, mfma<32, BF16>},
    {"mfma.i32.16x16x64.i8", Scope::Wave, sinceCDNA4, mfma<64, S8>},
    {"mfma.f32.16x16x32.fp8.fp8", Scope::Wave, hasFNUZ, mfma<32, E4M3FNUZ, E4M3FNUZ>},
    {"mfma.f32.16x16x32.fp8.bf8", Scope::Wave, hasFNUZ, mfma<32, E4M3FNUZ, E5M2FNUZ>},
    {"mfma.f32.16x16x32.bf8.fp8", Scope::Wave, hasFNUZ, mfma<32, E5M2FNUZ, E4M3FNUZ>},
    {"mfma.f32.16x16x32.bf8.bf8", Scope::Wave, hasFNUZ, mfma<32, E5M2FNUZ, E5M2FNUZ>},
    {"mfma.f32.16x16x32.fp8.fp8", Scope::Wave, sinceCDNA4, mfma<32, E4M3, E4M3>},
    {"mfma.f32.16x16x32.fp8.bf8", Scope::Wave, sinceCDNA4, mfma<32, E4M3, E5M2>},
    {"mfma.f32.16x16x32.bf8.fp8", Scope::Wave, sinceCDNA4, mfma<32, E5M2, E4M3>},
    {"mfma.f32.16x16x32.bf8.bf8", Scope::Wave, sinceCDNA4, mfma<32, E5M2, E5M2>},

    {"wmma.f32.16x16x16.f16", Scope::Wave, isGfx11, wmma<wmmaGfx11, F16>, 96},
    {"wmma.f32.16x16x16.bf16", Scope::Wave, isGfx11, wmma<wmmaGfx11, BF16>, 96},
    {"wmma.i32.16x16x16.iu8", Scope::Wave, isGfx11, wmmaOfBytes<wmmaGfx11>, 76},
    {"wmma.f32.16x16x16.f16", Scope::Wave, isGfx12, wmma<wmmaGfx12<4>, F16>, 64},
    {"wmma.f32.16x16x16.bf16", Scope::Wave, isGfx12, wmma<wmmaGfx12<4>, BF16>, 64},
    {"wmma.i32.16x16x16.iu8", Scope::Wave, isGfx12, wmmaOfBytes<wmmaGfx12<8>>, 60},
    {"wmma.f32.16x16x16.fp8.fp8", Scope::Wave, isGfx12, wmma<wmmaGfx12<8>, E4M3, E4M3>, 48},
    {"wmma.f32.16x16x16.fp8.bf8", Scope::Wave, isGfx12, wmma<wmmaGfx12<8>, E4M3, E5M2>, 48},
    {"wmma.f32.16x16x16.bf8.fp8", Scope::Wave, isGfx12, wmma<wmmaGfx12<8>, E5M2, E4M3>, 48},
    {"wmma.f32.16x16x16.bf8.bf8", Scope::Wave, isGfx12, wmma<wmmaGfx12<8>, E5M2, E5M2>, 48},
};

} // namespace

std::span<const Intrinsic> amdIntrinsics() { return intrinsics; }

} // namespace corbel::emulator
