// RUN: corbel-opt %s --tile-kernels=target=x86-64-v3 | FileCheck %s

!keep = !graph.tensor<[n, n], i1>

// Scores, weights and values are stages that share scratch of a fixed size.
// CHECK-LABEL: @stages
// CHECK: tile.scratch
// CHECK: tile.grid [12,
// CHECK: tile.dot
// CHECK: tile.barrier
// CHECK: tile.reduce maxnumf
// CHECK: math.exp
// CHECK: tile.barrier
// CHECK: tile.dot
// CHECK: arith.divf
// CHECK: tile.store %{{.*}}, %arg1
func.func @stages(%x: !graph.tensor<[12, n, 64], f32>) -> !graph.tensor<[12, n, 64], f32>
    attributes {tile.kind = "attention"} {
  %0 = graph.attention %x, %x, %x scale 0.125
      : <[12, n, 64], f32>, <[12, n, 64], f32>, <[12, n, 64], f32> -> <[12, n, 64], f32>
  return %0 : !graph.tensor<[12, n, 64], f32>
}

// Scores are scaled, selected and biased, in that order. A row with no weight gives zeros.
// CHECK-LABEL: @masks
// CHECK: tile.dot
// CHECK: %[[SCALED:.*]] = arith.mulf
// CHECK: %[[KEPT:.*]] = arith.select %{{.*}}, %[[SCALED]]
// CHECK-NEXT: %[[BIAS:.*]] = tile.load %arg1
// CHECK-NEXT: arith.addf %[[KEPT]], %[[BIAS]]
// CHECK: arith.divf
// CHECK-NEXT: arith.cmpf olt
func.func @masks(%x: !graph.tensor<[n, 64], f32>, %bias: !graph.tensor<[n, n], f32>, %keep: !keep)
    -> !graph.tensor<[n, 64], f32> attributes {tile.kind = "attention"} {
  %0 = graph.attention %x, %x, %x scale 0.125 bias(%bias : !graph.tensor<[n, n], f32>)
      keep(%keep : !keep) zero_undefined
      : <[n, 64], f32>, <[n, 64], f32>, <[n, 64], f32> -> <[n, 64], f32>
  return %0 : !graph.tensor<[n, 64], f32>
}
