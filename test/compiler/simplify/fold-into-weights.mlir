// RUN: corbel-opt %s --fold-into-weights --simplify-algebra | FileCheck %s

!line = !graph.tensor<[n, 8, 1], f32>
!rows = !graph.tensor<[n, 2], f32>

// CHECK-LABEL: @batch_norm_behind_a_transposition
// CHECK: %[[W:.*]] = graph.constant dense<{{\[+}}2.000000e+00, 8.000000e+00]]]>
// CHECK: %[[CONV:.*]] = graph.conv %arg0, %[[W]]
// CHECK: graph.constant dense<[-4.000000e+00, -1.600000e+01]>
// CHECK: %[[SUM:.*]] = graph.map add %[[CONV]]
// CHECK-NEXT: graph.view %[[SUM]][i0, i2, i1]
// CHECK-NEXT: return
func.func @batch_norm_behind_a_transposition(%x: !line) -> !graph.tensor<[n, 2, 8], f32> {
  %w = graph.constant dense<[[[1.0, 2.0]]]> : tensor<1x1x2xf32> -> <[1, 1, 2], f32>
  %c = graph.constant dense<[2.0, 4.0]> : tensor<2xf32> -> <[2], f32>
  %0 = graph.conv %x, %w strides [1] dilations [1] low [0] groups 1
      : <[n, 8, 1], f32>, <[1, 1, 2], f32> -> <[n, 8, 2], f32>
  %1 = graph.view %0[i0, i2, i1] : <[n, 8, 2], f32> -> <[n, 2, 8], f32>
  %2 = graph.view %c[i1] : <[2], f32> -> <[n, 2, 8], f32>
  %3 = graph.map sub %1, %2 : <[n, 2, 8], f32>
  %4 = graph.map mul %3, %2 : <[n, 2, 8], f32>
  return %4 : !graph.tensor<[n, 2, 8], f32>
}

// CHECK-LABEL: @infinite_scale
// CHECK: graph.matmul
// CHECK: graph.map div
func.func @infinite_scale(%x: !rows) -> !rows {
  %w = graph.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32> -> <[2, 2], f32>
  %zero = graph.splat 0.0 : f32 -> <[n, 2], f32>
  %0 = graph.matmul %x, %w : <[n, 2], f32>, <[2, 2], f32> -> <[n, 2], f32>
  %1 = graph.map div %0, %zero : <[n, 2], f32>
  return %1 : !rows
}

// CHECK-LABEL: @scale_before_rounding
// CHECK: graph.matmul
// CHECK: graph.map div
func.func @scale_before_rounding(%x: !rows) -> !rows {
  %w = graph.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32> -> <[2, 2], f32>
  %step = graph.splat 3.0 : f32 -> <[n, 2], f32>
  %0 = graph.matmul %x, %w : <[n, 2], f32>, <[2, 2], f32> -> <[n, 2], f32>
  %1 = graph.map div %0, %step : <[n, 2], f32>
  %2 = graph.map floor %1 : <[n, 2], f32>
  return %2 : !rows
}

// CHECK-LABEL: @padding
// CHECK-NEXT: graph.view %arg0[i0, 0, i1] : <[n, 1, 5], f32> -> <[n, 5, 1], f32>
// CHECK-NEXT: graph.conv {{.*}} low {{ *}}[3] {{.*}} -> <[n, 8, 1], f32>
func.func @padding(%x: !graph.tensor<[n, 1, 5], f32>, %w: !graph.tensor<[3, 1, 1], f32>) -> !line {
  %0 = graph.pad %x low [0, 0, 2] fill 0.0 : f32 : <[n, 1, 5], f32> -> <[n, 1, 8], f32>
  %1 = graph.view %0[i0, 0, i1] : <[n, 1, 8], f32> -> <[n, 8, 1], f32>
  %2 = graph.conv %1, %w strides [1] dilations [1] low [1] groups 1
      : <[n, 8, 1], f32>, <[3, 1, 1], f32> -> <[n, 8, 1], f32>
  return %2 : !line
}

// CHECK-LABEL: @pads_that_crop_or_are_not_zero
// CHECK-COUNT-2: graph.pad
func.func @pads_that_crop_or_are_not_zero(%x: !line, %y: !graph.tensor<[n, 7, 1], f32>,
                                          %w: !graph.tensor<[3, 1, 1], f32>) -> (!line, !line) {
  %0 = graph.pad %x low [0, 1, 0] fill 0.0 : f32 : <[n, 8, 1], f32> -> <[n, 8, 1], f32>
  %1 = graph.conv %0, %w strides [1] dilations [1] low [1] groups 1
      : <[n, 8, 1], f32>, <[3, 1, 1], f32> -> <[n, 8, 1], f32>
  %2 = graph.pad %y low [0, 1, 0] fill 1.0 : f32 : <[n, 7, 1], f32> -> <[n, 8, 1], f32>
  %3 = graph.conv %2, %w strides [1] dilations [1] low [1] groups 1
      : <[n, 8, 1], f32>, <[3, 1, 1], f32> -> <[n, 8, 1], f32>
  return %1, %3 : !line, !line
}
