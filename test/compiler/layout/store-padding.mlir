// RUN: corbel-opt %s --store-padding | FileCheck %s

// The padding moves out of a dense convolution.
// CHECK-LABEL: @dense
// CHECK-NEXT: %[[P:.*]] = graph.pad %arg0 low [0, 1, 0] fill 0.0{{.*}} -> <[1, 10, 4], f32>
// CHECK-NEXT: graph.conv %[[P]], %arg1 {{.*}} low [0]
func.func @dense(%x: !graph.tensor<[1, 8, 4], f32>, %f: !graph.tensor<[3, 4, 6], f32>)
    -> !graph.tensor<[1, 8, 6], f32> {
  %0 = graph.conv %x, %f strides [1] dilations [1] low [1] groups 1
      : <[1, 8, 4], f32>, <[3, 4, 6], f32> -> <[1, 8, 6], f32>
  return %0 : !graph.tensor<[1, 8, 6], f32>
}

// Padding at the end is implied by the result's size. Only what is read is stored.
// CHECK-LABEL: @at_the_end
// CHECK-NEXT: graph.pad %arg0 low [0, 0, 0] {{.*}} -> <[1, 11, 4], f32>
func.func @at_the_end(%x: !graph.tensor<[1, 8, 4], f32>, %f: !graph.tensor<[3, 4, 6], f32>)
    -> !graph.tensor<[1, 4, 6], f32> {
  %0 = graph.conv %x, %f strides [2] dilations [2] low [0] groups 1
      : <[1, 8, 4], f32>, <[3, 4, 6], f32> -> <[1, 4, 6], f32>
  return %0 : !graph.tensor<[1, 4, 6], f32>
}

// A convolution that stays inside its input needs no copy.
// CHECK-LABEL: @unpadded
// CHECK-NEXT: graph.conv %arg0
func.func @unpadded(%x: !graph.tensor<[1, n, 4], f32>, %f: !graph.tensor<[1, 4, 6], f32>)
    -> !graph.tensor<[1, n, 6], f32> {
  %0 = graph.conv %x, %f strides [1] dilations [1] low [0] groups 1
      : <[1, n, 4], f32>, <[1, 4, 6], f32> -> <[1, n, 6], f32>
  return %0 : !graph.tensor<[1, n, 6], f32>
}

// A depthwise convolution does too little work to repay one.
// CHECK-LABEL: @depthwise
// CHECK-NEXT: graph.conv %arg0, {{.*}} low [1]
func.func @depthwise(%x: !graph.tensor<[1, 8, 4], f32>, %f: !graph.tensor<[3, 1, 4], f32>)
    -> !graph.tensor<[1, 8, 4], f32> {
  %0 = graph.conv %x, %f strides [1] dilations [1] low [1] groups 4
      : <[1, 8, 4], f32>, <[3, 1, 4], f32> -> <[1, 8, 4], f32>
  return %0 : !graph.tensor<[1, 8, 4], f32>
}
