// RUN: corbel-opt %s --split-input-file --narrow-floats | FileCheck %s
// RUN: corbel-opt %s --split-input-file --narrow-floats=precision=bf16 | sed s/bf16/f16/g | FileCheck %s
// RUN: corbel-opt %s --split-input-file --narrow-floats=precision=tf32 | FileCheck %s --check-prefix TF32

// TF32: module attributes {graph.tf32}
// TF32-NOT: f16

// Only inputs and weights are cast. A number keeps its digits, and so does the last product's sum.
// CHECK-LABEL: @layers
// CHECK-DAG: %[[X:.*]] = graph.map cast %arg0 : <[n, 2], f32> -> f16
// CHECK-DAG: %[[W:.*]] = graph.map cast %{{.*}} : <[2, 2], f32> -> f16
// CHECK-NOT: cast
// CHECK: graph.matmul %[[X]], %[[W]] : {{.*}} -> <[n, 2], f16>
// CHECK: graph.splat 1.000000e-01 : f32
// CHECK: %[[H:.*]] = graph.map mul {{.*}} : <[n, 2], f16>, f32{{$}}
// CHECK-NEXT: %[[Y:.*]] = graph.matmul %[[H]], %[[W]] : {{.*}} -> <[n, 2], f32>
// CHECK-NEXT: return %[[Y]]
func.func @layers(%x: !graph.tensor<[n, 2], f32>) -> !graph.tensor<[n, 2], f32> {
  %w = graph.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32> -> <[2, 2], f32>
  %0 = graph.matmul %x, %w : <[n, 2], f32>, <[2, 2], f32> -> <[n, 2], f32>
  %c = graph.splat 0.1 : f32 -> <[n, 2], f32>
  %1 = graph.map mul %0, %c : <[n, 2], f32>
  %2 = graph.matmul %1, %w : <[n, 2], f32>, <[2, 2], f32> -> <[n, 2], f32>
  return %2 : !graph.tensor<[n, 2], f32>
}

// -----

// CHECK-LABEL: @mask
// CHECK: graph.attention {{.*}} bias(%{{.*}} : !graph.tensor<[n, n], f32>) : <[n, 8], f16>, <[n, 8], f16>, <[n, 8], f16> -> <[n, 8], f32>
func.func @mask(%x: !graph.tensor<[n, 8], f32>, %m: !graph.tensor<[n, n], f32>)
    -> !graph.tensor<[n, 8], f32> {
  %0 = graph.attention %x, %x, %x scale 1.0 bias(%m : !graph.tensor<[n, n], f32>)
      : <[n, 8], f32>, <[n, 8], f32>, <[n, 8], f32> -> <[n, 8], f32>
  return %0 : !graph.tensor<[n, 8], f32>
}

// -----

// CHECK-LABEL: @weights_out_of_range
// CHECK-NOT: f16
func.func @weights_out_of_range(%x: !graph.tensor<[n, 1], f32>)
    -> (!graph.tensor<[n, 2], f32>, !graph.tensor<[n, 2], f32>) {
  %huge = graph.constant dense<[[1.0, 1.0e5]]> : tensor<1x2xf32> -> <[1, 2], f32>
  %tiny = graph.constant dense<[[1.0e-7, 1.0e-6]]> : tensor<1x2xf32> -> <[1, 2], f32>
  %0 = graph.matmul %x, %huge : <[n, 1], f32>, <[1, 2], f32> -> <[n, 2], f32>
  %1 = graph.matmul %x, %tiny : <[n, 1], f32>, <[1, 2], f32> -> <[n, 2], f32>
  return %0, %1 : !graph.tensor<[n, 2], f32>, !graph.tensor<[n, 2], f32>
}

