// RUN: corbel-opt %s --keep-quantized | FileCheck %s
// RUN: corbel-opt %s --keep-quantized --pack-operands=target=x86-64-v4 --fuse \
// RUN:   | FileCheck %s --check-prefix=PANELS

// CHECK-LABEL: @blocks
// CHECK: %[[CODES:.*]] = graph.pack {{.*}} : <[128, 64], i4>
// CHECK-NEXT: graph.map cast %[[CODES]]

// Two steps of the depth share a byte, a block has one scale, and the kernel does the rest.
// PANELS-LABEL: @blocks
// PANELS-DAG: graph.pack {{.*}} : <[1, 1, 64, 64, 2], i4>
// PANELS-DAG: graph.pack {{.*}} : <[1, 1, 4, 64], f32>
// PANELS-NOT: graph.map
// PANELS: call @dequantizing_matmul
func.func @blocks(%x: !graph.tensor<[n, 128], f32>) -> !graph.tensor<[n, 64], f32> {
  %codes = graph.constant dense<33> : tensor<4096xi8> -> <[128, 64], i4>
  %scales = graph.constant dense<0.5> : tensor<4x64xf32> -> <[4, 64], f32>
  %0 = graph.map cast %codes : <[128, 64], i4> -> f32
  %1 = graph.view %scales[floordiv(i0, 32), i1] : <[4, 64], f32> -> <[128, 64], f32>
  %2 = graph.map mul %0, %1 : <[128, 64], f32>
  %3 = graph.matmul %x, %2 : <[n, 128], f32>, <[128, 64], f32> -> <[n, 64], f32>
  return %3 : !graph.tensor<[n, 64], f32>
}

// With a float for every code, nothing would be saved.
// CHECK-LABEL: @no_smaller
// CHECK-NOT: graph.pack
func.func @no_smaller(%x: !graph.tensor<[n, 128], f32>) -> !graph.tensor<[n, 64], f32> {
  %codes = graph.constant dense<3> : tensor<128x64xi8> -> <[128, 64], i8>
  %scales = graph.constant dense<0.5> : tensor<128x64xf32> -> <[128, 64], f32>
  %0 = graph.map cast %codes : <[128, 64], i8> -> f32
  %1 = graph.map mul %0, %scales : <[128, 64], f32>
  %2 = graph.matmul %x, %1 : <[n, 128], f32>, <[128, 64], f32> -> <[n, 64], f32>
  return %2 : !graph.tensor<[n, 64], f32>
}
