// RUN: corbel-opt %s --tile-kernels=target=x86-64-v3 | FileCheck %s

// As a kernel's result, each input has work items of its own, and needs no masks.
// CHECK-LABEL: @stored
// CHECK-NOT: if [
// CHECK: tile.load %arg0
// CHECK-NEXT: tile.store
// CHECK-NOT: if [
// CHECK: tile.load %arg1
// CHECK-NEXT: tile.store {{.*}} + 256] : memref
func.func @stored(%x: !graph.tensor<[256], f32>, %y: !graph.tensor<[512], f32>)
    -> !graph.tensor<[768], f32>
    attributes {tile.kind = "copy"} {
  %0 = graph.concat %x, %y axis 0
      : !graph.tensor<[256], f32>, !graph.tensor<[512], f32> -> <[768], f32>
  return %0 : !graph.tensor<[768], f32>
}

// Fused into a reader, each input is loaded under a guard.
// CHECK-LABEL: @fused
// CHECK: tile.load %arg0[{{.*}}] if [
// CHECK: tile.load %arg1[{{.*}}] if [
// CHECK: arith.select
// CHECK-NEXT: math.exp
func.func @fused(%x: !graph.tensor<[3], f32>, %y: !graph.tensor<[253], f32>)
    -> !graph.tensor<[256], f32>
    attributes {tile.kind = "elementwise"} {
  %0 = graph.concat %x, %y axis 0
      : !graph.tensor<[3], f32>, !graph.tensor<[253], f32> -> <[256], f32>
  %1 = graph.map exp %0 : <[256], f32>
  return %1 : !graph.tensor<[256], f32>
}
