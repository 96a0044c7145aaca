// RUN: corbel-opt %s --tile-kernels=target=x86-64 | FileCheck %s --check-prefixes=CHECK,SSE
// RUN: corbel-opt %s --tile-kernels=target=x86-64-v2 | FileCheck %s --check-prefixes=CHECK,SSE
// RUN: corbel-opt %s --tile-kernels=target=x86-64-v3 | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: corbel-opt %s --tile-kernels=target=x86-64-v4 | FileCheck %s --check-prefixes=CHECK,AVX512
// RUN: not corbel-opt %s --tile-kernels=target=x86-64-v9 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: unknown target "x86-64-v9"; the targets are {{.*}}x86-64-v3

// Accumulators take three quarters of the registers, which leaves room for the operands.
// CHECK-LABEL: @large
// SSE-SAME: tile = array<i64: 6, 8,
// AVX2-SAME: tile = array<i64: 6, 16,
// AVX512-SAME: tile = array<i64: {{6, 64|8, 48}},
func.func @large(%x: !graph.tensor<[768, 768], f32>) -> !graph.tensor<[768, 768], f32>
    attributes {tile.kind = "matmul"} {
  %0 = graph.matmul %x, %x : <[768, 768], f32>, <[768, 768], f32> -> <[768, 768], f32>
  return %0 : !graph.tensor<[768, 768], f32>
}

// A tile is no taller than the product, and no wider than the vectors that cover it.
// CHECK-LABEL: @small
// SSE-SAME: tile = array<i64: 1, 4,
// AVX2-SAME: tile = array<i64: 1, 8,
// AVX512-SAME: tile = array<i64: 1, 16,
func.func @small(%x: !graph.tensor<[1, 64], f32>, %w: !graph.tensor<[64, 3], f32>)
    -> !graph.tensor<[1, 3], f32>
    attributes {tile.kind = "matmul"} {
  %0 = graph.matmul %x, %w : <[1, 64], f32>, <[64, 3], f32> -> <[1, 3], f32>
  return %0 : !graph.tensor<[1, 3], f32>
}
