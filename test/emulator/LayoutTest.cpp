// The emulator's lane layouts for NVIDIA are those of CuTe, NVIDIA's own description of them.

#include "test/emulator/engine/Layouts.h"

// clang-format off: the traits need these before them.
#include <cute/layout.hpp>
#include <cute/atom/mma_traits.hpp>
// clang-format on
#include <cute/atom/copy_traits_sm75.hpp>
#include <cute/atom/mma_traits_sm75.hpp>
#include <cute/atom/mma_traits_sm80.hpp>
#include <cute/atom/mma_traits_sm89.hpp>

#include <gtest/gtest.h>

namespace corbel::emulator::layouts {
namespace {

/// CuTe maps a lane and an element to a column-major index, and holds B as N × K.
template <typename Instruction> void expectSame(const Shape &shape) {
  using Traits = cute::MMA_Traits<Instruction>;
  auto compare = [&](auto theirs, Layout ours, unsigned count, unsigned rowStep,
                     unsigned columnStep) {
    ASSERT_EQ(int{cute::size<1>(theirs)}, count);
    for (int lane = 0; lane < 32; ++lane) {
      for (int i = 0; i < cute::size<1>(theirs); ++i) {
        auto [row, column] = ours(lane, i);
        ASSERT_EQ(theirs(lane, i), row * rowStep + column * columnStep) << lane << ", " << i;
      }
    }
  };
  compare(typename Traits::ALayout(), shape.a, shape.m * shape.k / 32, 1, shape.m);
  compare(typename Traits::BLayout(), shape.b, shape.depth, shape.n, 1);
  compare(typename Traits::CLayout(), shape.sums, shape.m * shape.n / 32, 1, shape.m);
}

TEST(CuTe, Turing) {
  expectSame<cute::SM75_16x8x8_F32F16F16F32_TN>(mma<16, 8, 2>);
  expectSame<cute::SM75_8x8x16_S32S8S8S32_TN>(mma<8, 16, 4>);
}

TEST(CuTe, Ampere) {
  expectSame<cute::SM80_16x8x16_F32F16F16F32_TN>(mma<16, 16, 2>);
  expectSame<cute::SM80_16x8x16_F32BF16BF16F32_TN>(mma<16, 16, 2>);
  expectSame<cute::SM80_16x8x8_F32TF32TF32F32_TN>(mma<16, 8, 1>);
  expectSame<cute::SM80_16x8x32_S32U8S8S32_TN>(mma<16, 32, 4>);
}

TEST(CuTe, Ada) { expectSame<cute::SM89_16x8x32_F32E4M3E5M2F32_TN>(mma<16, 32, 4>); }

/// Both of CuTe's layouts map a lane and one of its bits to a bit of the matrices.
template <typename Instruction> void expectSame(Layout ours) {
  typename cute::Copy_Traits<Instruction>::SrcLayout source;
  typename cute::Copy_Traits<Instruction>::DstLayout destination;
  for (int lane = 0; lane < 32; ++lane) {
    for (int i = 0; i < cute::size<1>(destination) / 16; ++i) {
      auto [row, column] = ours(lane, i);
      ASSERT_EQ(destination(lane, 16 * i), source(row, 16 * column)) << lane << ", " << i;
    }
  }
}

TEST(CuTe, Ldmatrix) {
  expectSame<cute::SM75_U32x2_LDSM_N>(ldmatrix);
  expectSame<cute::SM75_U32x4_LDSM_N>(ldmatrix);
  expectSame<cute::SM75_U16x4_LDSM_T>(ldmatrixTransposed);
  expectSame<cute::SM75_U16x8_LDSM_T>(ldmatrixTransposed);
}

} // namespace
} // namespace corbel::emulator::layouts
