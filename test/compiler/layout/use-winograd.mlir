// RUN: corbel-opt %s --use-winograd | FileCheck %s

// F(4, 3): 14 × 14 blocks, whose patches have 36 positions.
// CHECK-LABEL: @large_image
// CHECK-NOT: graph.conv
// CHECK: graph.matmul {{.*}} : <[36, 196, 64], f32>, <[36, 64, 64], f32>
// CHECK: graph.transform {{.*}} : tensor<4x6xf64> {{.*}} -> <[1, 56, 56, 64], f32>
func.func @large_image(%x: !graph.tensor<[1, 56, 56, 64], f32>) -> !graph.tensor<[1, 56, 56, 64], f32> {
  %f = graph.constant dense<0.5> : tensor<3x3x64x64xf32> -> <[3, 3, 64, 64], f32>
  %0 = graph.conv %x, %f strides [1, 1] dilations [1, 1] low [1, 1] groups 1
      : <[1, 56, 56, 64], f32>, <[3, 3, 64, 64], f32> -> <[1, 56, 56, 64], f32>
  return %0 : !graph.tensor<[1, 56, 56, 64], f32>
}

// Four blocks would not repay reading 36 taps, so this is F(2, 3).
// CHECK-LABEL: @small_image
// CHECK: graph.matmul {{.*}} : <[16, 16, 256], f32>, <[16, 256, 256], f32>
func.func @small_image(%x: !graph.tensor<[1, 7, 7, 256], f32>) -> !graph.tensor<[1, 7, 7, 256], f32> {
  %f = graph.constant dense<0.5> : tensor<3x3x256x256xf32> -> <[3, 3, 256, 256], f32>
  %0 = graph.conv %x, %f strides [1, 1] dilations [1, 1] low [1, 1] groups 1
      : <[1, 7, 7, 256], f32>, <[3, 3, 256, 256], f32> -> <[1, 7, 7, 256], f32>
  return %0 : !graph.tensor<[1, 7, 7, 256], f32>
}

// With few channels, the transforms would cost more than they save.
// CHECK-LABEL: @few_channels
// CHECK: graph.conv
func.func @few_channels(%x: !graph.tensor<[1, 56, 56, 3], f32>) -> !graph.tensor<[1, 56, 56, 8], f32> {
  %f = graph.constant dense<0.5> : tensor<3x3x3x8xf32> -> <[3, 3, 3, 8], f32>
  %0 = graph.conv %x, %f strides [1, 1] dilations [1, 1] low [1, 1] groups 1
      : <[1, 56, 56, 3], f32>, <[3, 3, 3, 8], f32> -> <[1, 56, 56, 8], f32>
  return %0 : !graph.tensor<[1, 56, 56, 8], f32>
}

// A filter that is an input would be transformed in every run.
// CHECK-LABEL: @given_filter
// CHECK: graph.conv
func.func @given_filter(%x: !graph.tensor<[1, 56, 56, 64], f32>, %f: !graph.tensor<[3, 3, 64, 64], f32>)
    -> !graph.tensor<[1, 56, 56, 64], f32> {
  %0 = graph.conv %x, %f strides [1, 1] dilations [1, 1] low [1, 1] groups 1
      : <[1, 56, 56, 64], f32>, <[3, 3, 64, 64], f32> -> <[1, 56, 56, 64], f32>
  return %0 : !graph.tensor<[1, 56, 56, 64], f32>
}
