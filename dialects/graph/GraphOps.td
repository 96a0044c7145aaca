// The operations of the graph dialect.

include "dialects/graph/GraphBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Graph_Op<string mnemonic, list<Trait> traits = []> : Op<Graph_Dialect, mnemonic, traits>;

class Graph_TensorOp<string mnemonic, list<Trait> traits = []>
    : Graph_Op<mnemonic, !listconcat([Pure], traits)> {
  let results = (outs Graph_Tensor:$result);
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Sources
//===----------------------------------------------------------------------===//

def Graph_ConstantOp : Graph_TensorOp<"constant"> {
  let summary = "Stored elements";
  let description = [{
    Large constants are `dense_resource` blobs that point into the mapped model file, at any
    alignment, and are not read until they are packaged. Booleans are stored as `i8`, and packed
    types as a vector of their bytes.

        %0 = graph.constant dense<[1.0, 2.0]> : tensor<2xf32> -> <[2], f32>
  }];
  let arguments = (ins ElementsAttr:$value);
  let assemblyFormat = "$value attr-dict `->` type($result)";
}

def Graph_SplatOp : Graph_TensorOp<"splat"> {
  let summary = "One number in every position";
  let description = [{
        %0 = graph.splat 0.5 : f32 -> <[batch, 768], f32>
  }];
  let arguments = (ins TypedAttrInterface:$value);
  let assemblyFormat = "$value attr-dict `->` type($result)";
}

def Graph_IotaOp : Graph_TensorOp<"iota"> {
  let summary = "An integer function of the index and the symbols";
  let description = [{
    Ranges, sizes that are used as data, and triangular masks are all made from this.

        %positions = graph.iota <past + i0> : <[seq], i64>
  }];
  let arguments = (ins Graph_ExprAttr:$value);
  let assemblyFormat = "custom<Shaped>($value, type($result)) attr-dict";
}

//===----------------------------------------------------------------------===//
// Functions of one index
//===----------------------------------------------------------------------===//

def Graph_MapOp : Graph_TensorOp<"map"> {
  let summary = "An elementwise function of tensors of one shape";
  let description = [{
    - `min` and `max` give NaN if either operand is NaN. Of comparisons with NaN only `ne` holds.
    - `round` takes halves to the even neighbour. `rem` has the sign of the dividend.
    - Integer `div` truncates; dividing by zero gives 0, as does the remainder. Integers wrap.
    - A shift by the width or more shifts everything out. `shr` keeps a signed operand's sign.
    - `cast` to a boolean tests for non-zero; from a float to an integer it truncates, and the
      result is unspecified out of range. Too large a value becomes infinity, or NaN in a float that
      has none, or the largest in one that has neither. A cast to E8M0 keeps the exponent.
    - `bitcast` reads the same bits as another type of their size.
    - `pow`, like `sqrt` and the functions after it, takes floats.

        %2 = graph.map add %0, %1 : <[batch, 768], f32>
        %3 = graph.map lt %0, %1 : <[batch, 768], f32> -> i1
  }];
  let arguments = (ins Graph_MapKind:$kind, Variadic<Graph_Tensor>:$inputs);
  let builders = [
    // For every kind but the casts, whose result type cannot be inferred.
    OpBuilder<(ins "MapKind":$kind, "::mlir::ValueRange":$inputs)>
  ];
  let hasCustomAssemblyFormat = 1;
  let hasFolder = 1;
}

def Graph_ViewOp : Graph_TensorOp<"view"> {
  let summary = "The source read through an index map";
  let description = [{
    Reshaping, transposing, broadcasting and slicing are all this. The map stays within the source.

        %t = graph.view %x[i1, i0] : <[3, n], f32> -> <[n, 3], f32>
  }];
  let arguments = (ins Graph_Tensor:$source, Graph_ExprListAttr:$map);
  let assemblyFormat = [{
    $source `` custom<Mapped>($map, type($source), type($result)) attr-dict
  }];
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

def Graph_PadOp : Graph_TensorOp<"pad"> {
  let summary = "The source placed at an offset in a tensor of one number";
  let description = [{
    Element `i` is the source's `i - low` where that exists, else `fill`. A negative `low` crops.

        %1 = graph.pad %0 low [0, 1] fill 0.0 : f32 : <[n, 5], f32> -> <[n, 8], f32>
  }];
  let arguments = (ins Graph_Tensor:$source, Graph_ExprListAttr:$low, TypedAttrInterface:$fill);
  let assemblyFormat = [{
    $source `low` ` ` `` $low `fill` $fill attr-dict `:` type($source) `->` type($result)
  }];
  let hasFolder = 1;
}

def Graph_ConcatOp : Graph_TensorOp<"concat"> {
  let summary = "Tensors joined along an axis";
  let arguments = (ins Variadic<Graph_Tensor>:$inputs, I64Attr:$axis);
  let builders = [OpBuilder<(ins "::mlir::ValueRange":$inputs, "int64_t":$axis)>];
  let assemblyFormat = "$inputs `axis` $axis attr-dict `:` type($inputs) `->` type($result)";
  let hasFolder = 1;
}

def Graph_PlaceOp : Graph_TensorOp<"place"> {
  let summary = "The target, with the source written over it at an offset";
  let description = [{
    The source lies wholly within the result. Without a target, the other elements are unspecified.
    Like a scatter, it works in its target's memory where nothing else needs that.

        %1 = graph.place %part into(%0 : !graph.tensor<[n, 8], f32>) low [0, 5]
            : <[n, 3], f32> -> <[n, 8], f32>
  }];
  let arguments = (ins Optional<Graph_Tensor>:$target, Graph_Tensor:$source, Graph_ExprListAttr:$low);
  let assemblyFormat = [{
    $source (`into` `(` $target^ `:` type($target) `)`)? `low` ` ` `` $low attr-dict
    `:` type($source) `->` type($result)
  }];
}

def Graph_GatherOp : Graph_TensorOp<"gather"> {
  let summary = "A view in which some coordinates come from data";
  let description = [{
    Each of `indices` has the result's shape and gives the coordinate on its entry of `axes`, which
    ascend. `map` gives the coordinates on the source's other axes. A negative index counts from the
    end, and one that is out of range fails the run.

        %rows = graph.gather %table[%ids : !graph.tensor<[seq, 64], i64>] axes [0] rest [i1]
            : <[1000, 64], f32> -> <[seq, 64], f32>
  }];
  let arguments = (ins Graph_Tensor:$source, Variadic<Graph_Tensor>:$indices,
                       DenseI64ArrayAttr:$axes, Graph_ExprListAttr:$map);
  let assemblyFormat = [{
    $source `[` $indices `:` type($indices) `]` `axes` $axes
    `rest` custom<Mapped>($map, type($source), type($result)) attr-dict
  }];
}

def Graph_PackOp : Graph_TensorOp<"pack", [AllTypesMatch<["source", "result"]>]> {
  let summary = "A point at which the source is stored, in row-major order";
  let description = [{
    Nothing is fused or folded across this. Between a view and its inverse it sets a tensor's layout
    in memory, which is how weights are packed.
  }];
  let arguments = (ins Graph_Tensor:$source);
  let assemblyFormat = "$source attr-dict `:` type($result)";
  let hasVerifier = 0;
}

//===----------------------------------------------------------------------===//
// Anchors: operations with loops of their own
//===----------------------------------------------------------------------===//

def Graph_ReduceOp : Graph_TensorOp<"reduce"> {
  let summary = "Combines along the ascending `axes`, which the result lacks";
  let arguments = (ins Graph_Combiner:$combiner, Graph_Tensor:$source, DenseI64ArrayAttr:$axes);
  let builders = [
    OpBuilder<(ins "Combiner":$combiner, "::mlir::Value":$source,
                   "::llvm::ArrayRef<int64_t>":$axes)>
  ];
  let assemblyFormat = [{
    $combiner $source `axes` $axes attr-dict `:` type($source) `->` type($result)
  }];
  let hasFolder = 1;
}

def Graph_ScanOp : Graph_TensorOp<"scan", [AllTypesMatch<["source", "result"]>]> {
  let summary = "Running totals along an axis";
  let description = [{
    Element `i` combines the source's elements up to `i`, or from the last down to `i` if `reverse`,
    and without `i` itself if `exclusive`. With a `period`, each run of that many elements has totals
    of its own. With a `decay`, the total is multiplied by its element `i` before it meets the
    source's, which makes a sum a linear recurrence.

        %1 = graph.scan sum %0 axis 1 exclusive : <[batch, seq], i64>
  }];
  let arguments = (ins Graph_Combiner:$combiner, Graph_Tensor:$source, Optional<Graph_Tensor>:$decay,
                       I64Attr:$axis, UnitAttr:$exclusive, UnitAttr:$reverse,
                       OptionalAttr<I64Attr>:$period);
  let assemblyFormat = [{
    $combiner $source (`decay` `(` $decay^ `:` type($decay) `)`)? `axis` $axis (`period` $period^)?
    (`exclusive` $exclusive^)? (`reverse` $reverse^)? attr-dict `:` type($result)
  }];
}

def Graph_ScatterOp : Graph_TensorOp<"scatter", [
    AttrSizedOperandSegments, AllTypesMatch<["target", "result"]>]> {
  let summary = "The target with some elements replaced, or combined with updates";
  let description = [{
    Each update goes to where a `graph.gather` with these `indices`, `axes` and `map` would have read
    it, and a bad index fails the run likewise. There may be no indices. An update is skipped, its
    index unchecked, where the boolean `mask` is false.

    Updates that meet are applied in row-major order, so without a `combiner` the last one wins.
    `unique` promises that none meet.

        %1 = graph.scatter %rows into %0[%ids : !graph.tensor<[n, 64], i64>] axes [0] combine sum
            rest [i1] : <[n, 64], f32> -> <[1000, 64], f32>
  }];
  let arguments = (ins Graph_Tensor:$target, Graph_Tensor:$updates, Variadic<Graph_Tensor>:$indices,
                       Optional<Graph_Tensor>:$mask, DenseI64ArrayAttr:$axes,
                       Graph_ExprListAttr:$map, OptionalAttr<Graph_Combiner>:$combiner,
                       UnitAttr:$unique);
  let assemblyFormat = [{
    $updates `into` $target `[` ($indices^ `:` type($indices))? `]` `axes` $axes
    (`mask` `(` $mask^ `:` type($mask) `)`)? (`combine` $combiner^)? (`unique` $unique^)?
    `rest` custom<Scattered>($map, type($updates), type($result)) attr-dict
  }];
}

def Graph_LeastOp : Graph_TensorOp<"least"> {
  let summary = "The few least elements of each row, ascending";
  let description = [{
    The elements are `i64`, and those that are chosen must each occur once in their row. The time
    grows with the result's row times the source's, so this is for a short result.

        %1 = graph.least %0 : <[tokens, 64], i64> -> <[tokens, 8], i64>
  }];
  let arguments = (ins Graph_Tensor:$source);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
}

def Graph_SortOp : Graph_TensorOp<"sort"> {
  let summary = "The `count` least elements of each row, ascending, in O(n log count)";
  let description = [{
    The elements are `i64`, and differ within a row unless they are the greatest integer. A row of
    the result has the length that Merging.h gives: what follows its first `count` elements is room
    for merging, and is unspecified.

        %1 = graph.sort %0 count <k> : <[batch, 100], i64> -> <[batch, 442], i64>
  }];
  let arguments = (ins Graph_Tensor:$source, Graph_ExprAttr:$count);
  let assemblyFormat = [{
    $source `count` ` ` `` $count attr-dict `:` type($source) `->` type($result)
  }];
}

def Graph_WindowOp : Graph_TensorOp<"window"> {
  let summary = "Combines over a sliding window, as pooling does";
  let description = [{
    Each list has an entry for every dimension. Element `i` combines the source at
    `i * strides + k * dilations - low` for all `k < sizes` at which the source exists.
  }];
  let arguments = (ins Graph_Combiner:$combiner, Graph_Tensor:$source, DenseI64ArrayAttr:$sizes,
                       DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations,
                       Graph_ExprListAttr:$low);
  let assemblyFormat = [{
    $combiner $source `sizes` $sizes `strides` $strides `dilations` $dilations `low` ` ` `` $low
    attr-dict `:` type($source) `->` type($result)
  }];
}

def Graph_MatMulOp : Graph_TensorOp<"matmul"> {
  let summary = "[batch..., M, K] × [batch..., K, N], or × [K, N] for every batch";
  let description = [{
    Here and in a convolution, integer operands may be narrower than the result, and are extended
    to it. Unsigned bytes on the left and signed ones on the right are what processors multiply
    fastest.
  }];
  let arguments = (ins Graph_Tensor:$lhs, Graph_Tensor:$rhs);
  let builders = [OpBuilder<(ins "::mlir::Value":$lhs, "::mlir::Value":$rhs)>];
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)";
}

def Graph_ConvOp : Graph_TensorOp<"conv"> {
  let summary = "Convolution, with channels last";
  let description = [{
    The input is [batch, spatial..., C], the filter [spatial..., C / groups, M] and the result
    [batch, spatial..., M]. The lists have an entry for each spatial dimension. Position `i` reads
    the input at `i * strides + k * dilations - low`, and zero where that does not exist.
  }];
  let arguments = (ins Graph_Tensor:$input, Graph_Tensor:$filter, DenseI64ArrayAttr:$strides,
                       DenseI64ArrayAttr:$dilations, Graph_ExprListAttr:$low, I64Attr:$groups);
  let assemblyFormat = [{
    $input `,` $filter `strides` $strides `dilations` $dilations `low` ` ` `` $low `groups` $groups
    attr-dict `:` type($input) `,` type($filter) `->` type($result)
  }];
  let extraClassDeclaration = [{
    /// Whether each output channel reads a single input channel of several.
    bool isDepthwise() { return getGroups() > 1 && getFilter().getType().getSize(-2) == 1; }
  }];
}

def Graph_TransformOp : Graph_TensorOp<"transform"> {
  let summary = "An image whose square blocks are `matrix` × a patch of the source × `matrix`ᵀ";
  let description = [{
    These are the changes of basis in Winograd's convolution. With a matrix of m × k, the source is
    [batch, down, across, k, k, C] and the result [batch, H, W, C], whose blocks of m × m are cut off
    at its edges. A zero in the matrix leaves out its term, even a NaN.
  }];
  let arguments = (ins Graph_Tensor:$source, F64ElementsAttr:$matrix);
  let assemblyFormat = "$source `by` $matrix attr-dict `:` type($source) `->` type($result)";
  let extraClassDeclaration = [{
    int64_t getBlockSize() { return getMatrix().getType().getDimSize(0); }
    int64_t getPatchSize() { return getMatrix().getType().getDimSize(1); }
    double getCoefficient(int64_t row, int64_t column) {
      return getMatrix().getValues<double>()[row * getPatchSize() + column];
    }
  }];
}

def Graph_SoftmaxOp : Graph_TensorOp<"softmax", [AllTypesMatch<["source", "result"]>]> {
  let summary = "exp(x - max(x)) / sum(exp(x - max(x))) over the ascending `axes`";
  let arguments = (ins Graph_Tensor:$source, DenseI64ArrayAttr:$axes);
  let assemblyFormat = "$source `axes` $axes attr-dict `:` type($result)";
}

def Graph_NormalizeOp : Graph_TensorOp<"normalize", [AllTypesMatch<["source", "result"]>]> {
  let summary = "y / sqrt(mean(y²) + epsilon) over the ascending `axes`";
  let description = [{
    `y` is the source less its mean if `centered` (LayerNorm, InstanceNorm, GroupNorm), and else the
    source itself (RMSNorm). A learned scale and bias are maps that follow.
  }];
  let arguments = (ins Graph_Tensor:$source, DenseI64ArrayAttr:$axes, F64Attr:$epsilon,
                       UnitAttr:$centered);
  let assemblyFormat = [{
    (`centered` $centered^)? $source `axes` $axes `epsilon` $epsilon attr-dict `:` type($result)
  }];
}

def Graph_AttentionOp : Graph_TensorOp<"attention", [AttrSizedOperandSegments]> {
  let summary = "softmax(select(keep, scale × query × keyᵀ, 0) + bias) × value";
  let description = [{
    The query is [batch..., Q, D], the key [batch..., K, D], the value [batch..., K, E] and the
    result [batch..., Q, E]. `bias` and the boolean `keep` are [batch..., Q, K]; together they say
    any chain of scalings, additions and selections on the scores. Grouped heads are views.

    A row whose scores are all -inf gives NaN. With `zeroMasked` it has weights of zero instead, and
    with `zeroUndefined` so has any row whose softmax is NaN. A `softcap` c other than 0 first makes
    each scaled product s into c × tanh(s / c).
  }];
  let arguments = (ins Graph_Tensor:$query, Graph_Tensor:$key, Graph_Tensor:$value,
                       Optional<Graph_Tensor>:$bias, Optional<Graph_Tensor>:$keep,
                       F64Attr:$scale, UnitAttr:$zeroUndefined,
                       DefaultValuedOptionalAttr<F64Attr, "::llvm::APFloat(0.0)">:$softcap,
                       UnitAttr:$zeroMasked);
  let assemblyFormat = [{
    $query `,` $key `,` $value `scale` $scale (`softcap` $softcap^)?
    (`bias` `(` $bias^ `:` type($bias) `)`)? (`keep` `(` $keep^ `:` type($keep) `)`)?
    (`zero_undefined` $zeroUndefined^)? (`zero_masked` $zeroMasked^)? attr-dict
    `:` type($query) `,` type($key) `,` type($value) `->` type($result)
  }];
}

class Graph_CausalOp<string mnemonic> : Graph_TensorOp<mnemonic> {
  dag settings = (ins F64Attr:$scale,
                      DefaultValuedOptionalAttr<F64Attr, "::llvm::APFloat(0.0)">:$softcap,
                      DefaultValuedOptionalAttr<I64Attr, "0">:$window);
  let assemblyFormat = [{
    operands `scale` $scale (`softcap` $softcap^)? (`window` $window^)? attr-dict
    `:` type(operands) `->` type($result)
  }];
}

def Graph_CachedAttentionOp : Graph_CausalOp<"cached_attention"> {
  let summary = "Each token attends to itself and to the earlier tokens of its sequence";
  let description = [{
    Those may have come in earlier runs. The query is [tokens, heads, group, D], the key
    [tokens, heads, D], the value [tokens, heads, E] and the result [tokens, heads, group, E], all
    of f32. With a `window`, a token sees at most that many. It has no kernel: once the heads are
    dealt out to devices, `page-cache` says where the earlier tokens are.
  }];
  let arguments = !con((ins Graph_Tensor:$query, Graph_Tensor:$key, Graph_Tensor:$value), settings);
}

def Graph_PagedAttentionOp : Graph_CausalOp<"paged_attention"> {
  let summary = "As `graph.cached_attention`, on a cache that has this run's tokens too";
  let description = [{
    The keys are [pages, heads, D, P] and the values [pages, heads, P, E]. The tokens are `batch`
    runs of `seq` neighbours, whose `positions` are [batch, seq]. `table` is [batch, width], and has
    the page of each P positions of a sequence.
  }];
  let arguments = !con((ins Graph_Tensor:$query, Graph_Tensor:$keys, Graph_Tensor:$values,
                            Graph_Tensor:$table, Graph_Tensor:$positions), settings);
}

def Graph_RecurOp : Graph_TensorOp<"recur", [IsolatedFromAbove]> {
  let summary = "Tensors that are defined by their own values one step earlier";
  let description = [{
    The body yields the *variables*, each of [steps, groups, rows, columns] and all of one element
    type. It is written for all steps at once. For each entry of `carried` it has an argument, which
    is that variable delayed by a step, and an operand of [groups, rows, columns], which is its value
    before the first step. The other operands are passed to the body as they are.

    An element may depend only on its own step and group of a variable, and with `rowwise` only on
    its own row. Variables are computed in order and stored; all else is computed where it is read.
    The result is their storage, which has every step of those in `kept` and the last step of the
    others. See Recurrence.h.

        %sums = graph.recur %zero, %x carried [0] kept [0] rowwise {
        ^step(%before: !graph.tensor<[n, 1, 1, 8], f32>, %term: !graph.tensor<[n, 1, 1, 8], f32>):
          %sum = graph.map add %before, %term : <[n, 1, 1, 8], f32>
          graph.yield %sum : !graph.tensor<[n, 1, 1, 8], f32>
        } : !graph.tensor<[1, 1, 8], f32>, !graph.tensor<[n, 1, 1, 8], f32> -> <[8 * n + 8], f32>
  }];
  let arguments = (ins Variadic<Graph_Tensor>:$inputs, DenseI64ArrayAttr:$carried,
                       DenseI64ArrayAttr:$kept, UnitAttr:$rowwise);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $inputs `carried` $carried `kept` $kept (`rowwise` $rowwise^)? $body attr-dict
    `:` type($inputs) `->` type($result)
  }];
  let extraClassDeclaration = [{
    mlir::OperandRange getVariables() { return getBody().front().back().getOperands(); }
  }];
}

