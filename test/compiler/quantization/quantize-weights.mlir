// RUN: corbel-opt %s --quantize-weights=format=int4 | FileCheck %s
// RUN: corbel-opt %s --quantize-weights=format=int4 --pack-operands=target=x86-64-v3 --cse --fuse \
// RUN:   --build-plan --tile-kernels=target=x86-64-v3 | FileCheck %s --check-prefix=TILED

// The head has 8 bits, and shares them with the embedding. A depth of 48 is padded.
// CHECK: graph.block_codes {{.*}} -> <[100, 64], ui8>
// CHECK-NOT: graph.block_codes
// CHECK: graph.gather
// CHECK: graph.block_codes {{.*}} -> <[48, 64], ui4>
// CHECK: graph.matmul {{.*}} {graph.blockwise}
// CHECK-NOT: graph.block_codes
// CHECK: graph.pad {{.*}} -> <[n, 64], f32>
// CHECK: graph.matmul {{.*}} {graph.blockwise} : <[n, 64], f32>, <[64, 100], f32>
// CHECK-NOT: graph.block_codes

// Eight steps of the depth share four bytes of each column.
// TILED: plan.weight {{.*}}[1, 3, 8, 16, 4, 2], ui4>
// TILED-DAG: tile.dot {{.*}} as i8, ui4 : vector<4x32xi8>, vector<32x16xi8>
// TILED-DAG: tile.dot {{.*}} as i16, i16 : vector<1x32xi16>, vector<32x16xi16>
func.func @generate(%ids: !graph.tensor<[n], i32>) -> !graph.tensor<[n, 100], f32> {
  %table = graph.constant dense<1.0> : tensor<100x48xf32> -> <[100, 48], f32>
  %w = graph.constant dense<2.0> : tensor<48x48xf32> -> <[48, 48], f32>
  %spread = graph.view %ids[i0] : <[n], i32> -> <[n, 48], i32>
  %x = graph.gather %table[%spread : !graph.tensor<[n, 48], i32>] axes [0] rest [i1]
      : <[100, 48], f32> -> <[n, 48], f32>
  %y = graph.matmul %x, %w : <[n, 48], f32>, <[48, 48], f32> -> <[n, 48], f32>
  %head = graph.view %table[i1, i0] : <[100, 48], f32> -> <[48, 100], f32>
  %logits = graph.matmul %y, %head : <[n, 48], f32>, <[48, 100], f32> -> <[n, 100], f32>
  return %logits : !graph.tensor<[n, 100], f32>
}
