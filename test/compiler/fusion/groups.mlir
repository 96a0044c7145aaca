// RUN: corbel-opt %s --split-input-file --fuse | FileCheck %s

// A value that all its readers want at one index is computed once, in their kernel.
// CHECK-LABEL: @diamond
// CHECK-NEXT: call @elementwise_0(%arg0)
// CHECK-NEXT: return
// CHECK-COUNT-1: graph.map exp
// CHECK-NOT: graph.map exp
func.func @diamond(%x: !graph.tensor<[n], f32>) -> !graph.tensor<[n], f32> {
  %0 = graph.map exp %x : <[n], f32>
  %1 = graph.map neg %0 : <[n], f32>
  %2 = graph.map add %0, %1 : <[n], f32>
  return %2 : !graph.tensor<[n], f32>
}

// -----

// One that is wanted at two indices is stored.
// CHECK-LABEL: @two_indices
// CHECK-NEXT: %[[E:.*]] = call @elementwise_0(%arg0)
// CHECK-NEXT: call @elementwise_1(%[[E]])
func.func @two_indices(%x: !graph.tensor<[n, n], f32>) -> !graph.tensor<[n, n], f32> {
  %0 = graph.map exp %x : <[n, n], f32>
  %1 = graph.view %0[i1, i0] : <[n, n], f32> -> <[n, n], f32>
  %2 = graph.map add %0, %1 : <[n, n], f32>
  return %2 : !graph.tensor<[n, n], f32>
}

// -----

// So is the source of a view that is wanted at two.
// CHECK-LABEL: @view_at_two_indices
// CHECK-NEXT: %[[E:.*]] = call @elementwise_0(%arg0)
// CHECK-NEXT: call @copy_1(%[[E]])
func.func @view_at_two_indices(%x: !graph.tensor<[8], f32>) -> !graph.tensor<[8], f32> {
  %0 = graph.map exp %x : <[8], f32>
  %1 = graph.view %0[2 * i0] : <[8], f32> -> <[4], f32>
  %2 = graph.concat %1, %1 axis 0 : !graph.tensor<[4], f32>, !graph.tensor<[4], f32> -> <[8], f32>
  return %2 : !graph.tensor<[8], f32>
}

// -----

// A broadcast would repeat its source's work.
// CHECK-LABEL: @broadcast
// CHECK-NEXT: %[[E:.*]] = call @elementwise_0(%arg0)
// CHECK-NEXT: call @copy_1(%[[E]])
func.func @broadcast(%x: !graph.tensor<[8], f32>) -> !graph.tensor<[4, 8], f32> {
  %0 = graph.map exp %x : <[8], f32>
  %1 = graph.view %0[i1] : <[8], f32> -> <[4, 8], f32>
  return %1 : !graph.tensor<[4, 8], f32>
}

// -----

// Slices, pads and reductions read each element at most once.
// CHECK-LABEL: @read_once
// CHECK-NEXT: call @reduce_0(%arg0)
// CHECK-NEXT: return
func.func @read_once(%x: !graph.tensor<[2, 8], f32>) -> !graph.tensor<[2], f32> {
  %0 = graph.map exp %x : <[2, 8], f32>
  %1 = graph.view %0[i0, 2 * i1] : <[2, 8], f32> -> <[2, 4], f32>
  %2 = graph.pad %1 low [0, 1] fill 1.0 : f32 : <[2, 4], f32> -> <[2, 5], f32>
  %3 = graph.reduce sum %2 axes [1] : <[2, 5], f32> -> <[2], f32>
  return %3 : !graph.tensor<[2], f32>
}

// -----

// A result is stored, and its other readers load it.
// CHECK-LABEL: @result
// CHECK-NEXT: %[[E:.*]] = call @elementwise_0(%arg0)
// CHECK-NEXT: call @elementwise_1(%[[E]])
func.func @result(%x: !graph.tensor<[n], f32>)
    -> (!graph.tensor<[n], f32>, !graph.tensor<[n], f32>) {
  %0 = graph.map exp %x : <[n], f32>
  %1 = graph.map neg %0 : <[n], f32>
  return %0, %1 : !graph.tensor<[n], f32>, !graph.tensor<[n], f32>
}

// -----

// Views, splats and iotas stand in every kernel that reads them.
// CHECK-LABEL: @free
// CHECK-NEXT: call @elementwise_0(%arg0)
// CHECK-NEXT: call @elementwise_1(%arg0)
// CHECK-NEXT: return
func.func @free(%x: !graph.tensor<[n, n], f32>)
    -> (!graph.tensor<[n, n], f32>, !graph.tensor<[n, n], f32>) {
  %0 = graph.view %x[i1, i0] : <[n, n], f32> -> <[n, n], f32>
  %1 = graph.splat 2.0 : f32 -> <[n, n], f32>
  %2 = graph.map add %0, %1 : <[n, n], f32>
  %3 = graph.map mul %0, %1 : <[n, n], f32>
  return %2, %3 : !graph.tensor<[n, n], f32>, !graph.tensor<[n, n], f32>
}

// -----

// A product takes in the maps after it, and a last view that it can invert, but not its producers.
// CHECK-LABEL: @epilogue
// CHECK-NEXT: %[[E:.*]] = call @elementwise_0(%arg0)
// CHECK-NEXT: call @matmul_1(%[[E]], %arg0)
// CHECK-NEXT: return
func.func @epilogue(%x: !graph.tensor<[n, n], f32>) -> !graph.tensor<[n, n], f32> {
  %0 = graph.map exp %x : <[n, n], f32>
  %1 = graph.matmul %0, %x : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  %2 = graph.map tanh %1 : <[n, n], f32>
  %3 = graph.view %2[i1, i0] : <[n, n], f32> -> <[n, n], f32>
  return %3 : !graph.tensor<[n, n], f32>
}