def Graph_YieldOp : Graph_Op<"yield", [Pure, Terminator, HasParent<"RecurOp">]> {
  let summary = "Names the variables of a recurrence";
  let arguments = (ins Variadic<Graph_Tensor>:$variables);
  let assemblyFormat = "$variables attr-dict `:` type($variables)";
}

//===----------------------------------------------------------------------===//
// Quantisation of weights, which only the compiler computes
//===----------------------------------------------------------------------===//

def Graph_BlockScalesOp : Graph_TensorOp<"block_scales"> {
  let summary = "A good f16 scale for each block of a matrix's rows, if its codes have `bits`";
  let arguments = (ins Graph_Tensor:$source, I64Attr:$bits);
  let assemblyFormat = "$source `bits` $bits attr-dict `:` type($source) `->` type($result)";
}

def Graph_BlockCodesOp : Graph_TensorOp<"block_codes"> {
  let summary = "The unsigned codes c of n bits for which (c - 2ⁿ⁻¹) × scale is nearest the source";
  let arguments = (ins Graph_Tensor:$source, Graph_Tensor:$scales);
  let assemblyFormat = "operands attr-dict `:` type(operands) `->` type($result)";
}

//===----------------------------------------------------------------------===//
// Steps: what the host does between kernels
//===----------------------------------------------------------------------===//

