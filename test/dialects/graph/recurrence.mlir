// RUN: corbel-opt %s --split-input-file --verify-diagnostics | corbel-opt --split-input-file | FileCheck %s

!all = !graph.tensor<[n, 1, 1, 8], f32>
!one = !graph.tensor<[1, 1, 8], f32>

// CHECK-LABEL: @running_sums
// CHECK: graph.recur %arg0, %arg1 carried [0] kept [0] rowwise {
// CHECK: graph.yield
func.func @running_sums(%zero: !one, %x: !all) {
  %0 = graph.recur %zero, %x carried [0] kept [0] rowwise {
  ^step(%before: !all, %term: !all):
    %sum = graph.map add %before, %term : <[n, 1, 1, 8], f32>
    graph.yield %sum : !all
  } : !one, !all -> <[8 * n + 8], f32>
  return
}

// -----

!all = !graph.tensor<[n, 1, 1, 8], f32>
!one = !graph.tensor<[1, 1, 8], f32>

func.func @carried_needs_two_slots(%zero: !one) {
  // expected-error @+1 {{needs a result of [16]}}
  %0 = graph.recur %zero carried [0] kept [] {
  ^step(%before: !all):
    graph.yield %before : !all
  } : !one -> <[8], f32>
  return
}

// -----

!all = !graph.tensor<[n, 1, 1, 8], f32>

func.func @initial_value_with_steps(%x: !all) {
  // expected-error @+1 {{needs an initial value for variable 0}}
  %0 = graph.recur %x carried [0] kept [] {
  ^step(%before: !all):
    graph.yield %before : !all
  } : !all -> <[16], f32>
  return
}

// -----

!all = !graph.tensor<[n, 1, 1, 8], f32>

func.func @stages_of_its_own(%x: !all) {
  // expected-error @+1 {{cannot hold graph.softmax}}
  %0 = graph.recur %x carried [] kept [] {
  ^step(%term: !all):
    %y = graph.softmax %term axes [3] : <[n, 1, 1, 8], f32>
    graph.yield %y : !all
  } : !all -> <[8], f32>
  return
}
