// RUN: corbel-opt %s --recognize-attention | FileCheck %s

!square = !graph.tensor<[n, n], f32>

// CHECK-LABEL: @scaled_masked_and_zeroed
// CHECK-NEXT: graph.attention %arg0, %arg1, %arg2 scale 1.250000e-01 bias(%arg3 {{.*}}) zero_undefined
// CHECK-NEXT: return
func.func @scaled_masked_and_zeroed(%q: !square, %k: !square, %v: !square, %mask: !square) -> !square {
  %half = graph.splat 0.5 : f32 -> <[n, n], f32>
  %four = graph.splat 4.0 : f32 -> <[n, n], f32>
  %zero = graph.splat 0.0 : f32 -> <[n, n], f32>
  %0 = graph.map mul %k, %half : <[n, n], f32>
  %1 = graph.view %0[i1, i0] : <[n, n], f32> -> <[n, n], f32>
  %2 = graph.matmul %q, %1 : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  %3 = graph.map div %2, %four : <[n, n], f32>
  %4 = graph.map add %mask, %3 : <[n, n], f32>
  %5 = graph.softmax %4 axes [1] : <[n, n], f32>
  %6 = graph.map ne %5, %5 : <[n, n], f32> -> i1
  %7 = graph.map select %6, %zero, %5 : <[n, n], f32>
  %8 = graph.matmul %7, %v : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  return %8 : !square
}

// CHECK-LABEL: @heads_merged_into_the_batch
// CHECK: graph.attention {{.*}} keep(%arg1 {{.*}} -> <[b, 2, n, n], f32>
func.func @heads_merged_into_the_batch(%x: !graph.tensor<[2 * b, n, n], f32>,
    %keep: !graph.tensor<[b, 2, n, n], i1>) -> !graph.tensor<[2 * b, n, n], f32> {
  %low = graph.splat -1.0e4 : f32 -> <[b, 2, n, n], f32>
  %0 = graph.matmul %x, %x : <[2 * b, n, n], f32>, <[2 * b, n, n], f32> -> <[2 * b, n, n], f32>
  %1 = graph.view %0[2 * i0 + i1, i2, i3] : <[2 * b, n, n], f32> -> <[b, 2, n, n], f32>
  %2 = graph.map select %keep, %1, %low : <[b, 2, n, n], f32>
  %3 = graph.view %2[floordiv(i0, 2), mod(i0, 2), i1, i2] : <[b, 2, n, n], f32> -> <[2 * b, n, n], f32>
  %4 = graph.softmax %3 axes [2] : <[2 * b, n, n], f32>
  %5 = graph.matmul %4, %x : <[2 * b, n, n], f32>, <[2 * b, n, n], f32> -> <[2 * b, n, n], f32>
  return %5 : !graph.tensor<[2 * b, n, n], f32>
}

// CHECK-LABEL: @softmax_over_queries
// CHECK-NOT: graph.attention
func.func @softmax_over_queries(%x: !square) -> !square {
  %0 = graph.matmul %x, %x : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  %1 = graph.softmax %0 axes [0] : <[n, n], f32>
  %2 = graph.matmul %1, %x : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  return %2 : !square
}

// CHECK-LABEL: @transposed_scores
// CHECK-NEXT: %[[Q:.*]] = graph.view %arg1[i1, i0]
// CHECK-NEXT: graph.attention %[[Q]], %arg0, %arg0
func.func @transposed_scores(%x: !square, %y: !square) -> !square {
  %0 = graph.matmul %x, %y : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  %1 = graph.view %0[i1, i0] : <[n, n], f32> -> <[n, n], f32>
  %2 = graph.softmax %1 axes [1] : <[n, n], f32>
  %3 = graph.matmul %2, %x : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  return %3 : !square
}

// CHECK-LABEL: @transposed_weights_on_the_right
// CHECK: %[[V:.*]] = graph.view %arg1[i1, i0]
// CHECK-NEXT: %[[Y:.*]] = graph.attention %arg0, %{{.*}}, %[[V]]
// CHECK-NEXT: graph.view %[[Y]][i1, i0]
func.func @transposed_weights_on_the_right(%x: !square, %v: !square) -> !square {
  %0 = graph.matmul %x, %x : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  %1 = graph.softmax %0 axes [1] : <[n, n], f32>
  %2 = graph.view %1[i1, i0] : <[n, n], f32> -> <[n, n], f32>
  %3 = graph.matmul %v, %2 : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  return %3 : !square
}

// CHECK-LABEL: @weights_on_the_right
// CHECK-NOT: graph.attention
func.func @weights_on_the_right(%x: !square) -> !square {
  %0 = graph.matmul %x, %x : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  %1 = graph.softmax %0 axes [1] : <[n, n], f32>
  %2 = graph.matmul %x, %1 : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  return %2 : !square
}

// CHECK-LABEL: @weights_are_an_output
// CHECK-NOT: graph.attention
func.func @weights_are_an_output(%x: !square) -> (!square, !square) {
  %0 = graph.matmul %x, %x : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  %1 = graph.softmax %0 axes [1] : <[n, n], f32>
  %2 = graph.matmul %1, %x : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  return %2, %1 : !square, !square
}
