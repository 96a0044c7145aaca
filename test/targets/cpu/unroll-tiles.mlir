// RUN: corbel-opt %s --cpu-unroll-tiles=lanes=4 | FileCheck %s

!buffer = memref<?xf32>

// A chain is emitted one vector at a time, and each keeps only the conditions that it needs.
// CHECK-LABEL: @chain
// CHECK-NEXT: tile.load %arg0[column<4>] : memref<?xf32>, vector<4xf32>
// CHECK-NEXT: math.exp
// CHECK-NEXT: tile.load %arg0[column<4> + 4] if [-column<4> + 1]
// CHECK-NEXT: math.exp
func.func @chain(%x: !buffer, %y: !buffer) {
  %0 = tile.load %x[column<8>] if [5 - column<8>] : !buffer, vector<1x8xf32>
  %1 = math.exp %0 : vector<1x8xf32>
  tile.store %1, %y[column<8>] : !buffer, vector<1x8xf32>
  return
}

// A long one goes an operation at a time, so that its vectors hide each other's latency.
// CHECK-LABEL: @long_chain
// CHECK: %[[A:.*]] = math.exp
// CHECK: %[[B:.*]] = math.exp
// CHECK-NEXT: math.exp %[[A]]
// CHECK-NEXT: math.exp %[[B]]
func.func @long_chain(%x: !buffer, %y: !buffer) {
  %0 = tile.load %x[column<8>] : !buffer, vector<1x8xf32>
  %1 = math.exp %0 : vector<1x8xf32>
  %2 = math.exp %1 : vector<1x8xf32>
  %3 = math.exp %2 : vector<1x8xf32>
  %4 = math.exp %3 : vector<1x8xf32>
  %5 = math.exp %4 : vector<1x8xf32>
  %6 = math.exp %5 : vector<1x8xf32>
  %7 = math.exp %6 : vector<1x8xf32>
  %8 = math.exp %7 : vector<1x8xf32>
  %9 = math.exp %8 : vector<1x8xf32>
  %10 = math.exp %9 : vector<1x8xf32>
  %11 = math.exp %10 : vector<1x8xf32>
  %12 = math.exp %11 : vector<1x8xf32>
  tile.store %12, %y[column<8>] : !buffer, vector<1x8xf32>
  return
}

// What is the same in every lane is computed as a scalar.
// CHECK-LABEL: @uniform
// CHECK: math.exp %{{.*}} : f32
// CHECK-NEXT: vector.broadcast
func.func @uniform(%x: !buffer, %y: !buffer) {
  %0 = tile.load %x[0] : !buffer, vector<1x4xf32>
  %1 = math.exp %0 : vector<1x4xf32>
  tile.store %1, %y[column<4>] : !buffer, vector<1x4xf32>
  return
}

// A load is not put off past a store, which may overwrite it.
// CHECK-LABEL: @order
// CHECK-NEXT: %[[OLD:.*]] = tile.load %arg0
// CHECK: tile.store %{{.*}}, %arg0
// CHECK-NEXT: tile.store %[[OLD]], %arg1
func.func @order(%x: !buffer, %y: !buffer) {
  %0 = tile.load %x[column<4>] : !buffer, vector<1x4xf32>
  %zero = arith.constant dense<0.0> : vector<1x4xf32>
  tile.store %zero, %x[column<4>] : !buffer, vector<1x4xf32>
  tile.store %0, %y[column<4>] : !buffer, vector<1x4xf32>
  return
}

// A dot multiplies a vector of the right side by a scalar of each row.
// CHECK-LABEL: @dot
// CHECK: %[[RIGHT:.*]] = tile.load %arg1[column<4>]
// CHECK-NEXT: tile.load %arg0[0] : memref<?xf32>, f32
// CHECK: math.fma %{{.*}}, %[[RIGHT]], %{{.*}} : vector<4xf32>
// CHECK-NEXT: tile.load %arg0[9] : memref<?xf32>, f32
// CHECK: math.fma %{{.*}}, %[[RIGHT]], %{{.*}} : vector<4xf32>
func.func @dot(%x: !buffer, %w: !buffer, %y: !buffer) {
  %0 = tile.load %x[9 * row<2>] : !buffer, vector<2x1xf32>
  %1 = tile.load %w[column<4>] : !buffer, vector<1x4xf32>
  %zero = arith.constant dense<0.0> : vector<2x4xf32>
  %2 = tile.dot %0, %1, %zero : vector<2x1xf32>, vector<1x4xf32> -> vector<2x4xf32>
  tile.store %2, %y[4 * row<2> + column<4>] : !buffer, vector<2x4xf32>
  return
}

// A tile that is contiguous down its rows is loaded that way, and turned with shuffles.
// CHECK-LABEL: @transpose
// CHECK-COUNT-4: tile.load %arg0[column<4>{{( \+ [0-9]+)?}}]
// CHECK-COUNT-8: vector.shuffle
// CHECK-COUNT-4: tile.store
func.func @transpose(%x: !buffer, %y: !buffer) {
  %0 = tile.load %x[row<4> + 9 * column<4>] : !buffer, vector<4x4xf32>
  tile.store %0, %y[4 * row<4> + column<4>] : !buffer, vector<4x4xf32>
  return
}

// A loop carries each vector. A reduction combines the vectors, and then halves of them.
// CHECK-LABEL: @sum
// CHECK: scf.for {{.*}} -> (vector<4xf32>, vector<4xf32>)
// CHECK: scf.yield
// CHECK: arith.addf {{.*}} : vector<4xf32>
// CHECK: arith.addf {{.*}} : vector<2xf32>
// CHECK: arith.addf {{.*}} : f32
func.func @sum(%x: !buffer, %y: !buffer) {
  %first = arith.constant 0 : index
  %step = arith.constant 1 : index
  %last = tile.index [n] : index
  %zero = arith.constant dense<0.0> : vector<1x8xf32>
  %0 = scf.for %i = %first to %last step %step iter_args(%sum = %zero) -> vector<1x8xf32> {
    %term = tile.load %x[8 * %i + column<8>] : !buffer, vector<1x8xf32>
    %next = arith.addf %sum, %term : vector<1x8xf32>
    scf.yield %next : vector<1x8xf32>
  }
  %1 = tile.reduce addf %0 axis 1 : vector<1x8xf32> -> vector<1x1xf32>
  tile.store %1, %y[0] : !buffer, vector<1x1xf32>
  return
}
