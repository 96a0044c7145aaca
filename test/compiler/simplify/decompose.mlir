// RUN: corbel-opt %s --decompose | FileCheck %s

!half = !graph.tensor<[4, n], f16>
!square = !graph.tensor<[n, n], f32>

// CHECK-LABEL: @softmax
// CHECK-NEXT: graph.map cast %arg0 : <[4, n], f16> -> f32
// CHECK-NEXT: graph.reduce max
// CHECK: graph.map exp
// CHECK-NEXT: graph.reduce sum
// CHECK: graph.map div
// CHECK-NEXT: graph.map cast {{.*}} -> f16
func.func @softmax(%x: !half) -> !half {
  %0 = graph.softmax %x axes [1] : <[4, n], f16>
  return %0 : !half
}

// CHECK-LABEL: @variance_follows_the_mean
// CHECK: graph.iota <n>
// CHECK: graph.map sub
// CHECK: %[[Y:.*]] = graph.map sub
// CHECK-NEXT: graph.map mul %[[Y]], %[[Y]] : <[4, n], f32>
// CHECK: graph.map div %[[Y]]
func.func @variance_follows_the_mean(%x: !half) -> !half {
  %0 = graph.normalize centered %x axes [1] epsilon 1.0e-5 : <[4, n], f16>
  return %0 : !half
}

// CHECK-LABEL: @attention
// CHECK: graph.matmul
// CHECK: graph.map select %arg1
// CHECK-NEXT: graph.map add
// CHECK: graph.map ne
// CHECK: graph.matmul
func.func @attention(%x: !square, %keep: !graph.tensor<[n, n], i1>) -> !square {
  %0 = graph.attention %x, %x, %x scale 0.5 bias(%x : !square) keep(%keep : !graph.tensor<[n, n], i1>)
      zero_undefined : <[n, n], f32>, <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  return %0 : !square
}
