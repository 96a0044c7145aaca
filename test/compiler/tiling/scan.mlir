// RUN: corbel-opt %s --tile-kernels=target=x86-64-v3 | FileCheck %s

// Down columns the totals are vectors. An exclusive scan stores the total from before the step.
// CHECK-LABEL: @columns
// CHECK: scf.for {{.*}} iter_args(%[[BEFORE:.*]] = {{.*}}) -> (vector<1x32xf32>)
// CHECK: %[[AFTER:.*]] = arith.addf %[[BEFORE]]
// CHECK-NEXT: tile.store %[[BEFORE]]
// CHECK-NEXT: scf.yield %[[AFTER]]
func.func @columns(%x: !graph.tensor<[n, 32], f32>) -> !graph.tensor<[n, 32], f32>
    attributes {tile.kind = "scan"} {
  %0 = graph.scan sum %x axis 0 exclusive : <[n, 32], f32>
  return %0 : !graph.tensor<[n, 32], f32>
}

// Along rows, a few rows hide each other's latency.
// CHECK-LABEL: @rows
// CHECK: scf.for {{.*}} -> (vector<4x1xi64>)
func.func @rows(%x: !graph.tensor<[8, n], i64>) -> !graph.tensor<[8, n], i64>
    attributes {tile.kind = "scan"} {
  %0 = graph.scan sum %x axis 1 : <[8, n], i64>
  return %0 : !graph.tensor<[8, n], i64>
}
