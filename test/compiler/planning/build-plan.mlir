// RUN: corbel-opt %s --split-input-file --fuse=separate --build-plan | FileCheck %s

// An intermediate gets a temporary, and the last kernel writes straight into the output.
// CHECK-LABEL: plan.entry @chain
// CHECK-NEXT: %[[X:.*]] = plan.input "x" : <[n], f32>
// CHECK-NEXT: %[[Y:.*]] = plan.output "y" : <[n], f32>
// CHECK-NEXT: plan.require <n - 1> "empty"
// CHECK-NEXT: %[[T:.*]] = plan.temporary : <[n], f32>
// CHECK-NEXT: plan.launch @elementwise_0(%[[X]], %[[T]])
// CHECK-NEXT: plan.launch @elementwise_1(%[[T]], %[[Y]])
// CHECK-NEXT: }
func.func @chain(%x: !graph.tensor<[n], f32> {graph.name = "x"})
    -> (!graph.tensor<[n], f32> {graph.name = "y"}) {
  graph.require <n - 1> "empty"
  %0 = graph.map exp %x : <[n], f32>
  %1 = graph.map neg %0 : <[n], f32>
  return %1 : !graph.tensor<[n], f32>
}

// -----

!t = !graph.tensor<[2], f32>

// An output that is an input, another output or a constant is copied.
// CHECK-LABEL: plan.entry @copies
// CHECK: plan.launch @elementwise_0(%0, %1)
// CHECK-NEXT: plan.copy %1 to %2
// CHECK-NEXT: plan.copy %0 to %3
// CHECK-NEXT: %[[W:.*]] = plan.weight
// CHECK-NEXT: plan.copy %[[W]] to %4
func.func @copies(%x: !t) -> (!t, !t, !t, !t) {
  %0 = graph.constant dense<1.0> : tensor<2xf32> -> <[2], f32>
  %1 = graph.map exp %x : <[2], f32>
  return %1, %1, %x, %0 : !t, !t, !t, !t
}

// -----

// Only the end of the arithmetic on constants is stored, and once for all its readers.
// CHECK-LABEL: plan.entry @weights
// CHECK: graph.constant
// CHECK-NEXT: %[[E:.*]] = graph.map exp
// CHECK-NEXT: %[[W:.*]] = plan.weight %[[E]]
// CHECK-COUNT-2: plan.launch @{{.*}}, %[[W]],
func.func @weights(%x: !graph.tensor<[2], f32>) -> !graph.tensor<[2], f32> {
  %0 = graph.constant dense<[1.0, 2.0]> : tensor<2xf32> -> <[2], f32>
  %1 = graph.map exp %0 : <[2], f32>
  %2 = graph.map add %x, %1 : <[2], f32>
  %3 = graph.map mul %2, %1 : <[2], f32>
  return %3 : !graph.tensor<[2], f32>
}

// -----

// A launch keeps the messages for its kernel's faults.
// CHECK-LABEL: plan.entry @faults
// CHECK: plan.launch @gather_0({{.*}}) {faults = ["node \22lookup\22
func.func @faults(%x: !graph.tensor<[8], f32>, %ids: !graph.tensor<[n], i64>)
    -> !graph.tensor<[n], f32> {
  %0 = graph.gather %x[%ids : !graph.tensor<[n], i64>] axes [0] rest []
      : <[8], f32> -> <[n], f32> loc("lookup")
  return %0 : !graph.tensor<[n], f32>
}
