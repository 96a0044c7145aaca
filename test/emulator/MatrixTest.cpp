// Each matrix instruction, called with LLVM's own signature, against a product in plain loops.

#include "test/emulator/Fixture.h"
#include "test/emulator/engine/Formats.h"
#include "test/emulator/engine/Layouts.h"

#include "llvm/ADT/APFloat.h"

#include <bit>
#include <cmath>
#include <random>

namespace corbel::emulator {
namespace {

using namespace layouts;
using enum Format;
using llvm::APFloat;

struct Instruction {
  std::string chip, name;
  Shape shape;
  Format a, b;
  /// The type of each operand that holds a part of A or B, and its size.
  std::string type;
  unsigned typeBytes = 4;
};

void PrintTo(const Instruction &instruction, std::ostream *out) { // NOLINT: GoogleTest's name.
  *out << instruction.chip << " " << instruction.name;
}

const Instruction instructions[] = {
    {"sm_75", "m16n8k8.row.col.f32.f32", mma<16, 8, 2>, F16, F16, "<2 x half>"},
    {"sm_75", "m8n8k16.row.col.u8.s8", mma<8, 16, 4>, U8, S8, "i32"},
    {"sm_80", "m16n8k16.row.col.f32.f32", mma<16, 16, 2>, F16, F16, "<2 x half>"},
    {"sm_80", "m16n8k16.row.col.bf16", mma<16, 16, 2>, BF16, BF16, "i32"},
    {"sm_80", "m16n8k8.row.col.tf32", mma<16, 8, 1>, TF32, TF32, "i32"},
    {"sm_80", "m16n8k32.row.col.u8.s8", mma<16, 32, 4>, U8, S8, "i32"},
    {"sm_89", "m16n8k32.row.col.f32.e4m3.e4m3.f32", mma<16, 32, 4>, E4M3, E4M3, "i32"},
    {"sm_89", "m16n8k32.row.col.f32.e4m3.e5m2.f32", mma<16, 32, 4>, E4M3, E5M2, "i32"},
    {"sm_89", "m16n8k32.row.col.f32.e5m2.e4m3.f32", mma<16, 32, 4>, E5M2, E4M3, "i32"},
    {"sm_120", "m16n8k32.row.col.f32.e5m2.e5m2.f32", mma<16, 32, 4>, E5M2, E5M2, "i32"},

    {"gfx942", "mfma.f32.16x16x4f32", mfma<4>, F32, F32, "float"},
    {"gfx942", "mfma.f32.16x16x16f16", mfma<16>, F16, F16, "<4 x half>", 8},
    {"gfx908", "mfma.f32.16x16x8bf16", mfma<8>, BF16, BF16, "<2 x i16>"},
    {"gfx90a", "mfma.f32.16x16x16bf16.1k", mfma<16>, BF16, BF16, "<4 x i16>", 8},
    {"gfx90a", "mfma.i32.16x16x16i8", mfma<16>, S8, S8, "i32"},
    {"gfx942", "mfma.i32.16x16x32.i8", mfma<32>, S8, S8, "i64", 8},
    {"gfx942", "mfma.f32.16x16x32.fp8.bf8", mfma<32>, E4M3FNUZ, E5M2FNUZ, "i64", 8},
    {"gfx942", "mfma.f32.16x16x32.bf8.fp8", mfma<32>, E5M2FNUZ, E4M3FNUZ, "i64", 8},
    {"gfx950", "mfma.f32.16x16x32.fp8.bf8", mfma<32>, E4M3, E5M2, "i64", 8},

    {"gfx1100", "wmma.f32.16x16x16.f16", wmmaGfx11, F16, F16, "<16 x half>", 32},
    {"gfx1100", "wmma.f32.16x16x16.bf16", wmmaGfx11, BF16, BF16, "<16 x i16>", 32},
    {"gfx1100", "wmma.i32.16x16x16.iu8", wmmaGfx11, U8, S8, "<4 x i32>", 16},
    {"gfx1201", "wmma.f32.16x16x16.f16", wmmaGfx12<4>, F16, F16, "<8 x half>", 16},
    {"gfx1201", "wmma.f32.16x16x16.bf16", wmmaGfx12<4>, BF16, BF16, "<8 x i16>", 16},
    {"gfx1201", "wmma.i32.16x16x16.iu8", wmmaGfx12<8>, S8, U8, "<2 x i32>", 8},
    {"gfx1201", "wmma.f32.16x16x16.fp8.bf8", wmmaGfx12<8>, E4M3, E5M2, "<2 x i32>", 8},
};

uint32_t encode(Format format, int value) {
  if (isInteger(format))
    return value;
  const std::map<Format, const llvm::fltSemantics *> semantics = {
      {F32, &APFloat::IEEEsingle()},
      {TF32, &APFloat::IEEEsingle()},
      {F16, &APFloat::IEEEhalf()},
      {BF16, &APFloat::BFloat()},
      {E4M3, &APFloat::Float8E4M3FN()},
      {E5M2, &APFloat::Float8E5M2()},
      {E4M3FNUZ, &APFloat::Float8E4M3FNUZ()},
      {E5M2FNUZ, &APFloat::Float8E5M2FNUZ()}};
  APFloat number(*semantics.at(format), std::to_string(value));
  uint32_t ignoredBits = format == TF32 ? 0x1FFF : 0;
  return number.bitcastToAPInt().getZExtValue() | ignoredBits;
}

/// Each lane has 128 bytes of `%in`, with its parts of A, B and the sums 32 bytes apart.
class Matrix : public KernelTest {
protected:
  using Values = std::array<std::array<int, 32>, 32>;

