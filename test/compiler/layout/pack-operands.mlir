// RUN: corbel-opt %s --pack-operands=target=x86-64-v3 | FileCheck %s

// A constant right side is padded to whole panels, stored as such, and viewed as it was.
// CHECK-LABEL: @weight
// CHECK: graph.pad
// CHECK: %[[P:.*]] = graph.pack {{.*}} : <[1, {{[0-9]+}}, 20, [[WIDTH:[0-9]+]]], f32>
// CHECK-NEXT: %[[W:.*]] = graph.view %[[P]][0, floordiv(i1, [[WIDTH]]), i0, mod(i1, [[WIDTH]])]
// CHECK-NEXT: graph.matmul %arg0, %[[W]]
func.func @weight(%x: !graph.tensor<[n, 20], f32>) -> !graph.tensor<[n, 99], f32> {
  %w = graph.constant dense<1.0> : tensor<20x99xf32> -> <[20, 99], f32>
  %0 = graph.matmul %x, %w : <[n, 20], f32>, <[20, 99], f32> -> <[n, 99], f32>
  return %0 : !graph.tensor<[n, 99], f32>
}

// Each group of a convolution has panels of its own, which hold every tap.
// CHECK-LABEL: @filter
// CHECK: graph.pack {{.*}} : <[2, {{[0-9]+}}, 3, 5, {{[0-9]+}}], f32>
func.func @filter(%x: !graph.tensor<[1, 9, 10], f32>) -> !graph.tensor<[1, 7, 6], f32> {
  %f = graph.constant dense<1.0> : tensor<3x5x6xf32> -> <[3, 5, 6], f32>
  %0 = graph.conv %x, %f strides [1] dilations [1] low [0] groups 2
      : <[1, 9, 10], f32>, <[3, 5, 6], f32> -> <[1, 7, 6], f32>
  return %0 : !graph.tensor<[1, 7, 6], f32>
}

// The right side must be contiguous along its rows. The left needs only a stride.
// CHECK-LABEL: @transposed
// CHECK-NEXT: %[[T:.*]] = graph.view
// CHECK: %[[P:.*]] = graph.pack
// CHECK-NEXT: %[[R:.*]] = graph.view %[[P]]
// CHECK-NEXT: graph.matmul %[[T]], %[[R]]
func.func @transposed(%x: !graph.tensor<[8, 8], f32>) -> !graph.tensor<[8, 8], f32> {
  %t = graph.view %x[i1, i0] : <[8, 8], f32> -> <[8, 8], f32>
  %0 = graph.matmul %t, %t : <[8, 8], f32>, <[8, 8], f32> -> <[8, 8], f32>
  return %0 : !graph.tensor<[8, 8], f32>
}

// A large run-time right side is copied into panels if enough rows will read it.
// CHECK-LABEL: @run_time
// CHECK: graph.pack {{.*}} : <[1, {{[0-9]+}}, 256, {{[0-9]+}}], f32>
// CHECK: graph.matmul %arg1, %arg0
func.func @run_time(%x: !graph.tensor<[256, 256], f32>, %few: !graph.tensor<[2, 256], f32>)
    -> (!graph.tensor<[256, 256], f32>, !graph.tensor<[2, 256], f32>) {
  %0 = graph.matmul %x, %x : <[256, 256], f32>, <[256, 256], f32> -> <[256, 256], f32>
  %1 = graph.matmul %few, %x : <[2, 256], f32>, <[256, 256], f32> -> <[2, 256], f32>
  return %0, %1 : !graph.tensor<[256, 256], f32>, !graph.tensor<[2, 256], f32>
}

// A transposed source that would be read many times is stored.
// CHECK-LABEL: @swept
// CHECK: %[[P:.*]] = graph.pack
// CHECK-NEXT: graph.softmax %[[P]]
func.func @swept(%x: !graph.tensor<[8, 8], f32>) -> !graph.tensor<[8, 8], f32> {
  %t = graph.view %x[i1, i0] : <[8, 8], f32> -> <[8, 8], f32>
  %0 = graph.softmax %t axes [1] : <[8, 8], f32>
  return %0 : !graph.tensor<[8, 8], f32>
}

// A left side with no stride along the depth is stored.
// CHECK-LABEL: @merged_heads
// CHECK: %[[P:.*]] = graph.pack
// CHECK-NEXT: graph.matmul %[[P]], %arg1
func.func @merged_heads(%x: !graph.tensor<[2, n, 4], f32>, %y: !graph.tensor<[8, 8], f32>)
    -> !graph.tensor<[n, 8], f32> {
  %t = graph.view %x[floordiv(i1, 4), i0, mod(i1, 4)] : <[2, n, 4], f32> -> <[n, 8], f32>
  %0 = graph.matmul %t, %y : <[n, 8], f32>, <[8, 8], f32> -> <[n, 8], f32>
  return %0 : !graph.tensor<[n, 8], f32>
}
