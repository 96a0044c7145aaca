// The engine runs correct kernels, and catches each mistake that it is there to catch.

#include "test/emulator/Fixture.h"

namespace corbel::emulator {
namespace {

using testing::AllOf;
using testing::Each;
using testing::HasSubstr;
using Engine = KernelTest;

const std::string barrier = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)\n";

const std::string writeOwn = R"(
  %own = getelementptr i32, ptr addrspace(3) @shared, i32 %t
  store i32 %t, ptr addrspace(3) %own
)";

const std::string readMirrored = R"(
  %mirror = sub i32 63, %t
  %other = getelementptr i32, ptr addrspace(3) @shared, i32 %mirror
  %x = load i32, ptr addrspace(3) %other)" +
                                 result("i32", "%x");

const auto mirrored = tabulate(64, [](int t) { return 63 - t; });

TEST_F(Engine, ThreadsMeetAtABarrier) {
  launch = {.workgroups = 2, .threads = 64};
  run(writeOwn + barrier + readMirrored);
  EXPECT_EQ(output(64), mirrored);
  chip = "gfx1032";
  run(writeOwn + R"(fence syncscope("workgroup") release
                    call void @llvm.amdgcn.s.barrier())" +
      readMirrored);
  EXPECT_EQ(output(64), mirrored);
}

TEST_F(Engine, CatchesAMissingBarrierInEitherOrder) {
  for (Order order : {Order::Forwards, Order::Backwards}) {
    launch = {.threads = 64, .order = order};
    EXPECT_THAT(faultOf(writeOwn + readMirrored), HasSubstr("missing barrier"));
    EXPECT_THAT(
        faultOf(concat(writeOwn, barrier, readMirrored, "store i32 0, ptr addrspace(3) %own")),
        HasSubstr("missing barrier"));
  }
}

TEST_F(Engine, NeighbouringBytesDoNotRace) {
  launch.threads = 1024;
  const std::string store = R"(%p = getelementptr i8, ptr addrspace(3) @shared, i32 %t
                               store )";
  EXPECT_EQ(faultOf(store + "i8 1, ptr addrspace(3) %p"), "");
  launch.order = Order::Forwards;
  EXPECT_THAT(faultOf(store + "i16 1, ptr addrspace(3) %p, align 1"),
              HasSubstr("thread 1: missing barrier: write of shared byte 1, which thread 0 wrote"));
}

TEST_F(Engine, TheOrderAlternatesUnlessForced) {
  auto lastThread = [&](Order order) {
    launch.order = order;
    run("store i32 %t, ptr addrspace(1) %out");
    return output(1)[0];
  };
  EXPECT_EQ(lastThread(Order::Forwards), 31);
  EXPECT_EQ(lastThread(Order::Backwards), 0);
  EXPECT_NE(lastThread(Order::Alternating), lastThread(Order::Alternating));
}

TEST_F(Engine, MemoryStartsPoisonedInEachWorkgroup) {
  EXPECT_THAT(output(8), Each(-1));
  launch = {.workgroups = 2, .threads = 1};
  run("%x = load i32, ptr addrspace(3) @shared\n%y = add i32 %x, 3" + writeOwn +
      result("i32", "%y"));
  EXPECT_EQ(output(1)[0], 2);
}

const std::string copy = R"(
  %own = getelementptr i32, ptr addrspace(3) @shared, i32 %t
  %from = getelementptr i32, ptr addrspace(1) %in, i32 %t
  call void @llvm.nvvm.cp.async.ca.shared.global.4(ptr addrspace(3) %own, ptr addrspace(1) %from)
)";
const std::string commit = "call void @llvm.nvvm.cp.async.commit.group()\n";
std::string wait(int groups) {
  return concat("call void @llvm.nvvm.cp.async.wait.group(i32 ", groups, ")\n");
}

TEST_F(Engine, CatchesAMissingWait) {
  launch.threads = 64;
  run(copy + commit + barrier + commit + wait(1) + barrier + readMirrored);
  EXPECT_EQ(output(64), mirrored);
  EXPECT_THAT(faultOf(copy + commit + barrier + readMirrored), HasSubstr("missing wait"));
  EXPECT_THAT(faultOf(copy + commit + wait(1) + barrier + readMirrored), HasSubstr("missing wait"));
  EXPECT_THAT(faultOf(copy + wait(0) + barrier + readMirrored), HasSubstr("missing wait"));
  EXPECT_THAT(faultOf(copy + commit + barrier + wait(0) + readMirrored), HasSubstr("missing"));
}

