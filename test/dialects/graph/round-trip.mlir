// RUN: corbel-opt %s | corbel-opt | FileCheck %s

// CHECK-LABEL: @sources
func.func @sources() {
  // CHECK: graph.constant dense<[1, 0]> : tensor<2xi8> -> <[2], i1>
  %0 = graph.constant dense<[1, 0]> : tensor<2xi8> -> <[2], i1>
  // CHECK: graph.splat 5.000000e-01 : f32 -> <["batch size", past + seq], f32>
  %1 = graph.splat 0.5 : f32 -> <["batch size", seq + past], f32>
  // CHECK: graph.iota <past + i0> : <[seq], i64>
  %2 = graph.iota <i0 + past> : <[seq], i64>
  // CHECK: graph.require <-seq + 512> "too long"
  graph.require <512 - seq> "too long"
  return
}

// CHECK-LABEL: @functions_of_one_index
func.func @functions_of_one_index(%x: !graph.tensor<[n, 6], f32>, %ids: !graph.tensor<[3, 6], i64>) {
  // CHECK: graph.map lt %arg0, %arg0 : <[n, 6], f32> -> i1
  %0 = graph.map lt %x, %x : <[n, 6], f32> -> i1
  // CHECK: graph.map select %0, %arg0, %arg0 : <[n, 6], f32>
  %1 = graph.map select %0, %x, %x : <[n, 6], f32>
  // CHECK: graph.view %arg0[floordiv(i0, 6), mod(i0, 6)] : <[n, 6], f32> -> <[6 * n], f32>
  %2 = graph.view %x[floordiv(i0, 6), mod(i0, 6)] : <[n, 6], f32> -> <[6 * n], f32>
  // CHECK: graph.pad %arg0 low [0, 1] fill 0.000000e+00 : f32 : <[n, 6], f32> -> <[n, 8], f32>
  %3 = graph.pad %x low [0, 1] fill 0.0 : f32 : <[n, 6], f32> -> <[n, 8], f32>
  // CHECK: graph.concat %arg0, %3 axis 1
  %4 = graph.concat %x, %3 axis 1
      : !graph.tensor<[n, 6], f32>, !graph.tensor<[n, 8], f32> -> <[n, 14], f32>
  // CHECK: graph.gather %arg0[%arg1 : !graph.tensor<[3, 6], i64>] axes [0] rest [i1]
  %5 = graph.gather %x[%ids : !graph.tensor<[3, 6], i64>] axes [0] rest [i1]
      : <[n, 6], f32> -> <[3, 6], f32>
  // CHECK: graph.pack %arg0 : <[n, 6], f32>
  %6 = graph.pack %x : <[n, 6], f32>
  return
}

// CHECK-LABEL: @anchors
func.func @anchors(%x: !graph.tensor<[1, n, 4], f32>, %w: !graph.tensor<[4, 4], f32>,
                   %f: !graph.tensor<[3, 2, 6], f32>, %b: !graph.tensor<[1, n, n], f32>) {
  // CHECK: graph.reduce sum %arg0 axes [1] : <[1, n, 4], f32> -> <[1, 4], f32>
  %0 = graph.reduce sum %x axes [1] : <[1, n, 4], f32> -> <[1, 4], f32>
  // CHECK: graph.window max %arg0 sizes [1, 3, 1] strides [1, 1, 1] dilations [1, 1, 1] low [0, 1, 0]
  %1 = graph.window max %x sizes [1, 3, 1] strides [1, 1, 1] dilations [1, 1, 1] low [0, 1, 0]
      : <[1, n, 4], f32> -> <[1, n, 4], f32>
  // CHECK: graph.matmul %arg0, %arg1 : <[1, n, 4], f32>, <[4, 4], f32> -> <[1, n, 4], f32>
  %2 = graph.matmul %x, %w : <[1, n, 4], f32>, <[4, 4], f32> -> <[1, n, 4], f32>
  // CHECK: graph.conv %arg0, %arg2 strides [1] dilations [1] low [1] groups 2
  %3 = graph.conv %x, %f strides [1] dilations [1] low [1] groups 2
      : <[1, n, 4], f32>, <[3, 2, 6], f32> -> <[1, n, 6], f32>
  // CHECK: graph.softmax %arg0 axes [2]
  %4 = graph.softmax %x axes [2] : <[1, n, 4], f32>
  // CHECK: graph.normalize centered %arg0 axes [2] epsilon 1.000000e-05
  %5 = graph.normalize centered %x axes [2] epsilon 1.0e-5 : <[1, n, 4], f32>
  // CHECK: graph.attention %arg0, %arg0, %arg0 scale 5.000000e-01 bias(%arg3 : !graph.tensor<[1, n, n], f32>) zero_undefined
  %6 = graph.attention %x, %x, %x scale 0.5 bias(%b : !graph.tensor<[1, n, n], f32>) zero_undefined
      : <[1, n, 4], f32>, <[1, n, 4], f32>, <[1, n, 4], f32> -> <[1, n, 4], f32>
  return
}