  /// Whole numbers that the format holds, so that every sum is exact.
  Values sample(Format format) {
    int least = format == U8 ? 0 : format == S8 ? -128 : -7, count = isInteger(format) ? 256 : 15;
    Values values;
    for (auto &row : values)
      for (int &value : row)
        value = least + static_cast<int>(random() % count);
    return values;
  }

  void deal(const Values &values, Format format, Layout layout, unsigned count, unsigned offset) {
    for (unsigned lane = 0; lane < launch.threads; ++lane) {
      for (unsigned i = 0; i < count; ++i) {
        uint32_t code = encode(format, values[layout(lane, i).row][layout(lane, i).column]);
        std::memcpy(input<char>() + 128 * lane + offset + i * bytesOf(format), &code,
                    bytesOf(format));
      }
    }
  }

  static std::string bodyFor(const Instruction &instruction, unsigned sumCount) {
    const Shape &shape = instruction.shape;
    std::string body = "%lane = getelementptr [128 x i8], ptr addrspace(1) %in, i32 %t\n", operands;
    auto load = [&](const std::string &type, unsigned size, unsigned from, unsigned bytes) {
      for (unsigned at = from; at < from + bytes; at += size) {
        body += concat("%p", at, " = getelementptr i8, ptr addrspace(1) %lane, i32 ", at, "\n%x",
                       at, " = load ", type, ", ptr addrspace(1) %p", at, "\n");
        operands += concat(", ", type, " %x", at);
      }
    };
    bool hasSigns = instruction.name.ends_with("iu8");
    auto loadFactor = [&](Format format, unsigned from, unsigned count) {
      operands += !hasSigns ? "" : format == S8 ? ", i1 1" : ", i1 0";
      load(instruction.type, instruction.typeBytes, from, count * bytesOf(format));
    };
    loadFactor(instruction.a, 0, shape.depth * shape.m / shape.n);
    loadFactor(instruction.b, 32, shape.depth);

    std::string sum = isInteger(instruction.a) ? "i32" : "float";
    if (instruction.chip.starts_with("sm_")) {
      load(sum, 4, 64, 4 * sumCount);
      std::string type = concat("{", runtime::join(std::vector(sumCount, sum)), "}");
      body += concat("%d = call ", type, " @llvm.nvvm.mma.", instruction.name, "(",
                     operands.substr(2), ")\n");
      for (unsigned i = 0; i < sumCount; ++i)
        body += concat("%d", i, " = extractvalue ", type, " %d, ", i, "\n%q", i,
                       " = getelementptr ", type, ", ptr addrspace(1) %out, i32 %t, i32 ", i,
                       "\nstore ", sum, " %d", i, ", ptr addrspace(1) %q", i, "\n");
      return body;
    }
    std::string type = concat("<", sumCount, " x ", sum, ">");
    load(type, 4 * sumCount, 64, 4 * sumCount);
    operands += shape.lanes == 64 ? ", i32 0, i32 0, i32 0" : hasSigns ? ", i1 0" : "";
    return concat(body, "%d = call ", type, " @llvm.amdgcn.", instruction.name, "(",
                  operands.substr(2), ")", result(type, "%d"));
  }

