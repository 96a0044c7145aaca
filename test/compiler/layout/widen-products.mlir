// RUN: corbel-opt %s --widen-products=target=x86-64-v3 | FileCheck %s

// CHECK-LABEL: @many_rows
// CHECK: %[[X:.*]] = graph.map cast %arg0 : <[n, 8], f16> -> f32
// CHECK: %[[W:.*]] = graph.map cast %arg1 : <[8, 4], f16> -> f32
// CHECK: %[[Y:.*]] = graph.matmul %[[X]], %[[W]]
// CHECK: graph.map cast %[[Y]] : <[n, 4], f32> -> f16
func.func @many_rows(%x: !graph.tensor<[n, 8], f16>, %w: !graph.tensor<[8, 4], f16>)
    -> !graph.tensor<[n, 4], f16> {
  %0 = graph.matmul %x, %w : <[n, 8], f16>, <[8, 4], f16> -> <[n, 4], f16>
  return %0 : !graph.tensor<[n, 4], f16>
}

// CHECK-LABEL: @one_row
// CHECK-NOT: cast
func.func @one_row(%x: !graph.tensor<[1, 8], f16>, %w: !graph.tensor<[8, 4], f16>)
    -> !graph.tensor<[1, 4], f16> {
  %0 = graph.matmul %x, %w : <[1, 8], f16>, <[8, 4], f16> -> <[1, 4], f16>
  return %0 : !graph.tensor<[1, 4], f16>
}

// The weights stay codes, which the kernel decodes.
// CHECK-LABEL: @float8
// CHECK: %[[CODES:.*]] = graph.pack
// CHECK: %[[W:.*]] = graph.map cast %[[CODES]] : <[128, 64], f8E5M2> -> f32
// CHECK: %[[X:.*]] = graph.map cast %arg0 : <[n, 128], f8E4M3FN> -> f32
// CHECK: graph.matmul %[[X]], %[[W]]
func.func @float8(%x: !graph.tensor<[n, 128], f8E4M3FN>) -> !graph.tensor<[n, 64], f32> {
  %w = graph.constant dense<1.0> : tensor<128x64xf8E5M2> -> <[128, 64], f8E5M2>
  %0 = graph.matmul %x, %w : <[n, 128], f8E4M3FN>, <[128, 64], f8E5M2> -> <[n, 64], f32>
  return %0 : !graph.tensor<[n, 64], f32>
}

// CHECK-LABEL: @decoded
// CHECK: %[[W:.*]] = graph.map cast %{{.*}} : <[8, 4], i8> -> f32
// CHECK-NOT: -> f16
// CHECK: graph.matmul %{{.*}}, %[[W]]
func.func @decoded(%x: !graph.tensor<[1, 8], f16>) -> !graph.tensor<[1, 4], f16> {
  %0 = graph.constant dense<1> : tensor<8x4xi8> -> <[8, 4], i8>
  %1 = graph.pack %0 : <[8, 4], i8>
  %2 = graph.map cast %1 : <[8, 4], i8> -> f32
  %3 = graph.map cast %2 : <[8, 4], f32> -> f16
  %4 = graph.matmul %x, %3 : <[1, 8], f16>, <[8, 4], f16> -> <[1, 4], f16>
  return %4 : !graph.tensor<[1, 4], f16>
}

// Without VNNI, x86 multiplies pairs of 16 bits.
// CHECK-LABEL: @bytes
// CHECK: %[[X:.*]] = graph.map cast %arg0 : <[n, 8], ui8> -> i16
// CHECK: graph.matmul %[[X]], %arg1
func.func @bytes(%x: !graph.tensor<[n, 8], ui8>, %w: !graph.tensor<[8, 4], i8>) -> !graph.tensor<[n, 4], i32> {
  %0 = graph.matmul %x, %w : <[n, 8], ui8>, <[8, 4], i8> -> <[n, 4], i32>
  return %0 : !graph.tensor<[n, 4], i32>
}
