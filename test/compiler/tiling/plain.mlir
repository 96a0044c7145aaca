// RUN: corbel-opt %s --tile-kernels="target=x86-64-v3 plain" \
// RUN:   | FileCheck %s --implicit-check-not=tile.dot --implicit-check-not=tile.reduce \
// RUN:       --implicit-check-not=tile.scratch

// Each result is a loop of its own, on single elements.
// CHECK-LABEL: @matmul
// CHECK: scf.for {{.*}} iter_args
// CHECK: math.fma {{.*}} : vector<1x1xf32>
func.func @matmul(%x: !graph.tensor<[n, n], f32>) -> !graph.tensor<[n, n], f32>
    attributes {tile.kind = "matmul"} {
  %0 = graph.matmul %x, %x : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  return %0 : !graph.tensor<[n, n], f32>
}

// CHECK-LABEL: @reduce
// CHECK: scf.for {{.*}} iter_args
// CHECK: arith.addf {{.*}} : vector<1x1xf32>
func.func @reduce(%x: !graph.tensor<[n, 64], f32>) -> !graph.tensor<[n], f32>
    attributes {tile.kind = "reduce"} {
  %0 = graph.reduce sum %x axes [1] : <[n, 64], f32> -> <[n], f32>
  return %0 : !graph.tensor<[n], f32>
}

// The loop over the taps leaves out the padding, so no load needs a guard.
// CHECK-LABEL: @convolution
// CHECK-NOT: if [
// CHECK: math.fma {{.*}} : vector<1x1xf32>
func.func @convolution(%x: !graph.tensor<[1, 8, 4], f32>, %f: !graph.tensor<[3, 4, 6], f32>)
    -> !graph.tensor<[1, 8, 6], f32> attributes {tile.kind = "convolution"} {
  %0 = graph.conv %x, %f strides [1] dilations [1] low [1] groups 1
      : <[1, 8, 4], f32>, <[3, 4, 6], f32> -> <[1, 8, 6], f32>
  return %0 : !graph.tensor<[1, 8, 6], f32>
}
