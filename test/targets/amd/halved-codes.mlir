// RUN: corbel-opt %s --widen-products=target=gfx942 | FileCheck %s
// RUN: corbel-opt %s --widen-products=target=gfx950 \
// RUN:   | FileCheck %s --check-prefix=STANDARD --implicit-check-not=graph.map

// CHECK-LABEL: @finite
// CHECK: graph.splat 5.0{{.*}}e-01
// CHECK: %[[X:.*]] = graph.map cast {{.*}} -> f8E4M3FNUZ
// CHECK: graph.splat 5.0{{.*}}e-01
// CHECK: %[[W:.*]] = graph.map cast {{.*}} -> f8E4M3FNUZ
// CHECK: %[[Y:.*]] = graph.matmul %[[X]], %[[W]]
// CHECK: %[[FOUR:.*]] = graph.splat 4.0
// CHECK: graph.map mul %[[Y]], %[[FOUR]]
// STANDARD: graph.matmul %arg0, %arg1
func.func @finite(%x: !graph.tensor<[n, 128], f8E4M3FN>, %w: !graph.tensor<[128, 64], f8E4M3FN>)
    -> !graph.tensor<[n, 64], f32> {
  %0 = graph.matmul %x, %w : <[n, 128], f8E4M3FN>, <[128, 64], f8E4M3FN> -> <[n, 64], f32>
  return %0 : !graph.tensor<[n, 64], f32>
}

// No FNUZ type has an infinity.
// CHECK-LABEL: @infinite
// CHECK-COUNT-2: graph.map cast {{.*}} -> f16
// STANDARD: graph.matmul %arg0, %arg1
func.func @infinite(%x: !graph.tensor<[n, 128], f8E4M3FN>, %w: !graph.tensor<[128, 64], f8E5M2>)
    -> !graph.tensor<[n, 64], f32> {
  %0 = graph.matmul %x, %w : <[n, 128], f8E4M3FN>, <[128, 64], f8E5M2> -> <[n, 64], f32>
  return %0 : !graph.tensor<[n, 64], f32>
}
