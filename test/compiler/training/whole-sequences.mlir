// RUN: sed 's/@T/tokens<1, 1099511627776>/g' %s | corbel-opt --whole-sequences | FileCheck %s

// CHECK: @main(%arg0: !graph.tensor<[batch, seq], i64> {graph.name = "input_ids"})
// CHECK-SAME: -> (!graph.tensor<[batch, seq, 1, 2, 8], f32>
// CHECK: graph.require <-seq + 64>
// CHECK: graph.iota <i0 - i1> : <[seq, seq], i64>
// CHECK: graph.attention {{.*}} bias{{.*}} -> <[batch, 1, 2, seq, 8], f32>
module attributes {graph.max_length = 64} {
  func.func @generate(%tokens: !graph.tensor<[@T], i32>, %positions: !graph.tensor<[@T], i32>)
      -> !graph.tensor<[@T, 1, 2, 8], f32> {
    %x = graph.map cast %tokens : <[@T], i32> -> f32
    %q = graph.view %x[i0] : <[@T], f32> -> <[@T, 1, 2, 8], f32>
    %k = graph.view %x[i0] : <[@T], f32> -> <[@T, 1, 8], f32>
    %y = graph.cached_attention %q, %k, %k scale 1.0
        : !graph.tensor<[@T, 1, 2, 8], f32>, !graph.tensor<[@T, 1, 8], f32>, !graph.tensor<[@T, 1, 8], f32>
        -> <[@T, 1, 2, 8], f32>
    return %y : !graph.tensor<[@T, 1, 2, 8], f32>
  }
}