def Graph_RequireOp : Graph_Op<"require"> {
  let summary = "Fails the run if `value` is negative";
  let description = [{
        graph.require <512 - seq> "the position table has 512 rows"
  }];
  let arguments = (ins Graph_ExprAttr:$value, StrAttr:$message);
  let assemblyFormat = "` ` `` $value $message attr-dict";
}

def Graph_BindOp : Graph_Op<"bind"> {
  let summary = "Gives symbols the values of a tensor's elements";
  let description = [{
    This is how a size comes from data. The symbols have one range, and the run fails with `message`
    if an element is outside it. Nothing that mentions them may be moved ahead of this.

        graph.bind [count] = %total "the count is negative" : <[], i64>
  }];
  let arguments = (ins Graph_ExprListAttr:$symbols, Graph_Tensor:$source, StrAttr:$message);
  let assemblyFormat = "` ` `` $symbols `=` $source $message attr-dict `:` type($source)";
  let hasVerifier = 1;
}

def Graph_HostOp : Graph_Op<"host"> {
  let summary = "Calls a function of the runtime, which binds the `symbols` in its results' sizes";
  let arguments = (ins StrAttr:$function, Variadic<Graph_Tensor>:$inputs,
                       Graph_ExprListAttr:$symbols, DenseI64ArrayAttr:$integers,
                       StrArrayAttr:$texts);
  let results = (outs Variadic<Graph_Tensor>:$outputs);
  let assemblyFormat = [{
    $function `(` $inputs `)` `binds` ` ` `` $symbols `integers` $integers `texts` $texts attr-dict
    `:` functional-type($inputs, $outputs)
  }];
}

