// RUN: corbel-opt %s --gpu-distribute-tiles=target=sm_86 | FileCheck %s --check-prefixes=CHECK,COPY
// RUN: corbel-opt %s --gpu-distribute-tiles=target=sm_75 | FileCheck %s --check-prefixes=CHECK,LOAD

!halves = memref<?xi16>

// With asynchronous copies two steps are on their way before the loop, and a step waits for the
// older. Without them, a step loads the next one's operands before it multiplies, and stores them after.
// CHECK-LABEL: @pipeline
// COPY-DAG: tile.scratch : memref<1536xi16>
// COPY-DAG: tile.scratch : memref<768xi16>
// COPY-COUNT-2: cp.async.commit.group
// CHECK: scf.for
// COPY: %[[ONE:.*]] = arith.constant 1 : i32
// COPY-NEXT: "llvm.nvvm.cp.async.wait.group"(%[[ONE]])
// CHECK-NEXT: tile.barrier
// COPY-COUNT-3: cp.async.cg.shared.global.16"
// COPY: cp.async.commit.group
// LOAD-COUNT-3: tile.load %arg{{[01]}}{{.*}} vector<8xi16>
// CHECK-COUNT-3: ldmatrix.sync.aligned.m8n8.x4.b16
// COPY-COUNT-2: mma.m16n8k16.row.col.f32.f32
// LOAD-COUNT-4: mma.m16n8k8.row.col.f32.f32
// LOAD-COUNT-3: tile.store {{.*}} vector<8xi16>
// CHECK-NOT: tile.barrier
// CHECK: return
func.func @pipeline(%x: !halves, %w: !halves, %y: memref<?xf32>)
    attributes {tile.schedule = {threads = array<i64: 8, 4>, stages = 3}} {
  %zero = arith.constant dense<0.0> : vector<16x8xf32>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %sum = scf.for %k = %c0 to %c8 step %c1 iter_args(%partial = %zero) -> vector<16x8xf32> {
    %0 = tile.load %x[256 * row<16> + 32 * %k + column<32>] : !halves, vector<16x32xi16>
    %1 = tile.load %w[256 * column<8> + 32 * %k + row<32>] : !halves, vector<32x8xi16>
    %2 = tile.dot %0, %1, %partial as f16, f16 : vector<16x32xi16>, vector<32x8xi16> -> vector<16x8xf32>
    scf.yield %2 : vector<16x8xf32>
  }
  tile.store %sum, %y[8 * row<16> + column<8>] : memref<?xf32>, vector<16x8xf32>
  return
}

// A right side whose rows are contiguous is transposed as it is read.
// CHECK-LABEL: @transposing
// CHECK-COUNT-2: ldmatrix.sync.aligned.m8n8.x4.b16
// CHECK: ldmatrix.sync.aligned.m8n8.x4.trans.b16
func.func @transposing(%x: !halves, %w: !halves, %y: memref<?xf32>)
    attributes {tile.schedule = {threads = array<i64: 8, 4>}} {
  %zero = arith.constant dense<0.0> : vector<16x8xf32>
  %0 = tile.load %x[32 * row<16> + column<32>] : !halves, vector<16x32xi16>
  %1 = tile.load %w[8 * row<32> + column<8>] : !halves, vector<32x8xi16>
  %2 = tile.dot %0, %1, %zero as f16, f16 : vector<16x32xi16>, vector<32x8xi16> -> vector<16x8xf32>
  tile.store %2, %y[8 * row<16> + column<8>] : memref<?xf32>, vector<16x8xf32>
  return
}

// Five shuffles combine a wave, and one round through local memory the two waves.
// CHECK-LABEL: @reduction
// CHECK-COUNT-5: shfl.sync.bfly.i32
// CHECK-NOT: shfl
// CHECK-COUNT-2: tile.barrier
// CHECK-NOT: tile.barrier
func.func @reduction(%x: memref<?xf32>, %y: memref<?xf32>)
    attributes {tile.schedule = {threads = array<i64: 1, 64>}} {
  %0 = tile.load %x[column<64>] : memref<?xf32>, vector<1x64xf32>
  %1 = tile.reduce addf %0 axis 1 : vector<1x64xf32> -> vector<1x1xf32>
  tile.store %1, %y[0] : memref<?xf32>, vector<1x1xf32>
  return
}
