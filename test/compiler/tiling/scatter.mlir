// RUN: corbel-opt %s --tile-kernels=target=x86-64-v3 | FileCheck %s

!table = !graph.tensor<[9, 1024], f32>
!ids = !graph.tensor<[n, 1024], i64>

// Updates of different rows may meet, so only the columns are shared out. The target is not read.
// CHECK-LABEL: @rows_in_order
// CHECK: tile.grid [1, {{[0-9]+}}]
// CHECK-NOT: %arg0
// CHECK: tile.fault 1
// CHECK: %[[OLD:.*]] = tile.load %arg3
// CHECK: %[[NEW:.*]] = arith.addf %[[OLD]]
// CHECK: tile.store %[[NEW]], %arg3
func.func @rows_in_order(%table: !table, %rows: !graph.tensor<[n, 1024], f32>, %ids: !ids) -> !table
    attributes {tile.kind = "scatter"} {
  %0 = graph.scatter %rows into %table[%ids : !ids] axes [0] combine sum rest [i1]
      : <[n, 1024], f32> -> <[9, 1024], f32>
  return %0 : !table
}

// CHECK-LABEL: @all_at_once
// CHECK: tile.grid [{{.*}}n{{.*}}] : index
func.func @all_at_once(%table: !table, %rows: !graph.tensor<[n, 1024], f32>, %ids: !ids) -> !table
    attributes {tile.kind = "scatter"} {
  %0 = graph.scatter %rows into %table[%ids : !ids] axes [0] unique rest [i1]
      : <[n, 1024], f32> -> <[9, 1024], f32>
  return %0 : !table
}