// -----

// An anchor chooses its own order, which a slice of it cannot follow.
// CHECK-LABEL: @sliced_anchor
// CHECK-NEXT: %[[P:.*]] = call @matmul_0(%arg0)
// CHECK-NEXT: call @copy_1(%[[P]])
func.func @sliced_anchor(%x: !graph.tensor<[8, 8], f32>) -> !graph.tensor<[8, 4], f32> {
  %0 = graph.matmul %x, %x : <[8, 8], f32>, <[8, 8], f32> -> <[8, 8], f32>
  %1 = graph.view %0[i0, 2 * i1] : <[8, 8], f32> -> <[8, 4], f32>
  return %1 : !graph.tensor<[8, 4], f32>
}

// -----

// A kernel has one anchor.
// CHECK-LABEL: @two_anchors
// CHECK-NEXT: %[[S:.*]] = call @softmax_0(%arg0)
// CHECK-NEXT: call @matmul_1(%arg0, %[[S]])
func.func @two_anchors(%x: !graph.tensor<[n, n], f32>) -> !graph.tensor<[n, n], f32> {
  %0 = graph.softmax %x axes [1] : <[n, n], f32>
  %1 = graph.matmul %x, %x : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  %2 = graph.map add %0, %1 : <[n, n], f32>
  return %2 : !graph.tensor<[n, n], f32>
}

// -----

// A pack ends a kernel, whose anchor can store through the view before it.
// CHECK-LABEL: @pack
// CHECK-NEXT: %[[P:.*]] = call @matmul_0(%arg0)
// CHECK-NEXT: call @elementwise_1(%[[P]])
func.func @pack(%x: !graph.tensor<[n, n], f32>) -> !graph.tensor<[n, n], f32> {
  %0 = graph.matmul %x, %x : <[n, n], f32>, <[n, n], f32> -> <[n, n], f32>
  %1 = graph.view %0[i1, i0] : <[n, n], f32> -> <[n, n], f32>
  %2 = graph.pack %1 : <[n, n], f32>
  %3 = graph.map exp %2 : <[n, n], f32>
  return %3 : !graph.tensor<[n, n], f32>
}

// -----

// A concatenation of two joins its reader, and one of more is stored.
// CHECK-LABEL: @concats
// CHECK-NEXT: %[[C:.*]] = call @copy_0(%arg0)
// CHECK-NEXT: call @elementwise_1(%[[C]], %arg0)
// CHECK-NEXT: return
func.func @concats(%x: !graph.tensor<[2], f32>) -> !graph.tensor<[8], f32> {
  %0 = graph.concat %x, %x, %x axis 0
      : !graph.tensor<[2], f32>, !graph.tensor<[2], f32>, !graph.tensor<[2], f32> -> <[6], f32>
  %1 = graph.concat %0, %x axis 0 : !graph.tensor<[6], f32>, !graph.tensor<[2], f32> -> <[8], f32>
  %2 = graph.map exp %1 : <[8], f32>
  return %2 : !graph.tensor<[8], f32>
}

// -----

// A gather reads each index once, but may read any part of its table many times.
// CHECK-LABEL: @gather
// CHECK-NEXT: %[[E:.*]] = call @elementwise_0(%arg0)
// CHECK-NEXT: call @gather_1(%arg1, %[[E]]) {faults = ["node \22lookup\22: {{.*}} size of 8"]}
func.func @gather(%x: !graph.tensor<[8], f32>, %ids: !graph.tensor<[n], i64>)
    -> !graph.tensor<[n], f32> {
  %0 = graph.map exp %x : <[8], f32>
  %1 = graph.map neg %ids : <[n], i64>
  %2 = graph.gather %0[%1 : !graph.tensor<[n], i64>] axes [0] rest []
      : <[8], f32> -> <[n], f32> loc("lookup")
  return %2 : !graph.tensor<[n], f32>
}

// -----

// Attention reads its bias once, and its queries many times.
// CHECK-LABEL: @attention
// CHECK-NEXT: %[[Q:.*]] = call @elementwise_0(%arg0)
// CHECK-NEXT: call @attention_1(%arg1, %[[Q]], %arg0)
func.func @attention(%x: !graph.tensor<[n, 8], f32>, %mask: !graph.tensor<[n, n], f32>)
    -> !graph.tensor<[n, 8], f32> {
  %0 = graph.map exp %x : <[n, 8], f32>
  %1 = graph.map neg %mask : <[n, n], f32>
  %2 = graph.attention %0, %x, %x scale 1.0 bias(%1 : !graph.tensor<[n, n], f32>)
      : <[n, 8], f32>, <[n, 8], f32>, <[n, 8], f32> -> <[n, 8], f32>
  return %2 : !graph.tensor<[n, 8], f32>
}

// -----

// Arithmetic on constants stays outside, and what nothing needs goes.
// CHECK-LABEL: @weights
// CHECK-NEXT: graph.constant
// CHECK-NEXT: %[[W:.*]] = graph.map exp
// CHECK-NEXT: call @elementwise_0(%arg0, %[[W]])
// CHECK-NEXT: return
func.func @weights(%x: !graph.tensor<[2], f32>) -> !graph.tensor<[2], f32> {
  %0 = graph.constant dense<[1.0, 2.0]> : tensor<2xf32> -> <[2], f32>
  %1 = graph.map exp %0 : <[2], f32>
  %2 = graph.map add %x, %1 : <[2], f32>
  %unused = graph.map neg %2 : <[2], f32>
  return %2 : !graph.tensor<[2], f32>
}
