// RUN: corbel-opt %s --merge-products --simplify-algebra | FileCheck %s

!column = !graph.tensor<[n, 1], f32>
!rows = !graph.tensor<[n, 2], f32>

// CHECK-LABEL: @with_and_without_a_bias
// CHECK: %[[W:.*]] = graph.constant dense<{{\[+}}1.000000e+00, 2.000000e+00, 5.000000e+00]]>
// CHECK: %[[ALL:.*]] = graph.matmul %arg0, %[[W]]
// CHECK: graph.constant dense<[3.000000e+00, 4.000000e+00, -0.000000e+00]>
// CHECK: %[[SUM:.*]] = graph.map add %[[ALL]]
// CHECK-NEXT: graph.view %[[SUM]][i0, i1]
// CHECK-NEXT: graph.view %[[SUM]][i0, 2]
// CHECK-NEXT: return
func.func @with_and_without_a_bias(%x: !column) -> (!rows, !column) {
  %wq = graph.constant dense<[[1.0, 2.0]]> : tensor<1x2xf32> -> <[1, 2], f32>
  %0 = graph.matmul %x, %wq : <[n, 1], f32>, <[1, 2], f32> -> <[n, 2], f32>
  %bq = graph.constant dense<[3.0, 4.0]> : tensor<2xf32> -> <[2], f32>
  %1 = graph.view %bq[i1] : <[2], f32> -> <[n, 2], f32>
  %q = graph.map add %1, %0 : <[n, 2], f32>
  %wk = graph.constant dense<5.0> : tensor<1x1xf32> -> <[1, 1], f32>
  %k = graph.matmul %x, %wk : <[n, 1], f32>, <[1, 1], f32> -> <[n, 1], f32>
  return %q, %k : !rows, !column
}

// CHECK-LABEL: @weights_known_only_at_run_time
// CHECK-COUNT-2: graph.matmul
func.func @weights_known_only_at_run_time(%x: !column, %w: !graph.tensor<[1, 2], f32>)
    -> (!rows, !rows) {
  %c = graph.constant dense<[[1.0, 2.0]]> : tensor<1x2xf32> -> <[1, 2], f32>
  %0 = graph.matmul %x, %c : <[n, 1], f32>, <[1, 2], f32> -> <[n, 2], f32>
  %1 = graph.matmul %x, %w : <[n, 1], f32>, <[1, 2], f32> -> <[n, 2], f32>
  return %0, %1 : !rows, !rows
}
