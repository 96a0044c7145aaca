// RUN: corbel-opt %s --split-input-file --fuse | FileCheck %s

// Layers that differ only in their weights and names share a kernel.
// CHECK-LABEL: @layers
// CHECK-COUNT-2: call @matmul_0
// CHECK: func.func private @matmul_0
// CHECK-NOT: func.func private
func.func @layers(%x: !graph.tensor<[n, 4], f32>) -> !graph.tensor<[n, 4], f32> {
  %v = graph.constant dense<1.0> : tensor<4x4xf32> -> <[4, 4], f32>
  %w = graph.constant dense<2.0> : tensor<4x4xf32> -> <[4, 4], f32>
  %0 = graph.matmul %x, %v : <[n, 4], f32>, <[4, 4], f32> -> <[n, 4], f32> loc("first")
  %1 = graph.matmul %0, %w : <[n, 4], f32>, <[4, 4], f32> -> <[n, 4], f32> loc("second")
  return %1 : !graph.tensor<[n, 4], f32>
}

// -----

// A number is part of the code, down to its last bit.
// CHECK-LABEL: @numbers
// CHECK-NEXT: call @copy_0
// CHECK-NEXT: call @copy_1
func.func @numbers() -> (!graph.tensor<[n], f32>, !graph.tensor<[n], f32>) {
  %0 = graph.splat 1.0 : f32 -> <[n], f32>
  %1 = graph.splat 1.0000001 : f32 -> <[n], f32>
  return %0, %1 : !graph.tensor<[n], f32>, !graph.tensor<[n], f32>
}

// -----

// So is a symbol.
// CHECK-LABEL: @symbols
// CHECK-NEXT: call @elementwise_0
// CHECK-NEXT: call @elementwise_1
func.func @symbols(%x: !graph.tensor<[m], f32>, %y: !graph.tensor<[n], f32>)
    -> (!graph.tensor<[m], f32>, !graph.tensor<[n], f32>) {
  %0 = graph.map exp %x : <[m], f32>
  %1 = graph.map exp %y : <[n], f32>
  return %0, %1 : !graph.tensor<[m], f32>, !graph.tensor<[n], f32>
}
