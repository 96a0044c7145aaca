// RUN: corbel-opt %s --tile-kernels=target=x86-64-v3 | FileCheck %s

!ids = !graph.tensor<[256], i32>

// An index is checked in 64 bits. One that is out of range faults, and reads the first element.
// CHECK-LABEL: @checks
// CHECK: arith.extsi
// CHECK: %[[OUTSIDE:.*]] = arith.cmpi uge, {{.*}}xi64>
// CHECK: tile.fault 1 if %[[OUTSIDE]]
// CHECK: %[[SAFE:.*]] = arith.select %[[OUTSIDE]]
// CHECK-NEXT: %[[INDEX:.*]] = arith.index_cast %[[SAFE]]
// CHECK-NEXT: tile.load %arg0[%[[INDEX]] : vector<{{[0-9x]+}}index>] : memref
func.func @checks(%x: !graph.tensor<[9], f32>, %ids: !ids) -> !graph.tensor<[256], f32>
    attributes {tile.kind = "gather"} {
  %0 = graph.gather %x[%ids : !ids] axes [0] rest [] : <[9], f32> -> <[256], f32>
  return %0 : !graph.tensor<[256], f32>
}

// A table that may be empty has no first element.
// CHECK-LABEL: @empty_table
// CHECK: tile.load %arg0[{{.*}}] if [n - 1]
func.func @empty_table(%x: !graph.tensor<[n], f32>, %ids: !ids) -> !graph.tensor<[256], f32>
    attributes {tile.kind = "gather"} {
  %0 = graph.gather %x[%ids : !ids] axes [0] rest [] : <[n], f32> -> <[256], f32>
  return %0 : !graph.tensor<[256], f32>
}

// Each gather has a code of its own.
// CHECK-LABEL: @codes
// CHECK: tile.fault 1
// CHECK: tile.fault 2
func.func @codes(%x: !graph.tensor<[9], f32>, %ids: !ids) -> !graph.tensor<[256], f32>
    attributes {tile.kind = "gather"} {
  %0 = graph.gather %ids[%ids : !ids] axes [0] rest [] : <[256], i32> -> <[256], i32>
  %1 = graph.gather %x[%0 : !ids] axes [0] rest [] : <[9], f32> -> <[256], f32>
  return %1 : !graph.tensor<[256], f32>
}
