// RUN: corbel-opt %s --split-input-file --differentiate --verify-diagnostics | FileCheck %s

// Only what depends on a parameter gets a gradient, and a ReLU's needs only its result.
// CHECK-LABEL: @dense(
// CHECK-SAME: %[[X:[^:]*]]: {{.*}} {graph.name = "w", graph.role = "gradient"})
// CHECK: %[[Y:.*]] = graph.map max
// CHECK: graph.map eq %[[Y]],
// CHECK: %[[G:.*]] = graph.map select
// CHECK: %[[T:.*]] = graph.view %[[X]][i1, i0]
// CHECK: graph.matmul %[[T]], %[[G]]
// CHECK-NOT: graph.matmul
func.func @dense(%x: !graph.tensor<[n, 4], f32>,
                 %w: !graph.tensor<[4, 3], f32> {graph.name = "w", graph.trained})
    -> !graph.tensor<[], f32> {
  %0 = graph.matmul %x, %w : <[n, 4], f32>, <[4, 3], f32> -> <[n, 3], f32>
  %zero = graph.splat 0.0 : f32 -> <[n, 3], f32>
  %1 = graph.map max %0, %zero : <[n, 3], f32>
  %2 = graph.reduce sum %1 axes [0, 1] : <[n, 3], f32> -> <[], f32>
  return %2 : !graph.tensor<[], f32>
}

// -----

// A view that slices and repeats is undone by a sum and a pad, and needs no scatter.
// CHECK-LABEL: @repeat(
// CHECK: graph.reduce sum {{.*}} axes [1] : <[3, 2], f32>
// CHECK-NOT: graph.scatter
// CHECK: graph.pad {{.*}} low [4]
func.func @repeat(%w: !graph.tensor<[9], f32> {graph.name = "w", graph.trained})
    -> !graph.tensor<[6], f32> {
  %0 = graph.view %w[floordiv(i0, 2) + 4] : <[9], f32> -> <[6], f32>
  %1 = graph.map sin %0 : <[6], f32>
  return %1 : !graph.tensor<[6], f32>
}

// -----

// expected-error @+1 {{node "steps" (map) has no gradient, so "w" cannot be trained}}
module {
  func.func @flat(%w: !graph.tensor<[], f32> {graph.name = "w", graph.trained})
      -> !graph.tensor<[], f32> {
    %0 = graph.map floor %w : <[], f32> loc("steps")
    return %0 : !graph.tensor<[], f32>
  }
}
