// RUN: corbel-opt %s --fuse=separate | FileCheck %s

// Each operation gets a kernel, even a view.
// CHECK-LABEL: @main
// CHECK-NEXT: call @copy_0
// CHECK-NEXT: call @matmul_1
// CHECK-NEXT: call @elementwise_2
// CHECK-NEXT: return
func.func @main(%x: !graph.tensor<[n, n], f32>) -> !graph.tensor<[n, n], f32> {
  %0 = graph.view %x[i1, i0] : <[n, n], f32> -> <[n, n], f32>
  %1 = graph.matmul %0, %x : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  %2 = graph.map exp %1 : <[n, n], f32>
  return %2 : !graph.tensor<[n, n], f32>
}
