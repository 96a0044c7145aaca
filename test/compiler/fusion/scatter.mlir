// RUN: corbel-opt %s --split-input-file --fuse | FileCheck %s

!row = !graph.tensor<[n], f32>
!ids = !graph.tensor<[n], i64>

// The updates fuse. The target is stored, even as a splat, and nothing follows in the kernel.
// CHECK-LABEL: @in_place
// CHECK-NEXT: %[[ZEROS:.*]] = call @copy_0()
// CHECK-NEXT: %[[SUMS:.*]] = call @scatter_1(%[[ZEROS]], %arg0, %arg1)
// CHECK-NEXT: call @elementwise_2(%[[SUMS]])
// CHECK: func.func private @scatter_1({{.*}}tile.updates
// CHECK-NEXT: graph.map exp
func.func @in_place(%x: !row, %ids: !ids) -> !row {
  %0 = graph.splat 0.0 : f32 -> <[n], f32>
  %1 = graph.map exp %x : <[n], f32>
  %2 = graph.scatter %1 into %0[%ids : !ids] axes [0] combine sum rest [] : <[n], f32> -> <[n], f32>
  %3 = graph.map neg %2 : <[n], f32>
  return %3 : !row
}

// -----

!row = !graph.tensor<[n], f32>
!ids = !graph.tensor<[n], i64>

// A target that is also read is passed twice, so that the planner keeps a copy.
// CHECK-LABEL: @reads_its_target
// CHECK-NEXT: call @scatter_0(%arg0, %arg0, %arg1)
// CHECK: graph.scatter %arg1 into %arg0
func.func @reads_its_target(%x: !row, %ids: !ids) -> !row {
  %0 = graph.scatter %x into %x[%ids : !ids] axes [0] rest [] : <[n], f32> -> <[n], f32>
  return %0 : !row
}
