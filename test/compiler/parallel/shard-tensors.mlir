// RUN: corbel-opt %s --shard-tensors=devices=2 --split-input-file --verify-diagnostics | FileCheck %s

// The first product is split by columns and the second by rows, with nothing between them.
// CHECK: graph.devices = 2
// CHECK-LABEL: @pair
// CHECK-DAG: %[[UP:.*]] = graph.part {{.*}} -> <[4, 3], f32>
// CHECK-DAG: %[[DOWN:.*]] = graph.part {{.*}} -> <[3, 4], f32>
// CHECK: %[[INNER:.*]] = graph.matmul %arg0, %[[UP]]
// CHECK-NEXT: %[[BENT:.*]] = graph.map tanh %[[INNER]] : <[n, 3], f32>
// CHECK-NEXT: %[[PART:.*]] = graph.matmul %[[BENT]], %[[DOWN]]
// CHECK-NEXT: %[[SUM:.*]] = graph.all_reduce %[[PART]]
// CHECK-NEXT: return %[[SUM]]
func.func @pair(%x: !graph.tensor<[n, 4], f32>) -> !graph.tensor<[n, 4], f32> {
  %up = graph.constant dense<1.0> : tensor<4x6xf32> -> <[4, 6], f32>
  %down = graph.constant dense<2.0> : tensor<6x4xf32> -> <[6, 4], f32>
  %0 = graph.matmul %x, %up : <[n, 4], f32>, <[4, 6], f32> -> <[n, 6], f32>
  %1 = graph.map tanh %0 : <[n, 6], f32>
  %2 = graph.matmul %1, %down : <[n, 6], f32>, <[6, 4], f32> -> <[n, 4], f32>
  return %2 : !graph.tensor<[n, 4], f32>
}

// What is also wanted whole is gathered once, as late as it can be, and is not computed again.
// CHECK-LABEL: @also_whole
// CHECK: graph.matmul
// CHECK-NOT: graph.matmul %arg0
// CHECK: %[[LAST:.*]] = graph.map exp {{.*}} : <[n, 3], f32>
// CHECK-NEXT: graph.all_gather %[[LAST]] : <[n, 3], f32> -> <[2, n, 3], f32>
// CHECK-NOT: graph.all_gather
func.func @also_whole(%x: !graph.tensor<[n, 4], f32>)
    -> (!graph.tensor<[n, 4], f32>, !graph.tensor<[n, 6], f32>) {
  %up = graph.constant dense<1.0> : tensor<4x6xf32> -> <[4, 6], f32>
  %down = graph.constant dense<2.0> : tensor<6x4xf32> -> <[6, 4], f32>
  %0 = graph.matmul %x, %up : <[n, 4], f32>, <[4, 6], f32> -> <[n, 6], f32>
  %1 = graph.matmul %0, %down : <[n, 6], f32>, <[6, 4], f32> -> <[n, 4], f32>
  %2 = graph.map exp %0 : <[n, 6], f32>
  return %1, %2 : !graph.tensor<[n, 4], f32>, !graph.tensor<[n, 6], f32>
}

// -----

// A softmax needs whole rows, so there is nothing to gain.
// expected-error @+1 {{no matrix product has weights that 2 devices can share}}
module {
  func.func @whole_rows(%x: !graph.tensor<[n, 4], f32>) -> !graph.tensor<[n, 4], f32> {
    %w = graph.constant dense<1.0> : tensor<4x4xf32> -> <[4, 4], f32>
    %0 = graph.matmul %x, %w : <[n, 4], f32>, <[4, 4], f32> -> <[n, 4], f32>
    %1 = graph.softmax %0 axes [1] : <[n, 4], f32>
    %2 = graph.matmul %1, %w : <[n, 4], f32>, <[4, 4], f32> -> <[n, 4], f32>
    return %2 : !graph.tensor<[n, 4], f32>
  }
}
