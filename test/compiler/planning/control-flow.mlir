// RUN: corbel-opt %s --split-input-file | corbel-opt --split-input-file --fuse --build-plan | corbel-opt --split-input-file | FileCheck %s

!t = !graph.tensor<[4], f32>

// A loop takes over what is not needed again, and copies the rest. A swap moves no bytes.
// CHECK-LABEL: plan.entry @swap
// CHECK:      %[[X:.*]] = plan.input
// CHECK:      plan.launch @elementwise_0(%[[X]], %[[E:.*]]) :
// CHECK:      plan.copy %[[X]] to %[[COPY:.*]] :
// CHECK-NEXT: plan.move [k] = [0] (%[[E]], %[[COPY]]) to (%[[A:.*]], %[[B:.*]]) :
// CHECK-NEXT: plan.loop <-k + 9> {
// CHECK-NEXT:   plan.move [k] = [k + 1] (%[[B]], %[[A]]) to (%[[A]], %[[B]])
// CHECK-NEXT: }
// CHECK-NOT:  @body
func.func @swap(%x: !t) -> !t {
  %0 = graph.map exp %x : <[4], f32>
  %1:2 = graph.loop <9 - k> @body binds [k] first [0] next [k + 1] (%0, %x) : (!t, !t) -> (!t, !t)
  return %1#0 : !t
}
func.func private @body(%a: !t, %b: !t) -> (!t, !t) {
  return %b, %a : !t, !t
}

// -----

!t = !graph.tensor<[4], f32>

// A list grows in place.
// CHECK-LABEL: plan.entry @collect
// CHECK:      plan.loop
// CHECK-NEXT:   %[[LONGER:.*]] = plan.temporary : <[m + 4], f32>
// CHECK-NEXT:   plan.move [] = [] (%[[LIST:.*]]) to (%[[LONGER]])
// CHECK-NEXT:   plan.insert %{{.*}} into %[[LONGER]] at <4 * m>
// CHECK-NEXT:   plan.move [m] = [m + 4] (%[[LONGER]]) to (%[[LIST]])
func.func @collect(%x: !t) -> !graph.tensor<[m], f32> {
  %0 = graph.loop <99 - m> @body binds [m] first [4] next [m + 4] (%x, %x)
      : (!t, !t) -> !graph.tensor<[m], f32>
  return %0 : !graph.tensor<[m], f32>
}
func.func private @body(%list: !graph.tensor<[m], f32>, %x: !t) -> !graph.tensor<[m + 4], f32> {
  %0 = graph.append %list, %x : <[m], f32>, <[4], f32> -> <[m + 4], f32>
  return %0 : !graph.tensor<[m + 4], f32>
}

// -----

!t = !graph.tensor<[4], f32>

// A branch borrows its inputs, so it cannot give them away.
// CHECK-LABEL: plan.entry @choose
// CHECK:      plan.read [c<0, 1>] = %{{.*}} "not a flag"
// CHECK:      plan.if <c<0, 1> - 1> {
// CHECK:        plan.launch @elementwise_1(%[[E:.*]], %[[N:.*]]) :
// CHECK-NEXT:   plan.move [] = [] (%[[N]]) to (%[[Y:.*]]) :
// CHECK-NEXT: } else {
// CHECK:        plan.copy %[[E]] to %[[COPY:.*]] :
// CHECK-NEXT:   plan.move [] = [] (%[[COPY]]) to (%[[Y]])
func.func @choose(%flag: !graph.tensor<[], i64>, %x: !t) -> !t {
  %0 = graph.map exp %x : <[4], f32>
  graph.bind [c<0, 1>] = %flag "not a flag" : <[], i64>
  %1 = graph.if <c<0, 1> - 1> @negate [] else @keep [] binds [] (%0) : (!t) -> !t
  return %1 : !t
}
func.func private @negate(%x: !t) -> !t {
  %0 = graph.map neg %x : <[4], f32>
  return %0 : !t
}
func.func private @keep(%x: !t) -> !t {
  return %x : !t
}

// -----

// An output whose size a step decides is copied out at the end.
// CHECK-LABEL: plan.entry @sized_by_data
// CHECK:      %[[Y:.*]] = plan.output
// CHECK:      plan.host "count"(%{{.*}}) to (%[[FOUND:.*]]) binds [n]
// CHECK:      plan.launch @elementwise_0(%[[FOUND]], %[[T:.*]]) :
// CHECK-NEXT: plan.copy %[[T]] to %[[Y]]
func.func @sized_by_data(%x: !graph.tensor<[4], f32>) -> !graph.tensor<[n], f32> {
  %0 = graph.host "count"(%x) binds [n] integers [] texts []
      : (!graph.tensor<[4], f32>) -> !graph.tensor<[n], f32>
  %1 = graph.map neg %0 : <[n], f32>
  return %1 : !graph.tensor<[n], f32>
}
