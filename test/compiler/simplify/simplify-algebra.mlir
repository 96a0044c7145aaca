// RUN: corbel-opt %s --simplify-algebra | FileCheck %s

!row = !graph.tensor<[n], f32>
!flags = !graph.tensor<[n], i1>

// CHECK-LABEL: @identities
// CHECK-NEXT: return %arg0 :
func.func @identities(%x: !row) -> !row {
  %one = graph.splat 1.0 : f32 -> <[n], f32>
  %zero = graph.splat 0.0 : f32 -> <[n], f32>
  %minus_zero = graph.splat -0.0 : f32 -> <[n], f32>
  %0 = graph.map mul %one, %x : <[n], f32>
  %1 = graph.map add %0, %minus_zero : <[n], f32>
  %2 = graph.map sub %1, %zero : <[n], f32>
  %3 = graph.map cast %2 : <[n], f32> -> f64
  %4 = graph.map cast %3 : <[n], f64> -> f32
  return %4 : !row
}

// Adding 0 changes -0, multiplying by 0 keeps NaN, and f16 loses digits.
// CHECK-LABEL: @not_identities
// CHECK: graph.map add
// CHECK: graph.map mul
// CHECK-COUNT-2: graph.map cast
func.func @not_identities(%x: !row) -> !row {
  %zero = graph.splat 0.0 : f32 -> <[n], f32>
  %0 = graph.map add %x, %zero : <[n], f32>
  %1 = graph.map mul %0, %zero : <[n], f32>
  %2 = graph.map cast %1 : <[n], f32> -> f16
  %3 = graph.map cast %2 : <[n], f16> -> f32
  return %3 : !row
}

// CHECK-LABEL: @splats
// CHECK-NEXT: graph.splat 3.0{{.*}} -> <[n], f32>
// CHECK-NEXT: return
func.func @splats() -> !row {
  %nine = graph.splat 9.0 : f32 -> <[n], f32>
  %0 = graph.map sqrt %nine : <[n], f32>
  return %0 : !row
}

// CHECK-LABEL: @small_constants_fold_before_their_broadcast
// CHECK-NEXT: %[[C:.*]] = graph.constant dense<[-1.0{{.*}}, -2.0{{.*}}]>
// CHECK-NEXT: graph.view %[[C]][i1]
// CHECK-NEXT: return
func.func @small_constants_fold_before_their_broadcast() -> !graph.tensor<[8, 2], f32> {
  %c = graph.constant dense<[1.0, 2.0]> : tensor<2xf32> -> <[2], f32>
  %0 = graph.view %c[i1] : <[2], f32> -> <[8, 2], f32>
  %1 = graph.map neg %0 : <[8, 2], f32>
  return %1 : !graph.tensor<[8, 2], f32>
}

// CHECK-LABEL: @large_constants_stay_lazy
// CHECK: graph.map cast
func.func @large_constants_stay_lazy() -> !graph.tensor<[100, 100], f32> {
  %0 = graph.iota <i0 - i1> : <[100, 100], i64>
  %1 = graph.map cast %0 : <[100, 100], i64> -> f32
  return %1 : !graph.tensor<[100, 100], f32>
}

// CHECK-LABEL: @masks_are_computed_at_their_own_size
// CHECK: %[[M:.*]] = graph.map select %arg0, {{.*}} : <[n], f32>
// CHECK-NEXT: graph.view %[[M]][i2]
func.func @masks_are_computed_at_their_own_size(%mask: !flags) -> !graph.tensor<[12, n, n], f32> {
  %0 = graph.view %mask[i2] : <[n], i1> -> <[12, n, n], i1>
  %zero = graph.splat 0.0 : f32 -> <[12, n, n], f32>
  %low = graph.splat -1.0e4 : f32 -> <[12, n, n], f32>
  %1 = graph.map select %0, %zero, %low : <[12, n, n], f32>
  return %1 : !graph.tensor<[12, n, n], f32>
}

