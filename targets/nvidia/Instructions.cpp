// NVVM's intrinsics for what the shared GPU generator asks of a thread.

#include "targets/gpu/Instructions.h"
#include "targets/nvidia/Chips.h"

using namespace mlir;

namespace corbel::nvidia {
namespace {

using gpu::Format;
using gpu::int32;
using tile::Values;

Values call(tile::Builder &b, const Twine &name, TypeRange results, ValueRange arguments) {
  return gpu::callIntrinsic(b, "llvm.nvvm." + name, results, arguments);
}

class NVVM : public gpu::Instructions {
public:
  Value threadId(tile::Builder &b) const override {
    return call(b, "read.ptx.sreg.tid.x", b.getI32Type(), {})[0];
  }

  Value workgroupId(tile::Builder &b) const override {
    return call(b, "read.ptx.sreg.ctaid.x", b.getI32Type(), {})[0];
  }

  void barrier(tile::Builder &b) const override {
    call(b, "barrier.cta.sync.aligned.all", {}, int32(b, 0));
  }

  /// Static shared memory ends at 48 KiB.
  bool sizesLocalMemoryAtLaunch() const override { return true; }

  Value exchange(tile::Builder &b, Value word, int64_t distance, int64_t threads) const override {
    constexpr int64_t lastLane = 31;
    int64_t members = threads > lastLane ? -1 : (int64_t(1) << threads) - 1;
    Values arguments = {int32(b, members), word, int32(b, distance), int32(b, lastLane)};
    return call(b, "shfl.sync.bfly.i32", word.getType(), arguments)[0];
  }

  Value exp2(tile::Builder &b, Value x) const override {
    return call(b, "ex2.approx.ftz", x.getType(), x)[0];
  }

  Values multiply(tile::Builder &b, const gpu::MatrixInstruction &instruction, ValueRange rows,
                  ValueRange column, ValueRange sums) const override {
    Values arguments;
    auto add = [&](Value word) {
      if (instruction.lhs == Format::F16)
        word = gpu::reinterpret(b, word, VectorType::get({2}, b.getF16Type()));
      // The instruction would cut the low bits off, and every product would come out a little
      // small.
      if (instruction.lhs == Format::TF32)
        word = call(b, "f2tf32.rna", word.getType(), gpu::reinterpret(b, word, b.getF32Type()))[0];
      arguments.push_back(word);
    };
    for (int64_t word = 0; word < instruction.words; ++word)
      for (int64_t row = 0; row < instruction.ownRows; ++row)
        add(rows[row * instruction.words + word]);
    llvm::for_each(column, add);
    llvm::append_range(arguments, sums);
    return call(b, "mma." + instruction.intrinsic, sums.getTypes(), arguments);
  }

  void startCopy(tile::Builder &b, Value to, Value from, int64_t bytes,
                 Value isWanted) const override {
    // Only the widest can bypass the first cache.
    std::string name =
        llvm::formatv("cp.async.{0}.shared.global.{1}", bytes == 16 ? "cg" : "ca", bytes);
    Values arguments = {to, from};
    if (!matchPattern(isWanted, m_One())) {
      name += ".s";
      Value all = int32(b, bytes);
      arguments.push_back(arith::SelectOp::create(b, isWanted, all, int32(b, 0)));
    }
    call(b, name, {}, arguments);
  }

  void commitCopies(tile::Builder &b) const override { call(b, "cp.async.commit.group", {}, {}); }

  void awaitCopies(tile::Builder &b, int64_t pending) const override {
    call(b, "cp.async.wait.group", {}, int32(b, pending));
  }

  Values loadMatrices(tile::Builder &b, Value row, bool transposes) const override {
    return call(b, Twine("ldmatrix.sync.aligned.m8n8.x4") + (transposes ? ".trans.b16" : ".b16"),
                SmallVector<Type>(4, b.getI32Type()), row);
  }
};

} // namespace

const gpu::Instructions &instructions() {
  static const NVVM nvvm;
  return nvvm;
}

} // namespace corbel::nvidia
