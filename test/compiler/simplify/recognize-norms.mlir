// RUN: corbel-opt %s --recognize-norms --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s

!square = !graph.tensor<[4, 4], f32>

// CHECK-LABEL: @layer_norm
// CHECK-NEXT: graph.normalize centered %arg0 axes [1] epsilon 5.0{{.*}} loc(fused["variance", "mean", "div"])
// CHECK-NEXT: return
func.func @layer_norm(%x: !square) -> !square {
  %count = graph.splat 4.0 : f32 -> <[4], f32>
  %epsilon = graph.splat 0.5 : f32 -> <[4], f32>
  %0 = graph.reduce sum %x axes [1] : <[4, 4], f32> -> <[4], f32> loc("mean")
  %1 = graph.map div %0, %count : <[4], f32>
  %2 = graph.view %1[i0] : <[4], f32> -> <[4, 4], f32>
  %y = graph.map sub %x, %2 : <[4, 4], f32>
  %3 = graph.map mul %y, %y : <[4, 4], f32>
  %4 = graph.reduce sum %3 axes [1] : <[4, 4], f32> -> <[4], f32> loc("variance")
  %5 = graph.map div %4, %count : <[4], f32>
  %6 = graph.map add %5, %epsilon : <[4], f32>
  %7 = graph.map sqrt %6 : <[4], f32>
  %8 = graph.view %7[i0] : <[4], f32> -> <[4, 4], f32>
  %9 = graph.map div %y, %8 : <[4, 4], f32> loc("div")
  return %9 : !square
}

// CHECK-LABEL: @symbolic_count_in_a_wider_type
// CHECK-NEXT: graph.normalize %arg0 axes [0] epsilon 0.0
func.func @symbolic_count_in_a_wider_type(%x: !graph.tensor<[n], f16>) -> !graph.tensor<[n], f16> {
  %n = graph.iota <n> : <[], i64>
  %count = graph.map cast %n : <[], i64> -> f32
  %wide = graph.map cast %x : <[n], f16> -> f32
  %0 = graph.map mul %wide, %wide : <[n], f32>
  %1 = graph.reduce sum %0 axes [0] : <[n], f32> -> <[], f32>
  %2 = graph.map div %1, %count : <[], f32>
  %3 = graph.map sqrt %2 : <[], f32>
  %4 = graph.map cast %3 : <[], f32> -> f16
  %5 = graph.view %4[] : <[], f16> -> <[n], f16>
  %6 = graph.map div %x, %5 : <[n], f16>
  return %6 : !graph.tensor<[n], f16>
}

// One divides by the statistic of another row, and one has the count of an unbiased variance.
// CHECK-LABEL: @look_alikes
// CHECK-NOT: graph.normalize
func.func @look_alikes(%x: !square) -> (!square, !square) {
  %four = graph.splat 4.0 : f32 -> <[4], f32>
  %three = graph.splat 3.0 : f32 -> <[4], f32>
  %0 = graph.map mul %x, %x : <[4, 4], f32>
  %sum = graph.reduce sum %0 axes [1] : <[4, 4], f32> -> <[4], f32>
  %1 = graph.map div %sum, %four : <[4], f32>
  %2 = graph.map sqrt %1 : <[4], f32>
  %3 = graph.view %2[i1] : <[4], f32> -> <[4, 4], f32>
  %across = graph.map div %x, %3 : <[4, 4], f32>
  %4 = graph.map div %sum, %three : <[4], f32>
  %5 = graph.map sqrt %4 : <[4], f32>
  %6 = graph.view %5[i0] : <[4], f32> -> <[4, 4], f32>
  %unbiased = graph.map div %x, %6 : <[4, 4], f32>
  return %across, %unbiased : !square, !square
}

// CHECK-LABEL: @softmax
// CHECK-NEXT: graph.softmax %arg0 axes [0]
// CHECK-NEXT: return
func.func @softmax(%x: !square) -> !square {
  %0 = graph.reduce max %x axes [0] : <[4, 4], f32> -> <[4], f32>
  %1 = graph.view %0[i1] : <[4], f32> -> <[4, 4], f32>
  %2 = graph.map sub %x, %1 : <[4, 4], f32>
  %3 = graph.map exp %2 : <[4, 4], f32>
  %4 = graph.reduce sum %3 axes [0] : <[4, 4], f32> -> <[4], f32>
  %5 = graph.view %4[i1] : <[4], f32> -> <[4, 4], f32>
  %6 = graph.map div %3, %5 : <[4, 4], f32>
  return %6 : !square
}

// CHECK-LABEL: @moments_and_a_distributed_division
// CHECK-NEXT: %[[Y:.*]] = graph.normalize centered %arg0 axes [1] epsilon 0.0
// CHECK-NEXT: graph.map add %[[Y]], %arg1
// CHECK-NEXT: return
func.func @moments_and_a_distributed_division(%x: !square, %bias: !square) -> !square {
  %count = graph.splat 4.0 : f32 -> <[4], f32>
  %0 = graph.reduce sum %x axes [1] : <[4, 4], f32> -> <[4], f32>
  %mean = graph.map div %0, %count : <[4], f32>
  %1 = graph.map mul %x, %x : <[4, 4], f32>
  %2 = graph.reduce sum %1 axes [1] : <[4, 4], f32> -> <[4], f32>
  %3 = graph.map div %2, %count : <[4], f32>
  %4 = graph.map mul %mean, %mean : <[4], f32>
  %5 = graph.map sub %3, %4 : <[4], f32>
  %deviation = graph.map sqrt %5 : <[4], f32>
  %6 = graph.view %deviation[i0] : <[4], f32> -> <[4, 4], f32>
  %7 = graph.map div %x, %6 : <[4, 4], f32>
  %8 = graph.map div %mean, %deviation : <[4], f32>
  %9 = graph.view %8[i0] : <[4], f32> -> <[4, 4], f32>
  %10 = graph.map sub %bias, %9 : <[4, 4], f32>
  %11 = graph.map add %7, %10 : <[4, 4], f32>
  return %11 : !square
}
