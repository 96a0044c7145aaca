// RUN: corbel-opt %s --tile-kernels=target=x86-64-v3 | FileCheck %s

// Columns go to scratch, and rows come from there. Coefficients of 0 and ±1 need no product.
// CHECK-LABEL: @two_by_two
// CHECK: %[[HALFWAY:.*]] = tile.scratch
// CHECK-COUNT-4: tile.load %arg0
// CHECK-NOT: {{mulf|fma}}
// CHECK-COUNT-2: tile.store %{{.*}}, %[[HALFWAY]]
// CHECK-COUNT-4: tile.load %[[HALFWAY]]
// CHECK-NOT: {{mulf|fma}}
// The image is 7 wide, so the last block's second column is cut off.
// CHECK: tile.store %{{.*}}, %arg1[{{.*}}] : memref
// CHECK: tile.store %{{.*}}, %arg1[{{.*}}] if [
func.func @two_by_two(%x: !graph.tensor<[1, 4, 4, 4, 4, 32], f32>) -> !graph.tensor<[1, 7, 7, 32], f32>
    attributes {tile.kind = "transform"} {
  %0 = graph.transform %x by dense<[[1.0, 1.0, 1.0, 0.0], [0.0, 1.0, -1.0, 1.0]]> : tensor<2x4xf64>
      : <[1, 4, 4, 4, 4, 32], f32> -> <[1, 7, 7, 32], f32>
  return %0 : !graph.tensor<[1, 7, 7, 32], f32>
}
