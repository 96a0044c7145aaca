// RUN: corbel-opt %s --sink-views | FileCheck %s

// A transposition moves through a map, and cancels with its inverse.
// CHECK-LABEL: @cancels
// CHECK-NEXT: %[[Y:.*]] = graph.map exp %arg0 : <[n, 8], f32>
// CHECK-NEXT: return %[[Y]]
func.func @cancels(%x: !graph.tensor<[n, 8], f32>) -> !graph.tensor<[n, 8], f32> {
  %0 = graph.view %x[i1, i0] : <[n, 8], f32> -> <[8, n], f32>
  %1 = graph.map exp %0 : <[8, n], f32>
  %2 = graph.view %1[i1, i0] : <[8, n], f32> -> <[n, 8], f32>
  return %2 : !graph.tensor<[n, 8], f32>
}

// The other operands of a map get the inverse view.
// CHECK-LABEL: @reshape
// CHECK-NEXT: %[[Y:.*]] = graph.view %arg1{{.*}} -> <[6, 8], f32>
// CHECK-NEXT: graph.map add %arg0, %[[Y]]
// CHECK-NEXT: graph.view {{.*}} -> <[2, 3, 8], f32>
func.func @reshape(%x: !graph.tensor<[6, 8], f32>, %y: !graph.tensor<[2, 3, 8], f32>)
    -> !graph.tensor<[2, 3, 8], f32> {
  %0 = graph.view %x[3 * i0 + i1, i2] : <[6, 8], f32> -> <[2, 3, 8], f32>
  %1 = graph.map add %0, %y : <[2, 3, 8], f32>
  return %1 : !graph.tensor<[2, 3, 8], f32>
}

// A reshape stays if moving it would make a broadcast change within a vector.
// CHECK-LABEL: @irregular
// CHECK: graph.map add {{.*}} : <[5, 3], f32>
func.func @irregular(%x: !graph.tensor<[15], f32>, %y: !graph.tensor<[5], f32>)
    -> !graph.tensor<[5, 3], f32> {
  %0 = graph.view %x[3 * i0 + i1] : <[15], f32> -> <[5, 3], f32>
  %1 = graph.view %y[i0] : <[5], f32> -> <[5, 3], f32>
  %2 = graph.map add %0, %1 : <[5, 3], f32>
  return %2 : !graph.tensor<[5, 3], f32>
}

// A slice has no inverse.
// CHECK-LABEL: @slice
// CHECK: graph.map exp {{.*}} : <[4], f32>
func.func @slice(%x: !graph.tensor<[8], f32>) -> !graph.tensor<[4], f32> {
  %0 = graph.view %x[2 * i0] : <[8], f32> -> <[4], f32>
  %1 = graph.map exp %0 : <[4], f32>
  return %1 : !graph.tensor<[4], f32>
}

// Other operations have their axes renumbered.
// CHECK-LABEL: @renumbers
// CHECK-NEXT: graph.pad %arg0 low [0, 1, 0] {{.*}} -> <[2, 6, 8], f32>
// CHECK-NEXT: graph.window max {{.*}} sizes [1, 3, 1] strides [1, 3, 1] {{.*}} -> <[2, 2, 8], f32>
// CHECK-NEXT: graph.softmax {{.*}} axes [2]
// CHECK-NEXT: graph.normalize {{.*}} axes [0, 1]
// CHECK-NEXT: graph.view {{.*}}[i1, i2, i0]
func.func @renumbers(%x: !graph.tensor<[2, 5, 8], f32>) -> !graph.tensor<[8, 2, 2], f32> {
  %0 = graph.view %x[i1, i2, i0] : <[2, 5, 8], f32> -> <[8, 2, 5], f32>
  %1 = graph.pad %0 low [0, 0, 1] fill 0.0 : f32 : <[8, 2, 5], f32> -> <[8, 2, 6], f32>
  %2 = graph.window max %1 sizes [1, 1, 3] strides [1, 1, 3] dilations [1, 1, 1] low [0, 0, 0]
      : <[8, 2, 6], f32> -> <[8, 2, 2], f32>
  %3 = graph.softmax %2 axes [0] : <[8, 2, 2], f32>
  %4 = graph.normalize %3 axes [1, 2] epsilon 1.0e-5 : <[8, 2, 2], f32>
  return %4 : !graph.tensor<[8, 2, 2], f32>
}

