// RUN: %python -c "print('!t = !graph.tensor<[n], f32>', 'func.func @main(%%v0: !t) -> !t {', \
// RUN:     *(f'%%v{i + 1} = graph.map exp %%v{i} : <[n], f32>' for i in range(100)), \
// RUN:     'return %%v100 : !t }')" \
// RUN:   | corbel-opt --fuse | FileCheck %s

// A long chain is cut, which bounds the time that one kernel takes to compile.
// CHECK-LABEL: @main
// CHECK-NEXT: %[[FIRST:.*]] = call @elementwise_0(%arg0)
// CHECK-NEXT: call @elementwise_1(%[[FIRST]])
// CHECK-NEXT: return