TEST_F(Engine, AShortCopyIsPaddedWithZeros) {
  launch.threads = 1;
  auto copyOf = [&](int offset, int bytes) {
    run(concat("%from = getelementptr i8, ptr addrspace(1) %in, i32 ", offset,
               "\ncall void @llvm.nvvm.cp.async.cg.shared.global.16.s(ptr addrspace(3) @shared, "
               "ptr addrspace(1) %from, i32 ",
               bytes, ")\n", commit, wait(0), "%x = load <4 x i32>, ptr addrspace(3) @shared",
               result("<4 x i32>", "%x")));
    return output(4);
  };
  EXPECT_THAT(copyOf(16, 8), testing::ElementsAre(4, 5, 0, 0));
  EXPECT_THAT(copyOf(1 << 20, 0), Each(0));
}

std::string load(const std::string &pointer, int offset) {
  std::string space = pointer == "@shared" ? "ptr addrspace(3) " : "ptr addrspace(1) ";
  return concat("%p = getelementptr i8, ", space, pointer, ", i32 ", offset,
                "\n%x = load <4 x float>, ", space, "%p, align 16");
}

TEST_F(Engine, CatchesAMisalignedVector) {
  EXPECT_THAT(faultOf(load("%in", 8)),
              AllOf(HasSubstr("misaligned: 16 bytes of global"), HasSubstr("%x = load")));
  EXPECT_THAT(faultOf(load("@shared", 4)), HasSubstr("misaligned: 16 bytes of shared"));
}

TEST_F(Engine, CatchesAccessesOutOfBounds) {
  for (const char *name : {"sm_86", "gfx942"}) {
    chip = name;
    EXPECT_EQ(faultOf(load("%in", bufferBytes - 16)), "");
    EXPECT_THAT(faultOf(load("%in", bufferBytes)), HasSubstr("out of bounds"));
    EXPECT_THAT(faultOf(load("%out", -16)), HasSubstr("out of bounds: 16 bytes at offset -16"));
    EXPECT_EQ(faultOf(load("@shared", sharedBytes - 16)), "");
    EXPECT_THAT(faultOf(load("@shared", sharedBytes)), HasSubstr("out of bounds"));
    EXPECT_THAT(faultOf(load("@shared", -16)), HasSubstr("out of bounds"));
  }
  memory.free(in);
  EXPECT_THAT(faultOf(load("%in", 0)), HasSubstr("freed"));
}

TEST_F(Engine, RejectsWhatItDoesNotKnowAndWhatTheChipLacks) {
  EXPECT_THAT(faultOf("%x = call i32 @llvm.nvvm.read.ptx.sreg.clock()"),
              HasSubstr("unknown intrinsic llvm.nvvm.read.ptx.sreg.clock"));
  EXPECT_THAT(faultOf("call void @llvm.amdgcn.s.barrier()"), HasSubstr("unknown intrinsic"));
  EXPECT_THAT(faultOf("call void @llvm.memset.p1.i32(ptr addrspace(1) %out, i8 0, i32 4, i1 0)"),
              HasSubstr("unknown intrinsic"));
  EXPECT_THAT(faultOf(R"(call void asm "", ""())"), HasSubstr("inline assembly"));
  chip = "sm_75";
  EXPECT_THAT(faultOf(commit), HasSubstr("sm_75 lacks"));
  chip = "gfx900";
  EXPECT_THAT(faultOf("%x = call i32 @llvm.amdgcn.sdot4(i32 0, i32 0, i32 0, i1 0)"),
              HasSubstr("gfx900 lacks"));
}

std::string below(int limit, const std::string &body) {
  return concat("%low = icmp ult i32 %t, ", limit, "\nbr i1 %low, label %then, label %end\nthen:\n",
                body, "\nbr label %end\nend:\n");
}

std::string shuffle(int mask) {
  return concat("%x = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 ", mask,
                ", i32 %t, i32 5, i32 31)\n");
}

TEST_F(Engine, CatchesDivergence) {
  launch.threads = 64;
  EXPECT_THAT(faultOf(below(32, barrier)), HasSubstr("divergent barrier"));
  EXPECT_THAT(faultOf(below(32, barrier) + barrier), HasSubstr("divergent barrier"));
  EXPECT_THAT(faultOf(below(16, shuffle(-1))), HasSubstr("divergent wave operation"));
  EXPECT_EQ(faultOf(below(32, shuffle(-1)) + barrier), "");
}

