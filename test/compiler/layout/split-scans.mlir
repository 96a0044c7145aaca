// RUN: corbel-opt %s --split-scans=target=x86-64-v3 | FileCheck %s
// RUN: corbel-opt %s --split-scans=target=opencl | FileCheck %s --check-prefix=GPU

// Each segment starts from the exclusive scan of the segments' totals, in the same direction.
// CHECK-LABEL: @long
// CHECK: %[[TOTALS:.*]] = graph.reduce product {{.*}} axes [1] : <{{\[}}[[#SEGMENTS:]], [[#PERIOD:]]], f32>
// CHECK: %[[BEFORE:.*]] = graph.scan product %[[TOTALS]] axis 0 exclusive reverse
// CHECK: %[[WITHIN:.*]] = graph.scan product %arg0 axis 0 period [[#PERIOD]] reverse
// CHECK: %[[START:.*]] = graph.view %[[BEFORE]][floordiv(i0, [[#PERIOD]])]
// CHECK: %[[RESULT:.*]] = graph.map mul %[[START]], %[[WITHIN]]
// CHECK: return %[[RESULT]]
func.func @long(%x: !graph.tensor<[1000000], f32>) -> !graph.tensor<[1000000], f32> {
  %0 = graph.scan product %x axis 0 reverse : <[1000000], f32>
  return %0 : !graph.tensor<[1000000], f32>
}

// A GPU cannot risk giving one thread a line of unknown length.
// CHECK-LABEL: @unknown
// CHECK-NOT: period
// GPU-LABEL: @unknown
// GPU-COUNT-2: period
func.func @unknown(%x: !graph.tensor<[n], i64>) -> !graph.tensor<[n], i64> {
  %0 = graph.scan sum %x axis 0 : <[n], i64>
  return %0 : !graph.tensor<[n], i64>
}

// GPU-LABEL: @many_lines
// GPU-NOT: period
func.func @many_lines(%x: !graph.tensor<[n, 65536], i64>) -> !graph.tensor<[n, 65536], i64> {
  %0 = graph.scan sum %x axis 0 : <[n, 65536], i64>
  return %0 : !graph.tensor<[n, 65536], i64>
}