// CHECK-LABEL: @sequential
func.func @sequential(%x: !graph.tensor<[n, 4], f32>, %table: !graph.tensor<[9, 4], f32>,
                      %ids: !graph.tensor<[n, 4], i64>, %keep: !graph.tensor<[n, 4], i1>) {
  // CHECK: graph.scan sum %arg0 axis 0 period 32 exclusive reverse : <[n, 4], f32>
  %0 = graph.scan sum %x axis 0 period 32 exclusive reverse : <[n, 4], f32>
  // CHECK: graph.scan sum %arg0 decay(%0 : !graph.tensor<[n, 4], f32>) axis 1
  %1 = graph.scan sum %x decay(%0 : !graph.tensor<[n, 4], f32>) axis 1 : <[n, 4], f32>
  // CHECK: graph.scatter %arg0 into %arg1[%arg2 : {{.*}}] axes [0] mask(%arg3 : {{.*}}) combine max unique rest [i1] : <[n, 4], f32> -> <[9, 4], f32>
  %2 = graph.scatter %x into %table[%ids : !graph.tensor<[n, 4], i64>] axes [0]
      mask(%keep : !graph.tensor<[n, 4], i1>) combine max unique rest [i1]
      : <[n, 4], f32> -> <[9, 4], f32>
  // CHECK: graph.scatter %arg0 into %arg1[] axes [] rest [2 * i0, i1]
  %3 = graph.scatter %x into %table[] axes [] rest [2 * i0, i1] : <[n, 4], f32> -> <[9, 4], f32>
  // CHECK: graph.least %arg2 : <[n, 4], i64> -> <[n, 2], i64>
  %4 = graph.least %ids : <[n, 4], i64> -> <[n, 2], i64>
  // CHECK: graph.sort %arg2 count <k> : <[n, 4], i64> -> <[n, 34], i64>
  %5 = graph.sort %ids count <k> : <[n, 4], i64> -> <[n, 34], i64>
  return
}

// CHECK-LABEL: @mixed_floats
// CHECK: graph.map add %arg0, %arg1 : <[4], f16>, f32 -> bf16
// CHECK: graph.map select %{{.*}}, %arg1, %arg0 : <[4], f32>, f16{{$}}
// CHECK: graph.reduce sum %arg0 axes [0] : <[4], f16> -> <[], f32>
func.func @mixed_floats(%x: !graph.tensor<[4], f16>, %y: !graph.tensor<[4], f32>) {
  %0 = graph.map add %x, %y : <[4], f16>, f32 -> bf16
  %1 = graph.map lt %x, %y : <[4], f16>, f32 -> i1
  %2 = graph.map select %1, %y, %x : <[4], f32>, f16
  %3 = graph.reduce sum %x axes [0] : <[4], f16> -> <[], f32>
  return
}
