// RUN: corbel-opt %s --tile-kernels=target=sm_86 | FileCheck %s

// The maximum, the sum and the output are carried, and both dots take halves as they are stored.
// CHECK-LABEL: @in_registers
// CHECK-NOT: tile.scratch
// CHECK: scf.for {{.*}} -> (vector<64x1xf32>, vector<64x1xf32>, vector<64x64xf32>)
// CHECK: tile.dot {{.*}} as f16, f16 : vector<64x64xi16>, vector<64x64xi16>
// CHECK: tile.reduce maxnumf
// CHECK: arith.truncf
// CHECK: tile.reduce addf
// CHECK: tile.dot {{.*}} as f16, f16
// CHECK-NEXT: scf.yield
func.func @in_registers(%x: !graph.tensor<[12, n, 64], f16>)
    -> !graph.tensor<[12, n, 64], f16> attributes {tile.kind = "attention"} {
  %0 = graph.attention %x, %x, %x scale 0.125
      : <[12, n, 64], f16>, <[12, n, 64], f16>, <[12, n, 64], f16> -> <[12, n, 64], f16>
  return %0 : !graph.tensor<[12, n, 64], f16>
}

// A head too wide for registers is tiled as on other targets.
// CHECK-LABEL: @too_wide
// CHECK: tile.scratch
// CHECK: tile.dot {{.*}} : vector<{{[0-9x]+}}f32>,
func.func @too_wide(%x: !graph.tensor<[n, 512], f16>)
    -> !graph.tensor<[n, 512], f16> attributes {tile.kind = "attention"} {
  %0 = graph.attention %x, %x, %x scale 0.125
      : <[n, 512], f16>, <[n, 512], f16>, <[n, 512], f16> -> <[n, 512], f16>
  return %0 : !graph.tensor<[n, 512], f16>
}