// CHECK-LABEL: @positions_phases_and_squares
// CHECK-NOT: f16
func.func @positions_phases_and_squares(%x: !graph.tensor<[n, 1], f32>, %w: !graph.tensor<[1, 2], f32>)
    -> (!graph.tensor<[n, 2], f32>, !graph.tensor<[n, 2], f32>, !graph.tensor<[n, 2], f32>, !graph.tensor<[n, 2], f32>) {
  %i = graph.iota <i0> : <[n, 1], i64>
  %p = graph.map cast %i : <[n, 1], i64> -> f32
  %0 = graph.matmul %p, %w : <[n, 1], f32>, <[1, 2], f32> -> <[n, 2], f32>
  %phase = graph.matmul %x, %w : <[n, 1], f32>, <[1, 2], f32> -> <[n, 2], f32>
  %1 = graph.map sin %phase : <[n, 2], f32>
  %square = graph.map mul %x, %x : <[n, 1], f32>
  %2 = graph.matmul %square, %w : <[n, 1], f32>, <[1, 2], f32> -> <[n, 2], f32>
  %3 = graph.matmul %x, %w {graph.exact} : <[n, 1], f32>, <[1, 2], f32> -> <[n, 2], f32>
  return %0, %1, %2, %3 : !graph.tensor<[n, 2], f32>, !graph.tensor<[n, 2], f32>, !graph.tensor<[n, 2], f32>, !graph.tensor<[n, 2], f32>
}

// CHECK-LABEL: @pooling
// CHECK: graph.matmul {{.*}} -> <[n, 2, 2], f16>
// CHECK: graph.reduce sum {{.*}} : <[n, 2, 2], f16> -> <[2, 2], f32>
// CHECK: graph.map mul {{.*}} : <[2, 2], f32> -> f16
func.func @pooling(%x: !graph.tensor<[n, 2, 2], f32>, %w: !graph.tensor<[2, 2], f32>)
    -> !graph.tensor<[2, 2], f32> {
  %0 = graph.matmul %x, %w : <[n, 2, 2], f32>, <[2, 2], f32> -> <[n, 2, 2], f32>
  %1 = graph.reduce sum %0 axes [0] : <[n, 2, 2], f32> -> <[2, 2], f32>
  %c = graph.splat 0.01 : f32 -> <[2, 2], f32>
  %2 = graph.map mul %1, %c : <[2, 2], f32>
  %3 = graph.matmul %2, %w : <[2, 2], f32>, <[2, 2], f32> -> <[2, 2], f32>
  return %3 : !graph.tensor<[2, 2], f32>
}

// The sum of the branches is never scaled, so it stays in f32.
// CHECK-LABEL: @residual
// CHECK: graph.matmul {{.*}} f16> -> <[n, 2], f32>
// CHECK: graph.map add {{.*}} : <[n, 2], f32>{{$}}
// CHECK: graph.matmul {{.*}} : <[n, 2], f16>
func.func @residual(%x: !graph.tensor<[n, 2], f32>, %w: !graph.tensor<[2, 2], f32>)
    -> !graph.tensor<[n, 2], f32> {
  %0 = graph.normalize %x axes [1] epsilon 1.0e-12 : <[n, 2], f32>
  %1 = graph.matmul %0, %w : <[n, 2], f32>, <[2, 2], f32> -> <[n, 2], f32>
  %2 = graph.map add %x, %1 : <[n, 2], f32>
  %3 = graph.normalize %2 axes [1] epsilon 1.0e-12 : <[n, 2], f32>
  %4 = graph.matmul %3, %w : <[n, 2], f32>, <[2, 2], f32> -> <[n, 2], f32>
  return %4 : !graph.tensor<[n, 2], f32>
}

// -----

// What is known of a tensor follows it into a branch.
// CHECK-LABEL: @main
// CHECK-NOT: f16
func.func @main(%x: !graph.tensor<[n, n], f32>) -> !graph.tensor<[n, n], f32> {
  %c = graph.splat 1.0e9 : f32 -> <[n, n], f32>
  %0 = graph.map mul %x, %c : <[n, n], f32>
  %1 = graph.if <n - 1> @square [] else @square [] binds [] (%0)
      : (!graph.tensor<[n, n], f32>) -> !graph.tensor<[n, n], f32>
  return %1 : !graph.tensor<[n, n], f32>
}
func.func private @square(%x: !graph.tensor<[n, n], f32>) -> !graph.tensor<[n, n], f32> {
  %0 = graph.matmul %x, %x : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  return %0 : !graph.tensor<[n, n], f32>
}
