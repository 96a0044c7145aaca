// RUN: corbel-opt %s '--add-adapters=patterns=up rank=2 alpha=6' | FileCheck %s

// CHECK: !graph.tensor<[2, 4], f32> {graph.initial = {{.*}}"mlp.up.lora_A.weight"
// CHECK-SAME: !graph.tensor<[4, 2], f32> {graph.initial = dense<0.{{.*}}"mlp.up.lora_B.weight"
// CHECK-NOT: lora
// CHECK: %[[Y:.*]] = graph.matmul %arg0
// CHECK: graph.splat 3.0
// CHECK: %[[SUM:.*]] = graph.map add %[[Y]],
// CHECK: graph.matmul %[[SUM]],
func.func @main(%x: !graph.tensor<[n, 4], f32>) -> !graph.tensor<[n, 4], f32> {
  %w = graph.constant dense<0.5> : tensor<4x4xf32> -> <[4, 4], f32>
  %0 = graph.matmul %x, %w : <[n, 4], f32>, <[4, 4], f32> -> <[n, 4], f32> loc("mlp.up")
  %1 = graph.matmul %0, %w : <[n, 4], f32>, <[4, 4], f32> -> <[n, 4], f32> loc("mlp.upper")
  return %1 : !graph.tensor<[n, 4], f32>
}