TEST_F(Engine, AShuffleMustNameTheLanesThatExist) {
  launch.threads = 8;
  run(shuffle(255) + result("i32", "%x"));
  EXPECT_EQ(output(8), tabulate(8, [](int t) { return t ^ 5; }));
  EXPECT_THAT(faultOf(shuffle(-1)), HasSubstr("mask"));
}

TEST_F(Engine, AMDLanesExchangeValues) {
  chip = "gfx942";
  launch.threads = 64;
  auto expect = [&](const std::string &call, int (*expected)(int)) {
    run("%back = mul i32 %t, -4\n%x = call i32 @llvm.amdgcn." + call + result("i32", "%x"));
    EXPECT_EQ(output(64), tabulate(64, expected)) << call;
  };
  expect("ds.swizzle(i32 %t, i32 u0x401F)", [](int t) { return t ^ 16; });
  expect("ds.swizzle(i32 %t, i32 u0x801B)", [](int t) { return t ^ 3; });
  expect("ds.bpermute(i32 %back, i32 %t)", [](int t) { return -t & 63; });
  expect("mbcnt.lo(i32 -1, i32 0)", [](int t) { return std::min(t, 32); });
  expect("mbcnt.hi(i32 -1, i32 1)", [](int t) { return std::max(t, 32) - 31; });
  expect("update.dpp.i32(i32 -7, i32 %t, i32 u0xB1, i32 15, i32 15, i1 0)",
         [](int t) { return t ^ 1; });
  expect("update.dpp.i32(i32 -7, i32 %t, i32 u0x112, i32 7, i32 15, i1 0)",
         [](int t) { return t % 16 < 2 || t >= 48 ? -7 : t - 2; });
  const std::string rowXor = "update.dpp.i32(i32 0, i32 %t, i32 u0x164, i32 15, i32 15, i1 1)";
  EXPECT_THAT(faultOf("%x = call i32 @llvm.amdgcn." + rowXor), HasSubstr("not on this chip"));
  chip = "gfx1100";
  expect(rowXor, [](int t) { return t ^ 4; });
  expect("sudot4(i1 0, i32 u0x02FF, i1 1, i32 u0x03FF, i32 %t, i1 0)",
         [](int t) { return t - 255 + 6; });
}

TEST_F(Engine, ArithmeticDoesNotTrap) {
  run(R"(%divisor = sub i32 %t, 1
         %x = sdiv i32 -2147483648, %divisor
         %float = sitofp i32 %x to float
         %byte = fptoui float %float to i8
         store i8 %byte, ptr addrspace(1) %in)" +
      result("i32", "%x"));
  EXPECT_EQ(output(4)[3], -(1 << 30));
}

TEST_F(Engine, NarrowFloatsRoundAsOnAGPU) {
  // 1 + 2^-8 and 1 + 2^-11 are ties in bf16 and in tf32; the last is subnormal.
  const uint32_t floats[] = {0x3F80'8000, 0x3F80'1000, 0x0001'8000};
  std::memcpy(input<uint32_t>(), floats, sizeof floats);
  launch.threads = 3;
  const std::string read = R"(%p = getelementptr float, ptr addrspace(1) %in, i32 %t
                              %x = load float, ptr addrspace(1) %p
                             )";
  run(read + "%b = fptrunc float %x to bfloat\n%y = fpext bfloat %b to float" +
      result("float", "%y"));
  EXPECT_THAT(output(3), testing::ElementsAre(0x3F80'0000, 0x3F80'0000, 0x0002'0000));
  run(read + "%y = call i32 @llvm.nvvm.f2tf32.rna(float %x)" + result("i32", "%y"));
  EXPECT_THAT(output(3), testing::ElementsAre(0x3F80'8000, 0x3F80'2000, 0x0001'8000));
}

TEST_F(Engine, AKernelThatIsOptimisedMidwayGivesTheSameResults) {
  launch = {.workgroups = 4096, .threads = 64};
  run(writeOwn + barrier + R"(
    %group = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
    %other = getelementptr i32, ptr addrspace(3) @shared, i32 7
    %x = load i32, ptr addrspace(3) %other
    %y = mul i32 %x, %group
    %p = getelementptr i32, ptr addrspace(1) %out, i32 %group
    store i32 %y, ptr addrspace(1) %p)");
  EXPECT_EQ(output(4096), tabulate(4096, [](int group) { return 7 * group; }));
}

} // namespace
} // namespace corbel::emulator
