// RUN: corbel-opt %s | corbel-opt | FileCheck %s

!rows = !plan.buffer<[n, 4], f32>

func.func private @kernel(memref<?xf32>, memref<?xf32>, memref<?xf32>)

// CHECK-LABEL: plan.entry @main
plan.entry @main {
  // CHECK: %[[X:.*]] = plan.input "x" : <[n, 4], f32>
  %x = plan.input "x" : <[n, 4], f32>
  // CHECK: %[[Y:.*]] = plan.output "y" : <[n, 4], f32>
  %y = plan.output "y" : <[n, 4], f32>
  // CHECK: plan.require <n - 1> "empty"
  plan.require <n - 1> "empty"
  // CHECK: %[[W:.*]] = plan.weight %{{.*}} : <[4], f32>
  %0 = graph.constant dense<1.0> : tensor<4xf32> -> <[4], f32>
  %w = plan.weight %0 : <[4], f32>
  // CHECK: %[[T:.*]] = plan.temporary : <[n, 4], f32>
  %t = plan.temporary : <[n, 4], f32>
  // CHECK: plan.launch @kernel(%[[X]], %[[W]], %[[T]])
  plan.launch @kernel(%x, %w, %t) : !rows, !plan.buffer<[4], f32>, !rows
  // CHECK: plan.copy %[[T]] to %[[Y]] : <[n, 4], f32>
  plan.copy %t to %y : <[n, 4], f32>
}
