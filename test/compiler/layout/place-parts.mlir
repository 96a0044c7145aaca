// RUN: corbel-opt %s --place-parts | FileCheck %s

!part = !graph.tensor<[100, 64], f32>
!square = !graph.tensor<[64, 64], f32>

// CHECK-LABEL: @between_products
// CHECK: %[[FIRST:.*]] = graph.place %{{.*}} low [0, 0]
// CHECK: graph.place %{{.*}} into(%[[FIRST]] {{.*}} low [0, 64]
// CHECK-NOT: graph.concat
func.func @between_products(%x: !part, %w: !square, %v: !graph.tensor<[128, 64], f32>) -> !part {
  %0 = graph.matmul %x, %w : <[100, 64], f32>, <[64, 64], f32> -> <[100, 64], f32>
  %1 = graph.concat %0, %x axis 1 : !part, !part -> <[100, 128], f32>
  %2 = graph.matmul %1, %v : <[100, 128], f32>, <[128, 64], f32> -> <[100, 64], f32>
  return %2 : !part
}

// A map reads the parts where they are, and nothing is copied.
// CHECK-LABEL: @before_a_map
// CHECK: graph.concat
func.func @before_a_map(%x: !part, %w: !square) -> !graph.tensor<[100, 128], f32> {
  %0 = graph.matmul %x, %w : <[100, 64], f32>, <[64, 64], f32> -> <[100, 64], f32>
  %1 = graph.concat %0, %x axis 1 : !part, !part -> <[100, 128], f32>
  %2 = graph.map tanh %1 : <[100, 128], f32>
  return %2 : !graph.tensor<[100, 128], f32>
}
