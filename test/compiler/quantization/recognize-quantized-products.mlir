// RUN: corbel-opt %s --recognize-quantized-products --simplify-algebra | FileCheck %s

!a = !graph.tensor<[n, 8], ui8>
!w = !graph.tensor<[8, 4], i8>
!sums = !graph.tensor<[n, 4], i32>
!real = !graph.tensor<[n, 4], f32>

// The left zero point costs the sums of the columns, and a right one of 0 costs nothing.
// CHECK-LABEL: @zero_point
// CHECK: %[[SUMS:.*]] = graph.matmul %arg0, %arg1 : <[n, 8], ui8>, <[8, 4], i8> -> <[n, 4], i32>
// CHECK: graph.reduce sum {{.*}} -> <[4], i32>
// CHECK: %[[RESULT:.*]] = graph.map sub %[[SUMS]]
// CHECK-NEXT: return %[[RESULT]]
func.func @zero_point(%a: !a, %w: !w, %zero: !graph.tensor<[], ui8>) -> !sums {
  %0 = graph.map cast %a : <[n, 8], ui8> -> i32
  %1 = graph.map cast %zero : <[], ui8> -> i32
  %2 = graph.view %1[] : <[], i32> -> <[n, 8], i32>
  %3 = graph.map sub %0, %2 : <[n, 8], i32>
  %4 = graph.map cast %w : <[8, 4], i8> -> i32
  %5 = graph.matmul %3, %4 : <[n, 8], i32>, <[8, 4], i32> -> <[n, 4], i32>
  return %5 : !sums
}

// Signed codes on the left become unsigned, and gain a zero point, with which the input is padded.
// CHECK-LABEL: @padding
// CHECK: %[[PADDED:.*]] = graph.pad
// CHECK: %[[INPUT:.*]] = graph.map xor %[[PADDED]]
// CHECK-NEXT: graph.conv %[[INPUT]], %arg1 {{.*}} low [0] {{.*}} : <[1, 7, 2], ui8>, <[3, 2, 4], i8>
func.func @padding(%x: !graph.tensor<[1, 5, 2], i8>, %f: !graph.tensor<[3, 2, 4], i8>)
    -> !graph.tensor<[1, 5, 4], i32> {
  %0 = graph.map cast %x : <[1, 5, 2], i8> -> i32
  %1 = graph.map cast %f : <[3, 2, 4], i8> -> i32
  %2 = graph.conv %0, %1 strides [1] dilations [1] low [1] groups 1
      : <[1, 5, 2], i32>, <[3, 2, 4], i32> -> <[1, 5, 4], i32>
  return %2 : !graph.tensor<[1, 5, 4], i32>
}

// A scale for each column can leave the sum. One for each step of the depth cannot.
// CHECK-LABEL: @scales
// CHECK: graph.matmul %arg0, {{.*}} -> <[n, 4], i32>
// CHECK: graph.matmul {{.*}} : <[n, 8], f32>, <[8, 4], f32>
func.func @scales(%a: !a) -> (!real, !real) {
  %0 = graph.map cast %a : <[n, 8], ui8> -> i32
  %1 = graph.map cast %0 : <[n, 8], i32> -> f32
  %half = graph.splat 0.5 : f32 -> <[n, 8], f32>
  %x = graph.map mul %1, %half : <[n, 8], f32>
  %w = graph.constant dense<3> : tensor<8x4xi8> -> <[8, 4], i8>
  %2 = graph.map cast %w : <[8, 4], i8> -> i32
  %3 = graph.map cast %2 : <[8, 4], i32> -> f32
  %table = graph.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]> : tensor<8xf32> -> <[8], f32>
  %columns = graph.view %table[i1] : <[8], f32> -> <[8, 4], f32>
  %4 = graph.map mul %3, %columns : <[8, 4], f32>
  %5 = graph.matmul %x, %4 : <[n, 8], f32>, <[8, 4], f32> -> <[n, 4], f32>
  %steps = graph.view %table[i0] : <[8], f32> -> <[8, 4], f32>
  %6 = graph.map mul %3, %steps : <[8, 4], f32>
  %7 = graph.matmul %x, %6 : <[n, 8], f32>, <[8, 4], f32> -> <[n, 4], f32>
  return %5, %7 : !real, !real
}

// CHECK-LABEL: @float8
// CHECK: %[[SUMS:.*]] = graph.matmul %arg0, %arg1 : <[n, 8], f8E4M3FN>, <[8, 4], f8E5M2> -> <[n, 4], f32>
// CHECK: %[[RESULT:.*]] = graph.map mul %[[SUMS]]
// CHECK-NEXT: return %[[RESULT]]
func.func @float8(%a: !graph.tensor<[n, 8], f8E4M3FN>, %w: !graph.tensor<[8, 4], f8E5M2>,
                  %scales: !graph.tensor<[4], f32>) -> !real {
  %0 = graph.map cast %a : <[n, 8], f8E4M3FN> -> f32
  %1 = graph.splat 0.5 : f32 -> <[n, 8], f32>
  %2 = graph.map mul %0, %1 : <[n, 8], f32>
  %3 = graph.map cast %w : <[8, 4], f8E5M2> -> f32
  %4 = graph.view %scales[i1] : <[4], f32> -> <[8, 4], f32>
  %5 = graph.map mul %3, %4 : <[8, 4], f32>
  %6 = graph.matmul %2, %5 : <[n, 8], f32>, <[8, 4], f32> -> <[n, 4], f32>
  return %6 : !real
}
