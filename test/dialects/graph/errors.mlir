// RUN: corbel-opt %s --split-input-file --verify-diagnostics

func.func @constant_of_another_shape() {
  // expected-error @+1 {{cannot hold}}
  %0 = graph.constant dense<1.0> : tensor<2xf32> -> <[3], f32>
  return
}

// -----

func.func @booleans_not_in_bytes() {
  // expected-error @+1 {{cannot hold}}
  %0 = graph.constant dense<true> : tensor<2xi1> -> <[2], i1>
  return
}

// -----

func.func @splat_of_another_type() {
  // expected-error @+1 {{needs a result of type}}
  %0 = graph.splat 1 : i32 -> <[2], f32>
  return
}

// -----

func.func @narrow_iota() {
  // expected-error @+1 {{needs a result of i64}}
  %0 = graph.iota <i0> : <[2], i32>
  return
}

// -----

func.func @iota_with_a_foreign_index() {
  // expected-error @+1 {{uses an index that its result does not have}}
  %0 = graph.iota <i1> : <[2], i64>
  return
}

// -----

func.func @unknown_function(%x: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{has no function named gamma}}
  %0 = graph.map gamma %x : <[2, 3], f32>
  return
}

// -----

func.func @missing_operand(%x: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{add takes 2 operands}}
  %0 = graph.map add %x : <[2, 3], f32>
  return
}

// -----

func.func @exp_of_integers(%x: !graph.tensor<[2, 3], i32>) {
  // expected-error @+1 {{exp needs floats}}
  %0 = graph.map exp %x : <[2, 3], i32>
  return
}

// -----

func.func @shift_of_floats(%x: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{shl needs integers}}
  %0 = graph.map shl %x, %x : <[2, 3], f32>
  return
}

// -----

func.func @comparison_without_a_boolean(%x: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{needs a result of type}}
  %0 = graph.map lt %x, %x : <[2, 3], f32>
  return
}

// -----

func.func @short_view_map(%x: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{needs 2 entries}}
  %0 = graph.view %x[i0] : <[2, 3], f32> -> <[2], f32>
  return
}

// -----

func.func @view_that_casts(%x: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{needs a result of type}}
  %0 = graph.view %x[i0, i1] : <[2, 3], f32> -> <[2, 3], i32>
  return
}

// -----

func.func @fill_of_another_type(%x: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{needs a result of type}}
  %0 = graph.pad %x low [0, 1] fill 0 : i32 : <[2, 3], f32> -> <[2, 4], f32>
  return
}

// -----

func.func @concat_of_the_wrong_size(%x: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{needs a result of type}}
  %0 = graph.concat %x, %x axis 0
      : !graph.tensor<[2, 3], f32>, !graph.tensor<[2, 3], f32> -> <[5, 3], f32>
  return
}

// -----

func.func @concat_beyond_the_rank(%x: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{needs ascending axes below 2}}
  %0 = graph.concat %x axis 2
      : !graph.tensor<[2, 3], f32> -> <[2, 3], f32>
  return
}

// -----

func.func @gather_with_float_indices(%x: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{needs signed indices of shape [2, 3]}}
  %0 = graph.gather %x[%x : !graph.tensor<[2, 3], f32>] axes [0] rest [i1]
      : <[2, 3], f32> -> <[2, 3], f32>
  return
}

// -----

func.func @gather_that_misses_an_axis(%x: !graph.tensor<[2, 3], i32>) {
  // expected-error @+1 {{for each axis of its source}}
  %0 = graph.gather %x[%x : !graph.tensor<[2, 3], i32>] axes [0] rest []
      : <[2, 3], i32> -> <[2, 3], i32>
  return
}

// -----

func.func @descending_axes(%x: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{needs ascending axes below 2}}
  %0 = graph.reduce sum %x axes [1, 0] : <[2, 3], f32> -> <[], f32>
  return
}

// -----

func.func @reduce_that_keeps_its_axis(%x: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{needs a result of type}}
  %0 = graph.reduce sum %x axes [1] : <[2, 3], f32> -> <[2, 1], f32>
  return
}

