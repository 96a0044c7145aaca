// RUN: corbel-opt %s --tile-kernels=target=x86-64-v3 | FileCheck %s

// A short epilogue works on the accumulator, with no scratch.
// CHECK-LABEL: @short_epilogue
// CHECK-SAME: tile.flops = #graph.expr<49536 * n>
// CHECK-NOT: tile.scratch
// CHECK: %[[SUM:.*]] = scf.for {{.*}} iter_args
// CHECK: tile.dot
// CHECK: arith.negf %[[SUM]]
// CHECK-NEXT: tile.store %{{.*}}, %arg2
func.func @short_epilogue(%x: !graph.tensor<[n, 64], f32>, %w: !graph.tensor<[64, 384], f32>)
    -> !graph.tensor<[n, 384], f32> attributes {tile.kind = "matmul"} {
  %0 = graph.matmul %x, %w : <[n, 64], f32>, <[64, 384], f32> -> <[n, 384], f32>
  %1 = graph.map neg %0 : <[n, 384], f32>
  return %1 : !graph.tensor<[n, 384], f32>
}

// A long one is a second stage, which takes one vector of each row at a time.
// CHECK-LABEL: @long_epilogue
// CHECK: %[[STAGED:.*]] = tile.scratch
// CHECK: tile.dot
// CHECK: tile.store %{{.*}}, %[[STAGED]]
// CHECK: tile.barrier
// CHECK: math.erf %{{.*}} : vector<{{[4-6]}}x8xf32>
func.func @long_epilogue(%x: !graph.tensor<[n, 64], f32>, %w: !graph.tensor<[64, 384], f32>)
    -> !graph.tensor<[n, 384], f32> attributes {tile.kind = "matmul"} {
  %0 = graph.matmul %x, %w : <[n, 64], f32>, <[64, 384], f32> -> <[n, 384], f32>
  %1 = graph.map erf %0 : <[n, 384], f32>
  return %1 : !graph.tensor<[n, 384], f32>
}

// Rows past the end repeat the last, so the inner loop has no masks. The store has.
// CHECK-LABEL: @ragged_rows
// CHECK: tile.load %arg0[{{.*}}min({{.*}})] : memref
// CHECK: tile.store {{.*}} if [
func.func @ragged_rows(%x: !graph.tensor<[n, 64], f32>, %w: !graph.tensor<[64, 384], f32>)
    -> !graph.tensor<[n, 384], f32> attributes {tile.kind = "matmul"} {
  %0 = graph.matmul %x, %w : <[n, 64], f32>, <[64, 384], f32> -> <[n, 384], f32>
  return %0 : !graph.tensor<[n, 384], f32>
}

// What is left of the depth is one shorter step.
// CHECK-LABEL: @ragged_depth
// CHECK: tile.dot
// CHECK: tile.dot {{.*}} : vector<1x1xf32>,
func.func @ragged_depth(%x: !graph.tensor<[1, 65], f32>, %w: !graph.tensor<[65, 384], f32>)
    -> !graph.tensor<[1, 384], f32> attributes {tile.kind = "matmul"} {
  %0 = graph.matmul %x, %w : <[1, 65], f32>, <[65, 384], f32> -> <[1, 384], f32>
  return %0 : !graph.tensor<[1, 384], f32>
}

// A convolution is a product that reads its input in place, with a loop over the taps.
// CHECK-LABEL: @convolution
// CHECK-NOT: tile.scratch
// CHECK-COUNT-2: scf.for {{.*}} iter_args
// CHECK: tile.load %arg0[{{.*}} + 128 * row<
// CHECK: tile.dot
func.func @convolution(%x: !graph.tensor<[1, 49, 64], f32>, %f: !graph.tensor<[3, 64, 384], f32>)
    -> !graph.tensor<[1, 24, 384], f32> attributes {tile.kind = "convolution"} {
  %0 = graph.conv %x, %f strides [2] dilations [1] low [0] groups 1
      : <[1, 49, 64], f32>, <[3, 64, 384], f32> -> <[1, 24, 384], f32>
  return %0 : !graph.tensor<[1, 24, 384], f32>
}
