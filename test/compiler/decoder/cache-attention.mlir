// RUN: sed 's/@T/tokens<1, 1099511627776>/g' %s | corbel-opt --cache-attention=may-shorten --split-input-file --verify-diagnostics | FileCheck %s

!rows = !graph.tensor<[@T], i32>
!old = !graph.tensor<[1, past, 8], f32>
!new = !graph.tensor<[1, @T, 8], f32>

// Two heads share their keys and see three tokens, and the table has 20 positions.
// CHECK: graph.max_length = 20
// CHECK: @generate(%{{[^,]*}}: {{.*}}i32>, %[[POSITIONS:.*]]: {{.*}}i32>) ->
// CHECK-NOT: past
// CHECK: %[[SPREAD:.*]] = graph.view %[[POSITIONS]]
// CHECK-NEXT: graph.gather %{{.*}}[%[[SPREAD]]
// CHECK: graph.cached_attention {{.*}} window 3 : !graph.tensor<[tokens{{.*}}>, 1, 2, 8], f32>
// CHECK-NOT: past
module attributes {graph.max_length = 64} {
  func.func @generate(%ids: !rows, %positions: !rows, %cache: !old) -> !graph.tensor<[2, @T, 8], f32> {
    graph.require <20 - past - @T> "too long"
    %table = graph.constant dense<1.0> : tensor<20x8xf32> -> <[20, 8], f32>
    %x = graph.view %table[past + i1, i2] : <[20, 8], f32> -> <[1, @T, 8], f32>
    %all = graph.concat %cache, %x axis 1 : !old, !new -> <[1, past + @T, 8], f32>
    %q = graph.view %x[0, i1, i2] : <[1, @T, 8], f32> -> <[2, @T, 8], f32>
    %k = graph.view %all[0, i1, i2] : <[1, past + @T, 8], f32> -> <[2, past + @T, 8], f32>
    %hidden = graph.iota <-1000000 * max(max(i2 - past - i1, past + i1 - i2 - 2), 0)> : <[2, @T, past + @T], i64>
    %bias = graph.map cast %hidden : <[2, @T, past + @T], i64> -> f32
    %y = graph.attention %q, %k, %k scale 1.0 bias(%bias : !graph.tensor<[2, @T, past + @T], f32>)
        : <[2, @T, 8], f32>, <[2, past + @T, 8], f32>, <[2, past + @T, 8], f32> -> <[2, @T, 8], f32>
    return %y : !graph.tensor<[2, @T, 8], f32>
  }
}

// -----

!rows = !graph.tensor<[@T], i32>

module attributes {graph.max_length = 64} {
  func.func @generate(%ids: !rows, %positions: !rows) -> !rows {
    // expected-error @+1 {{it may pass values from one token to another}}
    %sums = graph.scan sum %ids axis 0 : <[@T], i32>
    return %sums : !rows
  }
}

// -----

!rows = !graph.tensor<[@T], i32>

module attributes {graph.max_length = 64} {
  func.func @generate(%ids: !rows, %positions: !rows) -> !rows {
    // expected-error @+1 {{it may pass values from one token to another}}
    %previous = graph.pad %ids low [1] fill 0 : i32 : <[@T], i32> -> <[@T], i32>
    return %previous : !rows
  }
}
