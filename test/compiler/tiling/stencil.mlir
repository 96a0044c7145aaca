// RUN: corbel-opt %s --tile-kernels=target=x86-64-v3 | FileCheck %s

// Taps along the tile's rows are unrolled. A loop over the others skips the padding.
// CHECK-LABEL: @depthwise
// CHECK: scf.for {{.*}} iter_args
// CHECK: tile.load %arg0[{{.*}}row<{{.*}}] if [
// CHECK-COUNT-3: math.fma
// CHECK-NEXT: scf.yield
// CHECK: math.tanh
// CHECK-NEXT: tile.store
func.func @depthwise(%x: !graph.tensor<[1, 16, 16, 64], f32>, %f: !graph.tensor<[3, 3, 1, 64], f32>)
    -> !graph.tensor<[1, 16, 16, 64], f32> attributes {tile.kind = "depthwise"} {
  %0 = graph.conv %x, %f strides [1, 1] dilations [1, 1] low [1, 1] groups 64
      : <[1, 16, 16, 64], f32>, <[3, 3, 1, 64], f32> -> <[1, 16, 16, 64], f32>
  %1 = graph.map tanh %0 : <[1, 16, 16, 64], f32>
  return %1 : !graph.tensor<[1, 16, 16, 64], f32>
}

// Outside the source, a maximum sees -inf and not the zero that a guarded load gives.
// CHECK-LABEL: @maximum
// CHECK: %[[NONE:.*]] = arith.constant dense<0xFF800000>
// CHECK: %[[X:.*]] = tile.load %arg0[{{.*}}] if [
// CHECK: arith.select %{{.*}}, %[[X]], %[[NONE]]
func.func @maximum(%x: !graph.tensor<[16, 64], f32>) -> !graph.tensor<[16, 64], f32>
    attributes {tile.kind = "window"} {
  %0 = graph.window max %x sizes [3, 1] strides [1, 1] dilations [1, 1] low [1, 0]
      : <[16, 64], f32> -> <[16, 64], f32>
  return %0 : !graph.tensor<[16, 64], f32>
}

// A long window is a loop, however it lies.
// CHECK-LABEL: @long_window
// CHECK: scf.for {{.*}} iter_args
// CHECK-NEXT: tile.load
// CHECK-NEXT: arith.addf
// CHECK-NEXT: scf.yield
func.func @long_window(%x: !graph.tensor<[115, 64], f32>) -> !graph.tensor<[16, 64], f32>
    attributes {tile.kind = "window"} {
  %0 = graph.window sum %x sizes [100, 1] strides [1, 1] dilations [1, 1] low [0, 0]
      : <[115, 64], f32> -> <[16, 64], f32>
  return %0 : !graph.tensor<[16, 64], f32>
}

// Only the tiles at the two ends of a row have masks.
// CHECK-LABEL: @ends
// CHECK: tile.load %arg0[{{.*}}] if [
// CHECK: tile.store
// CHECK-NOT: if [
// CHECK: tile.store
// CHECK: tile.load %arg0[{{.*}}] if [
func.func @ends(%x: !graph.tensor<[32, 16], f32>) -> !graph.tensor<[32, 16], f32>
    attributes {tile.kind = "window"} {
  %0 = graph.window sum %x sizes [3, 1] strides [1, 1] dilations [1, 1] low [1, 0]
      : <[32, 16], f32> -> <[32, 16], f32>
  return %0 : !graph.tensor<[32, 16], f32>
}