// CHECK-LABEL: @broadcast_that_is_left_to_the_run
// CHECK-NEXT: graph.map exp %arg0 : <[n], f32>
// CHECK-NEXT: graph.view
func.func @broadcast_that_is_left_to_the_run(%x: !row) -> !graph.tensor<[8, m], f32> {
  %0 = graph.view %x[i1 * min(max(n - 1, 0), 1)] : <[n], f32> -> <[8, m], f32>
  %1 = graph.map exp %0 : <[8, m], f32>
  return %1 : !graph.tensor<[8, m], f32>
}

// CHECK-LABEL: @first_element_of_what_may_be_empty
// CHECK: graph.map exp {{.*}} : <[n], f32>
func.func @first_element_of_what_may_be_empty(%x: !row) -> !row {
  %0 = graph.view %x[0] : <[n], f32> -> <[n], f32>
  %1 = graph.map exp %0 : <[n], f32>
  return %1 : !row
}

// CHECK-LABEL: @comparisons_of_iotas
// CHECK-DAG: graph.splat true
// CHECK-DAG: graph.map lt
func.func @comparisons_of_iotas() -> (!flags, !flags) {
  %i = graph.iota <i0> : <[n], i64>
  %size = graph.iota <n> : <[n], i64>
  %ten = graph.splat 10 : i64 -> <[n], i64>
  %0 = graph.map lt %i, %size : <[n], i64> -> i1
  %1 = graph.map lt %i, %ten : <[n], i64> -> i1
  return %0, %1 : !flags, !flags
}

// CHECK-LABEL: @iotas_that_wrap
// CHECK: graph.map le
func.func @iotas_that_wrap() -> !flags {
  %i = graph.iota <i0> : <[n], i64>
  %huge = graph.splat 4611686018427387904 : i64 -> <[n], i64>
  %zero = graph.splat 0 : i64 -> <[n], i64>
  %0 = graph.map mul %i, %huge : <[n], i64>
  %1 = graph.map le %zero, %0 : <[n], i64> -> i1
  return %1 : !flags
}

// CHECK-LABEL: @gather_through_stored_positions
// CHECK-NEXT: graph.view %arg0[i0 + 2]
// CHECK-NEXT: return
func.func @gather_through_stored_positions(%table: !graph.tensor<[6], f32>)
    -> !graph.tensor<[min(n, 4)], f32> {
  %ids = graph.constant dense<[2, 3, 4, 5]> : tensor<4xi64> -> <[4], i64>
  %0 = graph.view %ids[i0] : <[4], i64> -> <[min(n, 4)], i64>
  %1 = graph.gather %table[%0 : !graph.tensor<[min(n, 4)], i64>] axes [0] rest []
      : <[6], f32> -> <[min(n, 4)], f32>
  return %1 : !graph.tensor<[min(n, 4)], f32>
}

// CHECK-LABEL: @gather_that_can_fail
// CHECK: graph.gather
func.func @gather_that_can_fail(%table: !graph.tensor<[6], f32>) -> !row {
  %0 = graph.iota <i0> : <[n], i64>
  %1 = graph.gather %table[%0 : !graph.tensor<[n], i64>] axes [0] rest [] : <[6], f32> -> <[n], f32>
  return %1 : !row
}

// CHECK-LABEL: @views_of_a_concat
// CHECK: %[[ACROSS:.*]] = graph.view
// CHECK: return %arg1, %[[ACROSS]]
func.func @views_of_a_concat(%a: !graph.tensor<[2], f32>, %b: !row) -> (!row, !row) {
  %0 = graph.concat %a, %b axis 0
      : !graph.tensor<[2], f32>, !graph.tensor<[n], f32> -> <[n + 2], f32>
  %1 = graph.view %0[i0 + 2] : <[n + 2], f32> -> <[n], f32>
  %2 = graph.view %0[i0 + 1] : <[n + 2], f32> -> <[n], f32>
  return %1, %2 : !row, !row
}
