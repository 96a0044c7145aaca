// RUN: corbel-opt %s --simplify | FileCheck %s

!square = !graph.tensor<[n, n], f32>

// CHECK-LABEL: @layers_share_one_mask
// CHECK: graph.map select {{.*}} : <[n], f32>
// CHECK-NOT: graph.map select
// CHECK: graph.attention {{.*}} bias(%[[BIAS:[0-9]+]] {{.*}} keep(%[[KEEP:[0-9]+]]
// CHECK-NOT: graph.map select
// CHECK: graph.attention {{.*}} bias(%[[BIAS]] {{.*}} keep(%[[KEEP]]
func.func @layers_share_one_mask(%x: !square, %mask: !graph.tensor<[n], i1>) -> !square {
  %keep = graph.view %mask[i1] : <[n], i1> -> <[n, n], i1>
  %low = graph.splat -1.0e4 : f32 -> <[n, n], f32>
  %0 = graph.matmul %x, %x : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  %1 = graph.map select %keep, %0, %low : <[n, n], f32>
  %2 = graph.softmax %1 axes [1] : <[n, n], f32>
  %y = graph.matmul %2, %x : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  %3 = graph.matmul %y, %y : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  %4 = graph.map select %keep, %3, %low : <[n, n], f32>
  %5 = graph.softmax %4 axes [1] : <[n, n], f32>
  %6 = graph.matmul %5, %y : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  return %6 : !square
}
