// RUN: corbel-opt %s --tile-kernels=target=x86-64-v3 | FileCheck %s

// One loop over the results, each of which is a sweep that starts above the one before.
// CHECK-LABEL: @least
// CHECK: scf.for {{.*}} iter_args(%[[FLOOR:.*]] = {{.*}}) -> (vector<1x1xi64>)
// CHECK: %[[DISTANCE:.*]] = tile.reduce minu
// CHECK-NEXT: %[[NEXT:.*]] = arith.addi %[[FLOOR]], %[[DISTANCE]]
// CHECK-NEXT: tile.store %[[NEXT]]
func.func @least(%x: !graph.tensor<[1, 16], i64>) -> !graph.tensor<[1, 4], i64>
    attributes {tile.kind = "least"} {
  %0 = graph.least %x : <[1, 16], i64> -> <[1, 4], i64>
  return %0 : !graph.tensor<[1, 4], i64>
}

// The source is read once, into runs of 8. Four passes then double them to 128, in the result.
// CHECK-LABEL: @sort
// CHECK: tile.grid [n]
// CHECK-COUNT-8: tile.load %arg0
// CHECK-COUNT-19: arith.maxsi
// CHECK-COUNT-9: tile.store
// CHECK: %[[PASSES:.*]] = arith.constant 4 : index
// CHECK: scf.for {{.*}} to %[[PASSES]] {{.*}} -> (index)
// CHECK-NEXT: tile.barrier
// CHECK-NOT: %arg0
func.func @sort(%x: !graph.tensor<[n, 100], i64>) -> !graph.tensor<[n, 442], i64>
    attributes {tile.kind = "sort"} {
  %0 = graph.sort %x count <100> : <[n, 100], i64> -> <[n, 442], i64>
  return %0 : !graph.tensor<[n, 442], i64>
}