def Graph_AppendOp : Graph_TensorOp<"append"> {
  let summary = "A vector, followed by the elements of any tensor";
  let description = [{
    Unlike a concatenation it costs only the size of `item`, where `list` is not used again.
  }];
  let arguments = (ins Graph_Tensor:$list, Graph_Tensor:$item);
  let assemblyFormat = "$list `,` $item attr-dict `:` type($list) `,` type($item) `->` type($result)";
}

def Graph_IfOp : Graph_Op<"if"> {
  let summary = "Calls one function if `condition` is at least zero, and else another";
  let description = [{
    Sizes that differ between the two are `variables` in the results. After a branch, they take that
    branch's list of values.

        %y = graph.if <n - 1> @then [n] else @else [1] binds [m] (%x)
            : (!graph.tensor<[n], f32>) -> !graph.tensor<[m], f32>
  }];
  let arguments = (ins Graph_ExprAttr:$condition, FlatSymbolRefAttr:$thenBranch,
                       Graph_ExprListAttr:$thenValues, FlatSymbolRefAttr:$elseBranch,
                       Graph_ExprListAttr:$elseValues, Graph_ExprListAttr:$variables,
                       Variadic<Graph_Tensor>:$inputs);
  let results = (outs Variadic<Graph_Tensor>:$outputs);
  let assemblyFormat = [{
    ` ` `` $condition $thenBranch ` ` `` $thenValues `else` $elseBranch ` ` `` $elseValues
    `binds` ` ` `` $variables ` ` `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs)
  }];
  let hasVerifier = 1;
}

def Graph_LoopOp : Graph_Op<"loop"> {
  let summary = "Calls a function for as long as `condition` is at least zero";
  let description = [{
    The first inputs, one for each result, are carried: the body's results replace them. The others
    stay as they are. The `variables` are symbols, for the counter and for sizes that change. They
    start as `first`, become `next` after each call, and keep their last values.

        %y = graph.loop <n - k - 1> @body binds [k] first [0] next [k + 1] (%x)
            : (!graph.tensor<[4], f32>) -> !graph.tensor<[4], f32>
  }];
  let arguments = (ins Graph_ExprAttr:$condition, FlatSymbolRefAttr:$callee,
                       Graph_ExprListAttr:$variables, Graph_ExprListAttr:$first,
                       Graph_ExprListAttr:$next, Variadic<Graph_Tensor>:$inputs);
  let results = (outs Variadic<Graph_Tensor>:$outputs);
  let assemblyFormat = [{
    ` ` `` $condition $callee `binds` ` ` `` $variables `first` ` ` `` $first `next` ` ` `` $next
    ` ` `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs)
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Several devices, which all run the same graph
//===----------------------------------------------------------------------===//

def Graph_PartOp : Graph_TensorOp<"part"> {
  let summary = "This device's slice of a weight, whose first axis has one for each";
  let arguments = (ins Graph_Tensor:$source);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
}

def Graph_AllReduceOp : Graph_TensorOp<"all_reduce", [AllTypesMatch<["source", "result"]>]> {
  let summary = "A step that sums the tensors of all devices, which are of f32, f64 or i32";
  let arguments = (ins Graph_Tensor:$source);
  let assemblyFormat = "$source attr-dict `:` type($result)";
}

def Graph_AllGatherOp : Graph_TensorOp<"all_gather"> {
  let summary = "A step that stacks the tensors of all devices along a new first axis";
  let arguments = (ins Graph_Tensor:$source);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
}
