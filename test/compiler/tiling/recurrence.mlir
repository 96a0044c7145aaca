// RUN: corbel-opt %s --tile-kernels=target=x86-64-v3 | FileCheck %s
// RUN: corbel-opt %s --pack-operands=target=x86-64-v3 | FileCheck %s --check-prefix=PACK

!state = !graph.tensor<[n, 2, 1, 64], f32>
!first = !graph.tensor<[2, 1, 64], f32>
!weights = !graph.tensor<[2, 64, 64], f32>

// A work item is a group. It stores the initial state, and then each step's variables in turn. The
// product has one slot, and the kept state one for every step.
// CHECK-LABEL: @steps
// CHECK: tile.grid [2, 1]
// CHECK: tile.load %arg0
// CHECK: tile.barrier
// CHECK: scf.for %[[STEP:[a-z0-9]+]] =
// CHECK: tile.load %arg2[{{.*}}128 * %[[STEP]]
// CHECK: math.fma
// CHECK: tile.store
// CHECK-NOT: %[[STEP]]
// CHECK: tile.barrier
// CHECK: math.tanh
// CHECK: tile.store {{.*}}, %arg2[{{.*}}128 * %[[STEP]]
// CHECK: tile.barrier

// The weights are packed once, outside, and take the place of the operand that they came from.
// PACK: %[[PACKED:.*]] = graph.pack
// PACK: %[[VIEW:.*]] = graph.view %[[PACKED]]
// PACK: graph.recur %arg0, %[[VIEW]] carried [1]
func.func @steps(%h0: !first, %w: !weights) -> !graph.tensor<[128 * n + 256], f32>
    attributes {tile.kind = "recur"} {
  %0 = graph.recur %h0, %w carried [1] kept [1] rowwise {
  ^step(%before: !state, %matrices: !weights):
    %rhs = graph.view %matrices[i1, i3, i2] : <[2, 64, 64], f32> -> <[n, 2, 64, 64], f32>
    %sum = graph.matmul %before, %rhs
        : <[n, 2, 1, 64], f32>, <[n, 2, 64, 64], f32> -> <[n, 2, 1, 64], f32>
    %h = graph.map tanh %sum : <[n, 2, 1, 64], f32>
    graph.yield %sum, %h : !state, !state
  } : !first, !weights -> <[128 * n + 256], f32>
  return %0 : !graph.tensor<[128 * n + 256], f32>
}

// PACK-LABEL: @one_matrix
// PACK: graph.pack
// PACK: graph.recur
func.func @one_matrix(%h0: !first, %w: !graph.tensor<[64, 64], f32>) -> !graph.tensor<[256], f32>
    attributes {tile.kind = "recur"} {
  %0 = graph.recur %h0, %w carried [0] kept [] rowwise {
  ^step(%before: !state, %matrix: !graph.tensor<[64, 64], f32>):
    %h = graph.matmul %before, %matrix
        : <[n, 2, 1, 64], f32>, <[64, 64], f32> -> <[n, 2, 1, 64], f32>
    graph.yield %h : !state
  } : !first, !graph.tensor<[64, 64], f32> -> <[256], f32>
  return %0 : !graph.tensor<[256], f32>
}
