// RUN: corbel-opt %s --widen-products | FileCheck %s

// CHECK-LABEL: @many_rows
// CHECK: %[[X:.*]] = graph.map cast %arg0 : <[n, 8], f16> -> f32
// CHECK: %[[W:.*]] = graph.map cast %arg1 : <[8, 4], f16> -> f32
// CHECK: %[[Y:.*]] = graph.matmul %[[X]], %[[W]]
// CHECK: graph.map cast %[[Y]] : <[n, 4], f32> -> f16
func.func @many_rows(%x: !graph.tensor<[n, 8], f16>, %w: !graph.tensor<[8, 4], f16>)
    -> !graph.tensor<[n, 4], f16> {
  %0 = graph.matmul %x, %w : <[n, 8], f16>, <[8, 4], f16> -> <[n, 4], f16>
  return %0 : !graph.tensor<[n, 4], f16>
}

// CHECK-LABEL: @one_row
// CHECK-NOT: cast
func.func @one_row(%x: !graph.tensor<[1, 8], f16>, %w: !graph.tensor<[8, 4], f16>)
    -> !graph.tensor<[1, 4], f16> {
  %0 = graph.matmul %x, %w : <[1, 8], f16>, <[8, 4], f16> -> <[1, 4], f16>
  return %0 : !graph.tensor<[1, 4], f16>
}