// -----

func.func @window_that_stands_still(%x: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{needs positive sizes}}
  %0 = graph.window max %x sizes [1, 2] strides [1, 0] dilations [1, 1] low [0, 0]
      : <[2, 3], f32> -> <[2, 2], f32>
  return
}

// -----

func.func @inner_sizes_differ(%x: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{needs a right operand of type}}
  %0 = graph.matmul %x, %x : <[2, 3], f32>, <[2, 3], f32> -> <[2, 3], f32>
  return
}

// -----

func.func @channels_that_do_not_split(%x: !graph.tensor<[n, 8, 4], f32>, %w: !graph.tensor<[3, 2, 6], f32>) {
  // expected-error @+1 {{cannot split its channels into 3 groups}}
  %0 = graph.conv %x, %w strides [1] dilations [1] low [0] groups 3
      : <[n, 8, 4], f32>, <[3, 2, 6], f32> -> <[n, 6, 6], f32>
  return
}

// -----

func.func @another_batch(%x: !graph.tensor<[n, 8, 4], f32>, %w: !graph.tensor<[3, 2, 6], f32>) {
  // expected-error @+1 {{must keep the batch}}
  %0 = graph.conv %x, %w strides [1] dilations [1] low [0] groups 2
      : <[n, 8, 4], f32>, <[3, 2, 6], f32> -> <[1, 6, 6], f32>
  return
}

// -----

func.func @softmax_of_integers(%x: !graph.tensor<[2, 3], i32>) {
  // expected-error @+1 {{needs floats}}
  %0 = graph.softmax %x axes [1] : <[2, 3], i32>
  return
}

// -----

func.func @norm_beyond_the_rank(%x: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{needs ascending axes below 2}}
  %0 = graph.normalize %x axes [2] epsilon 0.0 : <[2, 3], f32>
  return
}

// -----

func.func @bias_of_another_shape(%x: !graph.tensor<[2, 3], f32>) {
  // expected-error @+1 {{needs a bias of type}}
  %0 = graph.attention %x, %x, %x scale 1.0 bias(%x : !graph.tensor<[2, 3], f32>)
      : <[2, 3], f32>, <[2, 3], f32>, <[2, 3], f32> -> <[2, 3], f32>
  return
}

// -----

func.func @scan_past_the_last_axis(%x: !graph.tensor<[2], f32>) {
  // expected-error @+1 {{needs ascending axes below 1}}
  %0 = graph.scan sum %x axis 1 : <[2], f32>
  return
}

// -----

func.func @scatter_with_indices_of_another_shape(%x: !graph.tensor<[2], f32>,
                                                 %ids: !graph.tensor<[3], i64>) {
  // expected-error @+1 {{needs signed indices of shape [2]}}
  %0 = graph.scatter %x into %x[%ids : !graph.tensor<[3], i64>] axes [0] rest []
      : <[2], f32> -> <[2], f32>
  return
}

// -----

func.func @least_floats(%x: !graph.tensor<[4], f32>) {
  // expected-error @+1 {{needs rows of i64}}
  %0 = graph.least %x : <[4], f32> -> <[2], f32>
  return
}

// -----

func.func @sort_without_room(%x: !graph.tensor<[4], i64>) {
  // expected-error @+1 {{needs result rows of 34}}
  %0 = graph.sort %x count <4> : <[4], i64> -> <[4], i64>
  return
}

// -----

func.func @doubles_do_not_mix(%x: !graph.tensor<[4], f64>, %y: !graph.tensor<[4], f32>) {
  // expected-error @+1 {{needs an operand of type}}
  %0 = graph.map add %x, %y : <[4], f64>, f32
  return
}

// -----

func.func @sum_narrower_than_its_terms(%x: !graph.tensor<[4, 4], f32>) {
  // expected-error @+1 {{needs a result of type}}
  %0 = graph.matmul %x, %x : <[4, 4], f32>, <[4, 4], f32> -> <[4, 4], f16>
  return
}
