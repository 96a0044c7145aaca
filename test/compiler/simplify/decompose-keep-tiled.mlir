// RUN: corbel-opt %s --decompose=keep-tiled | FileCheck %s

// What has a tiling of its own stays whole.
// CHECK-LABEL: @tiled
// CHECK-NEXT: graph.softmax
// CHECK-NEXT: graph.normalize
// CHECK-NEXT: graph.attention
func.func @tiled(%x: !graph.tensor<[n, 512], f32>) -> !graph.tensor<[n, 512], f32> {
  %0 = graph.softmax %x axes [1] : <[n, 512], f32>
  %1 = graph.normalize %0 axes [1] epsilon 1.0e-5 : <[n, 512], f32>
  %2 = graph.attention %1, %x, %x scale 1.0
      : <[n, 512], f32>, <[n, 512], f32>, <[n, 512], f32> -> <[n, 512], f32>
  return %2 : !graph.tensor<[n, 512], f32>
}

// Heads that scratch cannot hold are spelled out, whether they are keys or values.
// CHECK-LABEL: @large_values
// CHECK-COUNT-2: graph.matmul
func.func @large_values(%x: !graph.tensor<[n, 8], f32>, %v: !graph.tensor<[n, 513], f32>)
    -> !graph.tensor<[n, 513], f32> {
  %0 = graph.attention %x, %x, %v scale 1.0
      : <[n, 8], f32>, <[n, 8], f32>, <[n, 513], f32> -> <[n, 513], f32>
  return %0 : !graph.tensor<[n, 513], f32>
}

// CHECK-LABEL: @keys_of_unknown_size
// CHECK-COUNT-2: graph.matmul
func.func @keys_of_unknown_size(%x: !graph.tensor<[n, d], f32>, %v: !graph.tensor<[n, 8], f32>)
    -> !graph.tensor<[n, 8], f32> {
  %0 = graph.attention %x, %x, %v scale 1.0
      : <[n, d], f32>, <[n, d], f32>, <[n, 8], f32> -> <[n, 8], f32>
  return %0 : !graph.tensor<[n, 8], f32>
}
