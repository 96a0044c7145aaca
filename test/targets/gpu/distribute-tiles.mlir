// RUN: corbel-opt %s --gpu-distribute-tiles \
// RUN:   | FileCheck %s --implicit-check-not=tile.barrier

!buffer = memref<?xf32>

// Both operands are staged with wide accesses. The second barrier keeps later stores from
// overtaking these loads.
// CHECK-LABEL: @staged_dot
// CHECK-DAG: %[[LEFT:.*]] = tile.scratch : memref<32xf32>
// CHECK-DAG: %[[RIGHT:.*]] = tile.scratch : memref<64xf32>
// CHECK: %[[ID:.*]] = gpu.thread_id x
// CHECK: tile.store {{.*}}, %[[LEFT]][column<4> + 8 * floordiv(%[[ID]], 2) + 4 * mod(%[[ID]], 2)]
// CHECK-COUNT-2: tile.store {{.*}}, %[[RIGHT]][column<4> + 8 * floordiv(%[[ID]], 2) +
// CHECK-NEXT: tile.barrier
// CHECK: tile.load %[[LEFT]][column<4> + 8 * floordiv(%[[ID]], 2)]
// CHECK: tile.load %[[RIGHT]][column<4> + 4 * mod(%[[ID]], 2)]
// CHECK-COUNT-8: math.fma {{.*}} : vector<4xf32>
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: tile.store {{.*}}, %arg2[
func.func @staged_dot(%x: !buffer, %w: !buffer, %y: !buffer)
    attributes {tile.schedule = {threads = array<i64: 4, 2>}} {
  %0 = tile.load %x[100 * row<4> + column<8>] : !buffer, vector<4x8xf32>
  %1 = tile.load %w[100 * row<8> + column<8>] : !buffer, vector<8x8xf32>
  %zero = arith.constant dense<0.0> : vector<4x8xf32>
  %2 = tile.dot %0, %1, %zero : vector<4x8xf32>, vector<8x8xf32> -> vector<4x8xf32>
  tile.store %2, %y[100 * row<4> + column<8>] : !buffer, vector<4x8xf32>
  return
}

// A single row is not staged. The rows of threads take turns along the depth, and then add up.
// CHECK-LABEL: @row_dot
// CHECK: %[[ID:.*]] = gpu.thread_id x
// CHECK: tile.load %arg0[floordiv(%[[ID]], 2)]
// CHECK: math.fma
// CHECK: tile.load %arg0[floordiv(%[[ID]], 2) + 2]
// CHECK: %[[PART:.*]] = math.fma
// CHECK-NEXT: tile.store %[[PART]], %[[SLOTS:[0-9]+]][4 * %[[ID]] + column<4>]
// CHECK-NEXT: tile.barrier
// CHECK-COUNT-2: tile.load %[[SLOTS]]
// CHECK-NEXT: arith.addf
// CHECK-NEXT: tile.barrier
// CHECK: tile.store {{.*}}, %arg2[{{.*}}] if [-floordiv(%[[ID]], 2)]
func.func @row_dot(%x: !buffer, %w: !buffer, %y: !buffer)
    attributes {tile.schedule = {threads = array<i64: 2, 2>}} {
  %0 = tile.load %x[column<4>] : !buffer, vector<1x4xf32>
  %1 = tile.load %w[100 * row<4> + column<8>] : !buffer, vector<4x8xf32>
  %zero = arith.constant dense<0.0> : vector<1x8xf32>
  %2 = tile.dot %0, %1, %zero : vector<1x4xf32>, vector<4x8xf32> -> vector<1x8xf32>
  tile.store %2, %y[column<8>] : !buffer, vector<1x8xf32>
  return
}

// Each thread reduces its own vector. Sixteen threads then take two rounds, and one of them stores.
// CHECK-LABEL: @reduction
// CHECK: %[[SLOTS:.*]] = tile.scratch : memref<16xf32>
// CHECK: %[[ID:.*]] = gpu.thread_id x
// CHECK: %[[OWN:.*]] = arith.addf {{.*}} : f32
// CHECK-NEXT: tile.store %[[OWN]], %[[SLOTS]][%[[ID]]]
// CHECK-NEXT: tile.barrier
// CHECK-COUNT-8: tile.load %[[SLOTS]]
// CHECK-NEXT: %[[EIGHT:.*]] = arith.addf
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: tile.store %[[EIGHT]], %[[SLOTS]][%[[ID]]]
// CHECK-NEXT: tile.barrier
// CHECK-COUNT-2: tile.load %[[SLOTS]]
// CHECK-NEXT: %[[ALL:.*]] = arith.addf
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: tile.store %[[ALL]], %arg1[0] if [-%[[ID]]]
func.func @reduction(%x: !buffer, %y: !buffer)
    attributes {tile.schedule = {threads = array<i64: 1, 16>}} {
  %0 = tile.load %x[column<64>] : !buffer, vector<1x64xf32>
  %1 = tile.reduce addf %0 axis 1 : vector<1x64xf32> -> vector<1x1xf32>
  tile.store %1, %y[0] : !buffer, vector<1x1xf32>
  return
}

// Neighbouring threads touch neighbouring elements on both sides.
// CHECK-LABEL: @transpose
// CHECK: %[[TILE:.*]] = tile.scratch : memref<16xf32>
// CHECK: %[[ID:.*]] = gpu.thread_id x
// CHECK-NEXT: %[[IN:.*]] = tile.load %arg0[100 * floordiv(%[[ID]], 4) + mod(%[[ID]], 4)]
// CHECK-NEXT: tile.store %[[IN]], %[[TILE]][4 * floordiv(%[[ID]], 4) + mod(%[[ID]], 4)]
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: %[[OUT:.*]] = tile.load %[[TILE]][floordiv(%[[ID]], 4) + 4 * mod(%[[ID]], 4)]
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: tile.store %[[OUT]], %arg1[100 * floordiv(%[[ID]], 4) + mod(%[[ID]], 4)]
func.func @transpose(%x: !buffer, %y: !buffer)
    attributes {tile.schedule = {threads = array<i64: 4, 4>}} {
  %0 = tile.load %x[row<4> + 100 * column<4>] : !buffer, vector<4x4xf32>
  tile.store %0, %y[100 * row<4> + column<4>] : !buffer, vector<4x4xf32>
  return
}

// Every row of threads holds a tile of one row, and only the first stores it.
// CHECK-LABEL: @replicated
// CHECK-NEXT: %[[ID:.*]] = gpu.thread_id x
// CHECK-NEXT: tile.load %arg0[column<4> + 4 * mod(%[[ID]], 2)] :
// CHECK-NEXT: tile.store {{.*}}, %arg1[column<4> + 4 * mod(%[[ID]], 2)] if [-floordiv(%[[ID]], 2)]
func.func @replicated(%x: !buffer, %y: !buffer)
    attributes {tile.schedule = {threads = array<i64: 4, 2>}} {
  %0 = tile.load %x[column<8>] : !buffer, vector<1x8xf32>
  tile.store %0, %y[column<8>] : !buffer, vector<1x8xf32>
  return
}