// The other inputs of a concatenation are transposed to match.
// CHECK-LABEL: @concat
// CHECK-NEXT: %[[Y:.*]] = graph.view %arg1[i1, i0]
// CHECK-NEXT: graph.concat %arg0, %[[Y]] axis 1
func.func @concat(%x: !graph.tensor<[n, 8], f32>, %y: !graph.tensor<[3, n], f32>)
    -> !graph.tensor<[11, n], f32> {
  %0 = graph.view %x[i1, i0] : <[n, 8], f32> -> <[8, n], f32>
  %1 = graph.concat %0, %y axis 0
      : !graph.tensor<[8, n], f32>, !graph.tensor<[3, n], f32> -> <[11, n], f32>
  return %1 : !graph.tensor<[11, n], f32>
}

// After a reduction, what is left of the transposition follows.
// CHECK-LABEL: @reduction
// CHECK-NEXT: graph.reduce sum %arg0 axes [0] : <[2, 5, 8], f32> -> <[5, 8], f32>
// CHECK-NEXT: graph.view {{.*}}[i1, i0]
func.func @reduction(%x: !graph.tensor<[2, 5, 8], f32>) -> !graph.tensor<[8, 5], f32> {
  %0 = graph.view %x[i1, i2, i0] : <[2, 5, 8], f32> -> <[8, 2, 5], f32>
  %1 = graph.reduce sum %0 axes [1] : <[8, 2, 5], f32> -> <[8, 5], f32>
  return %1 : !graph.tensor<[8, 5], f32>
}

// A weight is laid out for nothing, so it does not decide the layout of what reads it.
// CHECK-LABEL: @weight
// CHECK: graph.map add %{{.*}}, %arg0 : <[2, 3], f32>
func.func @weight(%x: !graph.tensor<[2, 3], f32>) -> !graph.tensor<[2, 3], f32> {
  %0 = graph.constant dense<1.0> : tensor<3x2xf32> -> <[3, 2], f32>
  %1 = graph.view %0[i1, i0] : <[3, 2], f32> -> <[2, 3], f32>
  %2 = graph.map add %1, %x : <[2, 3], f32>
  return %2 : !graph.tensor<[2, 3], f32>
}

// A slice stays, but the transposition in it moves on.
// CHECK-LABEL: @transposed_slice
// CHECK-NEXT: %[[X:.*]] = graph.view %arg0[i0, i1 + 32] : <[n, 64], f32> -> <[n, 32], f32>
// CHECK-NEXT: %[[Y:.*]] = graph.map exp %[[X]]
// CHECK-NEXT: graph.view %[[Y]][i1, i0]
func.func @transposed_slice(%x: !graph.tensor<[n, 64], f32>) -> !graph.tensor<[32, n], f32> {
  %0 = graph.view %x[i1, i0 + 32] : <[n, 64], f32> -> <[32, n], f32>
  %1 = graph.map exp %0 : <[32, n], f32>
  return %1 : !graph.tensor<[32, n], f32>
}

// A GroupNorm sums over the pixels of each channel, and then over the channels of each group.
// CHECK-LABEL: @group_norm
// CHECK-NOT: graph.normalize
// CHECK: graph.reduce sum {{.*}} : <[n, 64], f32> -> <[64], f32>
// CHECK: graph.reduce sum {{.*}} : <[64, 4], f32> -> <[64], f32>
// CHECK: graph.map mul %arg0
func.func @group_norm(%x: !graph.tensor<[n, 64], f32>) -> !graph.tensor<[16, 4, n], f32> {
  %0 = graph.view %x[i2, 4 * i0 + i1] : <[n, 64], f32> -> <[16, 4, n], f32>
  %1 = graph.normalize %0 axes [1, 2] epsilon 1.0e-5 : <[16, 4, n], f32>
  return %1 : !graph.tensor<[16, 4, n], f32>
}

// A norm of each head has contiguous rows as it is.
// CHECK-LABEL: @head_norm
// CHECK: graph.normalize {{.*}} axes [2]
func.func @head_norm(%x: !graph.tensor<[n, 64], f32>) -> !graph.tensor<[n, 4, 16], f32> {
  %0 = graph.view %x[i0, 16 * i1 + i2] : <[n, 64], f32> -> <[n, 4, 16], f32>
  %1 = graph.normalize %0 axes [2] epsilon 1.0e-5 : <[n, 4, 16], f32>
  return %1 : !graph.tensor<[n, 4, 16], f32>
}
