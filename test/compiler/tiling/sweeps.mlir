// RUN: corbel-opt %s --tile-kernels=target=x86-64-v3 | FileCheck %s

// Partial results fill a tile, which is reduced once. Lanes past the end hold the identity.
// CHECK-LABEL: @along_rows
// CHECK: %[[ONE:.*]] = arith.constant dense<1.0
// CHECK: %[[X:.*]] = tile.load %arg0[{{.*}}] if [
// CHECK: arith.select %{{.*}}, %[[X]], %[[ONE]]
// CHECK: tile.reduce mulf %{{.*}} axis 1
// CHECK-NEXT: tile.store
func.func @along_rows(%x: !graph.tensor<[4, n], f32>) -> !graph.tensor<[4], f32>
    attributes {tile.kind = "reduce"} {
  %0 = graph.reduce product %x axes [1] : <[4, n], f32> -> <[4], f32>
  return %0 : !graph.tensor<[4], f32>
}

// Over an outer axis, lanes are never combined with each other.
// CHECK-LABEL: @down_columns
// CHECK-NOT: axis 1
// CHECK: tile.store {{.*}}column<
func.func @down_columns(%x: !graph.tensor<[9, 256], f32>) -> !graph.tensor<[256], f32>
    attributes {tile.kind = "reduce"} {
  %0 = graph.reduce sum %x axes [0] : <[9, 256], f32> -> <[256], f32>
  return %0 : !graph.tensor<[256], f32>
}

// A long sum is taken in chunks, so that small terms are not lost.
// CHECK-LABEL: @long_sum
// CHECK-COUNT-2: scf.for {{.*}} iter_args
// CHECK-NEXT: tile.load
func.func @long_sum(%x: !graph.tensor<[1048576], f32>) -> !graph.tensor<[], f32>
    attributes {tile.kind = "reduce"} {
  %0 = graph.reduce sum %x axes [0] : <[1048576], f32> -> <[], f32>
  return %0 : !graph.tensor<[], f32>
}

// Softmax sweeps for the maximum, for the sum, and to store.
// CHECK-LABEL: @softmax
// CHECK: tile.reduce maximumf
// CHECK: math.exp
// CHECK: tile.reduce addf
// CHECK: math.exp
// CHECK: tile.store
func.func @softmax(%x: !graph.tensor<[n, 256], f32>) -> !graph.tensor<[n, 256], f32>
    attributes {tile.kind = "softmax"} {
  %0 = graph.softmax %x axes [1] : <[n, 256], f32>
  return %0 : !graph.tensor<[n, 256], f32>
}

// The variance is that of the deviations from the mean, and the epilogue is in the last sweep.
// CHECK-LABEL: @layer_norm
// CHECK: tile.reduce addf
// CHECK: %[[D:.*]] = arith.subf
// CHECK-NEXT: arith.mulf %[[D]], %[[D]]
// CHECK: math.sqrt
// CHECK: math.tanh
// CHECK-NEXT: tile.store
func.func @layer_norm(%x: !graph.tensor<[n, 256], f32>) -> !graph.tensor<[n, 256], f32>
    attributes {tile.kind = "normalize"} {
  %0 = graph.normalize centered %x axes [1] epsilon 1.0e-5 : <[n, 256], f32>
  %1 = graph.map tanh %0 : <[n, 256], f32>
  return %1 : !graph.tensor<[n, 256], f32>
}
