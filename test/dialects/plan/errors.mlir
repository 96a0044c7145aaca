// RUN: corbel-opt %s --split-input-file --verify-diagnostics

plan.entry @input_whose_size_is_a_formula {
  // expected-error @+1 {{cannot bind a symbol from 2 * n}}
  %0 = plan.input "x" : <[2 * n], f32>
}

// -----

func.func @output_outside_an_entry() {
  // expected-error @+1 {{expects parent op 'plan.entry'}}
  %0 = plan.output "y" : <[4], f32>
  return
}

// -----

plan.entry @launch_of_nothing {
  %0 = plan.temporary : <[4], f32>
  // expected-error @+1 {{names no kernel: @missing}}
  plan.launch @missing(%0) : !plan.buffer<[4], f32>
}

// -----

func.func private @kernel(!graph.tensor<[4], f32>) -> !graph.tensor<[4], f32>

plan.entry @launch_without_a_buffer_for_the_result {
  %0 = plan.temporary : <[4], f32>
  // expected-error @+1 {{needs 2 buffers}}
  plan.launch @kernel(%0) : !plan.buffer<[4], f32>
}

// -----

plan.entry @copy_between_sizes {
  %0 = plan.temporary : <[4], f32>
  %1 = plan.temporary : <[5], f32>
  // expected-error @+1 {{requires all operands to have the same type}}
  "plan.copy"(%0, %1) : (!plan.buffer<[4], f32>, !plan.buffer<[5], f32>) -> ()
}
