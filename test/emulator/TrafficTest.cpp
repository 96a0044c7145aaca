// The counters, on patterns whose conflicts and sectors are known.

#include "test/emulator/Fixture.h"

namespace corbel::emulator {
namespace {

class Counters : public KernelTest {
protected:
  /// `%s` and `%g` are `stride` bytes a thread into shared memory and into `%in`.
  static std::string strided(int stride) {
    return concat("%s = getelementptr [", stride, " x i8], ptr addrspace(3) @shared, i32 %t\n",
                  "%g = getelementptr [", stride, " x i8], ptr addrspace(1) %in, i32 %t\n");
  }

  uint64_t conflicts(int stride, const std::string &access) {
    run(strided(stride) + access);
    return traffic.outsideLoops.bankConflicts;
  }

  using Bytes = std::pair<uint64_t, uint64_t>;
  static Bytes usedAndFetched(Traffic::Global bytes) { return {bytes.used, bytes.fetched}; }
};

TEST_F(Counters, WordsConflictAcrossAWarp) {
  const std::string load = "%x = load i32, ptr addrspace(3) %s";
  EXPECT_EQ(conflicts(4, load), 0u);
  EXPECT_EQ(conflicts(8, load), 1u);
  EXPECT_EQ(conflicts(128, load), 31u);
  EXPECT_EQ(conflicts(132, load), 0u);
  launch.threads = 64;
  EXPECT_EQ(conflicts(8, "store i32 0, ptr addrspace(3) %s"), 2u);
  EXPECT_EQ(traffic.outsideLoops.sharedInstructions, 2u);
}

TEST_F(Counters, LanesThatShareAWordDoNotConflict) {
  EXPECT_EQ(conflicts(0, "%x = load i32, ptr addrspace(3) %s"), 0u);
  EXPECT_EQ(conflicts(2, "%x = load i16, ptr addrspace(3) %s"), 0u);
}

TEST_F(Counters, WideAccessesConflictWithinTheirPhase) {
  const std::string two = "%x = load <2 x i32>, ptr addrspace(3) %s, align 8";
  const std::string four = "%x = load <4 x i32>, ptr addrspace(3) %s, align 16";
  EXPECT_EQ(conflicts(8, two), 0u);
  EXPECT_EQ(conflicts(16, two), 2u);
  EXPECT_EQ(conflicts(16, four), 0u);
  EXPECT_EQ(conflicts(32, four), 4u);
  EXPECT_EQ(conflicts(144, four), 0u);
}

TEST_F(Counters, AnUnderalignedVectorIsSeveralInstructions) {
  EXPECT_EQ(conflicts(16, "%x = load <4 x i32>, ptr addrspace(3) %s, align 4"), 4 * 3u);
  EXPECT_EQ(traffic.outsideLoops.sharedInstructions, 4u);
}

TEST_F(Counters, LdmatrixAndAsynchronousCopiesCount) {
  const std::string ldmatrix = "%x = call {i32, i32, i32, i32} "
                               "@llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.b16(ptr addrspace(3) %s)";
  EXPECT_EQ(conflicts(128, ldmatrix), 4 * 7u);
  EXPECT_EQ(conflicts(80, ldmatrix), 0u);
  EXPECT_EQ(conflicts(64, "call void @llvm.nvvm.cp.async.cg.shared.global.16("
                          "ptr addrspace(3) %s, ptr addrspace(1) %g)"),
            4 * 3u);
  EXPECT_EQ(usedAndFetched(traffic.outsideLoops.loads), Bytes(512, 1024));
}

TEST_F(Counters, GlobalMemoryComesInSectors) {
  auto loads = [&](int stride) {
    run(strided(stride) + "%x = load i32, ptr addrspace(1) %g" + result("i32", "%x"));
    return usedAndFetched(traffic.outsideLoops.loads);
  };
  EXPECT_EQ(loads(0), Bytes(4, 32));
  EXPECT_EQ(loads(4), Bytes(128, 128));
  EXPECT_EQ(loads(8), Bytes(128, 256));
  EXPECT_EQ(loads(256), Bytes(128, 1024));
  EXPECT_EQ(usedAndFetched(traffic.outsideLoops.stores), Bytes(128, 128));
}

TEST_F(Counters, EachIterationOfALoopIsAnInstructionOfItsOwn) {
  // Even lanes load in the first iteration, and odd ones in the second.
  run(strided(4) + R"(
      br label %loop
    loop:
      %i = phi i32 [0, %entry], [1, %latch]
      %parity = and i32 %t, 1
      %mine = icmp eq i32 %parity, %i
      br i1 %mine, label %load, label %latch
    load:
      %x = load i32, ptr addrspace(1) %g
      br label %latch
    latch:
      %again = icmp eq i32 %i, 0
      br i1 %again, label %loop, label %end
    end:)" +
      result("i32", "%t"));
  EXPECT_EQ(usedAndFetched(traffic.inLoops.loads), Bytes(128, 256));
  EXPECT_EQ(usedAndFetched(traffic.inLoops.stores), Bytes(0, 0));
  EXPECT_EQ(usedAndFetched(traffic.outsideLoops.loads), Bytes(0, 0));
}

} // namespace
} // namespace corbel::emulator
