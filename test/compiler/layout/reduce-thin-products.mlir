// RUN: corbel-opt %s --reduce-thin-products=target=x86-64-v3 | FileCheck %s

!rows = !graph.tensor<[n, 64], f32>

// The right side is stored by columns, so that both operands run along the depth.
// CHECK-LABEL: @two_columns
// CHECK: graph.pack {{.*}} : <[1, 2, 64], f32>
// CHECK: graph.reduce sum {{.*}} : <[n, 2, 64], f32> -> <[n, 2], f32>
// CHECK-NOT: graph.matmul
func.func @two_columns(%x: !rows, %w: !graph.tensor<[64, 2], f32>) -> !graph.tensor<[n, 2], f32> {
  %0 = graph.matmul %x, %w : <[n, 64], f32>, <[64, 2], f32> -> <[n, 2], f32>
  return %0 : !graph.tensor<[n, 2], f32>
}

// One that already is, is read in place.
// CHECK-LABEL: @one_row
// CHECK-NOT: graph.pack
// CHECK: graph.reduce sum {{.*}} : <[1, n, 64], f32> -> <[1, n], f32>
func.func @one_row(%x: !graph.tensor<[1, 64], f32>, %y: !rows) -> !graph.tensor<[1, n], f32> {
  %0 = graph.view %y[i1, i0] : <[n, 64], f32> -> <[64, n], f32>
  %1 = graph.matmul %x, %0 : <[1, 64], f32>, <[64, n], f32> -> <[1, n], f32>
  return %1 : !graph.tensor<[1, n], f32>
}

// CHECK-LABEL: @half_a_vector
// CHECK-NEXT: graph.matmul
func.func @half_a_vector(%x: !rows, %w: !graph.tensor<[64, 4], f32>) -> !graph.tensor<[n, 4], f32> {
  %0 = graph.matmul %x, %w : <[n, 64], f32>, <[64, 4], f32> -> <[n, 4], f32>
  return %0 : !graph.tensor<[n, 4], f32>
}

// CHECK-LABEL: @shallow
// CHECK-NEXT: graph.matmul
func.func @shallow(%x: !graph.tensor<[n, 3], f32>, %w: !graph.tensor<[3, 1], f32>)
    -> !graph.tensor<[n, 1], f32> {
  %0 = graph.matmul %x, %w : <[n, 3], f32>, <[3, 1], f32> -> <[n, 1], f32>
  return %0 : !graph.tensor<[n, 1], f32>
}
