// RUN: corbel-opt %s --canonicalize | FileCheck %s

!matrix = !graph.tensor<[n, 6], f32>

// CHECK-LABEL: @operations_that_do_nothing
// CHECK-NEXT: return %arg0 :
func.func @operations_that_do_nothing(%x: !matrix, %c: !graph.tensor<[n, 6], i1>,
                                      %empty: !graph.tensor<[0, 6], f32>) -> !matrix {
  %0 = graph.map cast %x : <[n, 6], f32>
  %1 = graph.map select %c, %0, %x : <[n, 6], f32>
  %2 = graph.view %1[i0, i1] : <[n, 6], f32> -> <[n, 6], f32>
  %3 = graph.pad %2 low [0, 0] fill 1.0 : f32 : <[n, 6], f32> -> <[n, 6], f32>
  %4 = graph.concat %empty, %3 axis 0
      : !graph.tensor<[0, 6], f32>, !graph.tensor<[n, 6], f32> -> <[n, 6], f32>
  %5 = graph.reduce sum %4 axes [] : <[n, 6], f32> -> <[n, 6], f32>
  return %5 : !matrix
}

// CHECK-LABEL: @a_shift_keeps_the_shape_but_not_the_elements
// CHECK-NEXT: graph.pad
func.func @a_shift_keeps_the_shape_but_not_the_elements(%x: !matrix) -> !matrix {
  %0 = graph.pad %x low [0, 1] fill 0.0 : f32 : <[n, 6], f32> -> <[n, 6], f32>
  return %0 : !matrix
}

// CHECK-LABEL: @views_cancel
// CHECK-NEXT: return %arg0 :
func.func @views_cancel(%x: !matrix) -> !matrix {
  %0 = graph.view %x[i1, 3 * i0 + i2] : <[n, 6], f32> -> <[2, n, 3], f32>
  %1 = graph.view %0[floordiv(i1, 3), i0, mod(i1, 3)] : <[2, n, 3], f32> -> <[n, 6], f32>
  return %1 : !matrix
}

// CHECK-LABEL: @pack_keeps_views_apart
// CHECK-NEXT: graph.view
// CHECK-NEXT: graph.pack
// CHECK-NEXT: graph.view
func.func @pack_keeps_views_apart(%x: !matrix) -> !matrix {
  %0 = graph.view %x[i1, i0] : <[n, 6], f32> -> <[6, n], f32>
  %1 = graph.pack %0 : <[6, n], f32>
  %2 = graph.view %1[i1, i0] : <[6, n], f32> -> <[n, 6], f32>
  return %2 : !matrix
}

// CHECK-LABEL: @views_of_formulas
// CHECK-NEXT: graph.splat 2.0{{.*}} -> <[n, 6], f32>
// CHECK-NEXT: graph.iota <2 * i0 + 11> : <[3], i64>
// CHECK-NEXT: return
func.func @views_of_formulas() -> (!matrix, !graph.tensor<[3], i64>) {
  %two = graph.splat 2.0 : f32 -> <[], f32>
  %0 = graph.view %two[] : <[], f32> -> <[n, 6], f32>
  %range = graph.iota <i0 + 10> : <[8], i64>
  %1 = graph.view %range[2 * i0 + 1] : <[8], i64> -> <[3], i64>
  return %0, %1 : !matrix, !graph.tensor<[3], i64>
}

// CHECK-LABEL: @requirements_stay
// CHECK-NEXT: graph.require
func.func @requirements_stay() {
  graph.require <512 - n> "too long"
  return
}
