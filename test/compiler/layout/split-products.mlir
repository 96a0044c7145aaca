// RUN: corbel-opt %s --split-products=target=opencl | FileCheck %s
// RUN: corbel-opt %s --split-products=target=x86-64-v3 | FileCheck %s --check-prefix=CPU

// CPU-NOT: graph.reduce

// Slices of the depth become a batch, and their sum is the result.
// CHECK-LABEL: @deep
// CHECK: graph.matmul {{.*}} : <[1, [[#SPLITS:]],
// CHECK-SAME: 1, [[#div(8192,SPLITS)]]], f32>,
// CHECK-SAME: <[1, [[#SPLITS]], [[#div(8192,SPLITS)]], 16], f32>
// CHECK: %[[SUM:.*]] = graph.reduce sum {{.*}} axes [0] : <{{\[}}[[#SPLITS]], 1, 16], f32>
// CHECK: return %[[SUM]]
func.func @deep(%x: !graph.tensor<[1, 8192], f32>, %w: !graph.tensor<[8192, 16], f32>)
    -> !graph.tensor<[1, 16], f32> {
  %0 = graph.matmul %x, %w : <[1, 8192], f32>, <[8192, 16], f32> -> <[1, 16], f32>
  return %0 : !graph.tensor<[1, 16], f32>
}

// These results fill the device already.
// CHECK-LABEL: @wide
// CHECK-NEXT: %[[WHOLE:.*]] = graph.matmul %arg0, %arg1
// CHECK-NEXT: return %[[WHOLE]]
func.func @wide(%x: !graph.tensor<[4096, 8192], f32>, %w: !graph.tensor<[8192, 4096], f32>)
    -> !graph.tensor<[4096, 4096], f32> {
  %0 = graph.matmul %x, %w : <[4096, 8192], f32>, <[8192, 4096], f32> -> <[4096, 4096], f32>
  return %0 : !graph.tensor<[4096, 4096], f32>
}

// A slice would not be worth a workgroup.
// CHECK-LABEL: @shallow
// CHECK-NEXT: %[[WHOLE:.*]] = graph.matmul %arg0, %arg1
// CHECK-NEXT: return %[[WHOLE]]
func.func @shallow(%x: !graph.tensor<[1, 32], f32>, %w: !graph.tensor<[32, 16], f32>)
    -> !graph.tensor<[1, 16], f32> {
  %0 = graph.matmul %x, %w : <[1, 32], f32>, <[32, 16], f32> -> <[1, 16], f32>
  return %0 : !graph.tensor<[1, 16], f32>
}

// Slices are all of one length.
// CHECK-LABEL: @indivisible
// CHECK-NEXT: %[[WHOLE:.*]] = graph.matmul %arg0, %arg1
// CHECK-NEXT: return %[[WHOLE]]
func.func @indivisible(%x: !graph.tensor<[1, 8191], f32>, %w: !graph.tensor<[8191, 16], f32>)
    -> !graph.tensor<[1, 16], f32> {
  %0 = graph.matmul %x, %w : <[1, 8191], f32>, <[8191, 16], f32> -> <[1, 16], f32>
  return %0 : !graph.tensor<[1, 16], f32>
}

// The rows may turn out to be many.
// CHECK-LABEL: @unknown_rows
// CHECK-NEXT: %[[WHOLE:.*]] = graph.matmul %arg0, %arg1
// CHECK-NEXT: return %[[WHOLE]]
func.func @unknown_rows(%x: !graph.tensor<[n, 8192], f32>, %w: !graph.tensor<[8192, 16], f32>)
    -> !graph.tensor<[n, 16], f32> {
  %0 = graph.matmul %x, %w : <[n, 8192], f32>, <[8192, 16], f32> -> <[n, 16], f32>
  return %0 : !graph.tensor<[n, 16], f32>
}

// The parts are not rounded before they are summed.
// CHECK-LABEL: @halves
// CHECK: graph.matmul {{.*}}, f16> -> <[{{.*}}], f32>
// CHECK: %[[SUM:.*]] = graph.reduce sum {{.*}} -> <[1, 16], f32>
// CHECK-NEXT: %[[HALF:.*]] = graph.map cast %[[SUM]]
// CHECK: return %[[HALF]]
func.func @halves(%x: !graph.tensor<[1, 8192], f16>, %w: !graph.tensor<[8192, 16], f16>)
    -> !graph.tensor<[1, 16], f16> {
  %0 = graph.matmul %x, %w : <[1, 8192], f16>, <[8192, 16], f16> -> <[1, 16], f16>
  return %0 : !graph.tensor<[1, 16], f16>
}
