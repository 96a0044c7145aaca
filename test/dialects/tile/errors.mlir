// RUN: corbel-opt %s --split-input-file --verify-diagnostics

func.func @grid_without_all_its_coordinates() {
  // expected-error @+1 {{needs a result for each extent}}
  %0 = tile.grid [4, n] : index
  return
}

// -----

func.func @index_with_a_lane_of_another_size() {
  // expected-error @+1 {{uses a position that 'vector<1x4xindex>' does not have}}
  %0 = tile.index [column<8>] : vector<1x4xindex>
  return
}

// -----

func.func @scalar_mask_with_a_lane() {
  // expected-error @+1 {{uses a position that 'i1' does not have}}
  %0 = tile.mask [n - row<2>] : i1
  return
}

// -----

func.func @load_of_three_dimensions(%x: memref<?xf32>) {
  // expected-error @+1 {{needs a scalar, a vector or a 2-D tile}}
  %0 = tile.load %x[0] : memref<?xf32>, vector<2x2x2xf32>
  return
}

// -----

func.func @load_of_another_type(%x: memref<?xf32>) {
  // expected-error @+1 {{needs the buffer's element type}}
  %0 = tile.load %x[0] : memref<?xf32>, f64
  return
}

// -----

func.func @store_guarded_by_a_missing_lane(%x: memref<?xf32>, %v: vector<8xf32>) {
  // expected-error @+1 {{uses a position that 'vector<8xf32>' does not have}}
  tile.store %v, %x[column<8>] if [n - row<2>] : memref<?xf32>, vector<8xf32>
  return
}

// -----

func.func @dot_of_two_depths(%a: vector<2x4xf32>, %b: vector<3x8xf32>, %c: vector<2x8xf32>) {
  // expected-error @+1 {{needs tiles of R×D, D×C and R×C}}
  %0 = tile.dot %a, %b, %c : vector<2x4xf32>, vector<3x8xf32> -> vector<2x8xf32>
  return
}

// -----

func.func @reduce_along_no_axis(%a: vector<2x4xf32>) {
  // expected-error @+1 {{needs axis 0 or 1}}
  %0 = tile.reduce addf %a axis 2 : vector<2x4xf32> -> vector<2x1xf32>
  return
}

// -----

func.func @reduce_that_keeps_its_axis(%a: vector<2x4xf32>) {
  // expected-error @+1 {{needs a result of size 1 along its axis}}
  %0 = tile.reduce addf %a axis 0 : vector<2x4xf32> -> vector<2x1xf32>
  return
}
