// RUN: corbel-opt %s --reduce-strength | FileCheck %s

!row = !graph.tensor<[n], f32>

// CHECK-LABEL: @division
// CHECK-NEXT: %[[R:.*]] = graph.splat 2.000000e-01
// CHECK-NEXT: graph.map mul %arg0, %[[R]]
func.func @division(%x: !row) -> !row {
  %five = graph.splat 5.0 : f32 -> <[n], f32>
  %0 = graph.map div %x, %five : <[n], f32>
  return %0 : !row
}

// CHECK-LABEL: @only_exact_reciprocals_before_a_cast
// CHECK: graph.map div
// CHECK: graph.splat 2.500000e-01
// CHECK-NEXT: graph.map mul
func.func @only_exact_reciprocals_before_a_cast(%x: !row) -> !graph.tensor<[n], i64> {
  %five = graph.splat 5.0 : f32 -> <[n], f32>
  %four = graph.splat 4.0 : f32 -> <[n], f32>
  %0 = graph.map div %x, %five : <[n], f32>
  %1 = graph.map div %0, %four : <[n], f32>
  %2 = graph.map cast %1 : <[n], f32> -> i64
  return %2 : !graph.tensor<[n], i64>
}

// CHECK-LABEL: @reciprocal_that_overflows
// CHECK: graph.map div
func.func @reciprocal_that_overflows(%x: !row) -> !row {
  %tiny = graph.splat 1.0e-40 : f32 -> <[n], f32>
  %0 = graph.map div %x, %tiny : <[n], f32>
  return %0 : !row
}

// CHECK-LABEL: @cube
// CHECK-NEXT: %[[SQUARE:.*]] = graph.map mul %arg0, %arg0
// CHECK-NEXT: graph.map mul %[[SQUARE]], %arg0
func.func @cube(%x: !row) -> !row {
  %three = graph.splat 3.0 : f32 -> <[n], f32>
  %0 = graph.map pow %x, %three : <[n], f32>
  return %0 : !row
}

// CHECK-LABEL: @root_keeps_the_special_cases_of_pow
// CHECK: graph.map sqrt
// CHECK: graph.map abs
// CHECK: graph.map select
func.func @root_keeps_the_special_cases_of_pow(%x: !row) -> !row {
  %half = graph.splat 0.5 : f32 -> <[n], f32>
  %0 = graph.map pow %x, %half : <[n], f32>
  return %0 : !row
}