  /// Whether the product is right when the kernel lays A out as given.
  bool multiplies(const Instruction &instruction, Layout layoutOfA) {
    const Shape &shape = instruction.shape;
    chip = instruction.chip;
    launch.threads = shape.lanes;
    unsigned sumCount = shape.m * shape.n / shape.lanes;
    bool isWhole = isInteger(instruction.a);
    Values a = sample(instruction.a), b = sample(instruction.b), sums = sample(S8);
    deal(a, instruction.a, layoutOfA, shape.depth * shape.m / shape.n, 0);
    deal(b, instruction.b, shape.b, shape.depth, 32);
    auto encodeSum = [&](int value) { return isWhole ? value : std::bit_cast<int>(1.0f * value); };
    for (unsigned lane = 0; lane < shape.lanes; ++lane)
      for (unsigned i = 0; i < sumCount; ++i)
        input<int>()[32 * lane + 16 + i] =
            encodeSum(sums[shape.sums(lane, i).row][shape.sums(lane, i).column]);
    run(bodyFor(instruction, sumCount));
    auto expected = tabulate(shape.m * shape.n, [&](unsigned i) {
      auto [row, column] = shape.sums(i / sumCount, i % sumCount);
      int sum = sums[row][column];
      for (unsigned k = 0; k < shape.k; ++k)
        sum += a[row][k] * b[k][column];
      return encodeSum(sum);
    });
    return output(expected.size()) == expected;
  }

  // NOLINTNEXTLINE(bugprone-random-generator-seed): tests must repeat.
  std::mt19937 random{1};
};

class EachInstruction : public Matrix, public testing::WithParamInterface<Instruction> {};

TEST_P(EachInstruction, Multiplies) { EXPECT_TRUE(multiplies(GetParam(), GetParam().shape.a)); }

INSTANTIATE_TEST_SUITE_P(All, EachInstruction, testing::ValuesIn(instructions));

TEST_F(Matrix, AWrongLaneLayoutGivesAWrongProduct) {
  Layout registersSwapped = [](unsigned lane, unsigned i) {
    return mmaA<2>(lane, i >= 2 && i < 6 ? i ^ 6 : i);
  };
  EXPECT_FALSE(
      multiplies({"sm_86", "m16n8k16.row.col.f32.f32", mma<16, 16, 2>, F16, F16, "<2 x half>"},
                 registersSwapped));
}

TEST_F(Matrix, Gfx11NeedsItsOperandsInBothHalvesOfTheWave) {
  Instruction wmma = {"gfx1100", "wmma.f32.16x16x16.f16", wmmaGfx11, F16, F16, "<16 x half>", 32};
  EXPECT_THAT([&] { multiplies(wmma, amdRows<16, 2>); },
              testing::ThrowsMessage<Fault>(testing::HasSubstr("wrong lane layout")));
  wmma.chip = "gfx1201";
  EXPECT_THAT([&] { multiplies(wmma, wmmaGfx11.a); },
              testing::ThrowsMessage<Fault>(testing::HasSubstr("gfx1201 lacks this form")));
}

TEST_F(Matrix, LdmatrixTakesEachRowFromItsLanesAddress) {
  for (unsigned i = 0; i < 256; ++i)
    input<int16_t>()[i] = i;
  auto load = [&](const char *suffix) {
    run(concat(R"(%from = getelementptr <4 x i32>, ptr addrspace(1) %in, i32 %t
                  %x = load <4 x i32>, ptr addrspace(1) %from
                  %own = getelementptr <4 x i32>, ptr addrspace(3) @shared, i32 %t
                  store <4 x i32> %x, ptr addrspace(3) %own
                  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
                  %mirror = xor i32 %t, 31
                  %row = getelementptr <4 x i32>, ptr addrspace(3) @shared, i32 %mirror
                  %all = call {i32, i32, i32, i32} @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4)",
               suffix, R"(.b16(ptr addrspace(3) %row)
                  %second = extractvalue {i32, i32, i32, i32} %all, 1)",
               result("i32", "%second")));
    return output<int16_t>(64);
  };
  // The second matrix has rows 23 down to 16.
  EXPECT_EQ(load(""), tabulate<int16_t>(64, [](int i) { return 8 * (23 - i / 8) + i % 8; }));
  EXPECT_EQ(load(".trans"), tabulate<int16_t>(64, [](int i) { return 8 * (23 - i % 8) + i / 8; }));
}

TEST(Formats, EveryHalfIsDecoded) {
  for (unsigned code = 0; code <= UINT16_MAX; ++code) {
    float value = 0;
    decode(F16, reinterpret_cast<unsigned char *>(&code), 1, &value);
    APFloat expected(APFloat::IEEEhalf(), llvm::APInt(16, code));
    ASSERT_TRUE(expected.isNaN() ? std::isnan(value) : value == expected.convertToFloat()) << code;
  }
}

} // namespace
} // namespace corbel::emulator
