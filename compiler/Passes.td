// The target-neutral passes, in the order in which Pipeline.cpp runs them.

include "mlir/Pass/PassBase.td"

defvar targetOption = Option<"targetName", "target", "std::string", [{"cpu"}], "As for --target">;

//===----------------------------------------------------------------------===//
// Quantisation
//===----------------------------------------------------------------------===//

def RecognizeQuantizedProducts : Pass<"recognize-quantized-products", "::mlir::func::FuncOp"> {
  let summary = "Multiplies 8-bit codes themselves, and corrects the sums for the zero points";
  let description = [{
    Matches a product or a convolution of two operands that are each 8-bit codes less a zero point,
    in int32 or dequantised, where no parameter varies along the depth. It becomes one of unsigned
    by signed bytes; the corrections and the scales follow as maps. Dequantised 8-bit floats likewise
    become a product of those, with a result of f32. It runs first, before small weights are folded
    to floats.
  }];
}

def KeepQuantized : Pass<"keep-quantized", "::mlir::func::FuncOp"> {
  let summary = "Keeps weights as codes where they meet floats";
  let description = [{
    Puts a `graph.pack` on the constant codes from which a product's right side or a gather's table
    is decoded. The decoding is then not folded, but fused into the kernel's loads.
  }];
}

//===----------------------------------------------------------------------===//
// Simplify
//===----------------------------------------------------------------------===//

def SimplifyAlgebra : Pass<"simplify-algebra", "::mlir::func::FuncOp"> {
  let summary = "Brings the graph to a normal form, without changing any result";
  let description = [{
    - Applies the dialect's own folders and canonicalisations.
    - Removes identities that hold for NaN and -0 too, such as `x * 1` and `x + -0`.
    - Does arithmetic and comparisons on iotas symbolically. A gather through an iota that is
      provably in range becomes a view, and a view within one part of a concat reads that part.
    - Computes a map before the broadcast along any axis on which none of its operands varies.
    - Evaluates small constant operations. A constant that is uniform becomes a splat, and one that
      is linear in its indices an iota.
  }];
}

def RecognizeNorms : Pass<"recognize-norms", "::mlir::func::FuncOp"> {
  let summary = "Finds LayerNorm, RMSNorm and softmax that are spelled out";
  let description = [{
    A tensor that is divided by the root mean square of its own rows becomes `graph.normalize`,
    centered if it is a difference from its mean over the same axes. The variance may also be
    E[x²] - E[x]², a learned scale may be applied first, and the division may be distributed over the
    difference. Exponentials of the distance to the maximum, divided by their sum, become
    `graph.softmax`.
  }];
}

def RecognizeAttention : Pass<"recognize-attention", "::mlir::func::FuncOp"> {
  let summary = "Finds attention";
  let description = [{
    Matches a product, scalings, a soft cap, additions and selections, a softmax over the keys, a
    replacement of NaN by zero, and a second product. Views and casts through wider floats may stand
    anywhere between, and either product may be transposed, but nothing else may use an intermediate.
    Constant factors of the query and the key move into `scale`, and a run-time factor of the scores
    into the query.
  }];
}

def FoldIntoWeights : Pass<"fold-into-weights", "::mlir::func::FuncOp"> {
  let summary = "Folds zero padding and per-channel scales into convolutions and products";
  let description = [{
    Constant scales and shifts per output channel, as a BatchNorm leaves them, become a factor on
    the constant weights and one bias. The weights are not read: the factor stays in the graph until
    packaging. Results that feed a rounding are left alone, as are 16-bit and shared weights.
  }];
}

def MergeProducts : Pass<"merge-products", "::mlir::func::FuncOp"> {
  let summary = "Merges products of one tensor with constant matrices, such as Q, K and V";
  let description = [{
    They become one product with the concatenated weights, one addition of the concatenated biases,
    and a slice for each.
  }];
}

def ReduceStrength : Pass<"reduce-strength", "::mlir::func::FuncOp"> {
  let summary = "Turns division and pow by a splat into multiplications and square roots";
  let description = [{
    A form that rounds more often than the original is not used for a value that feeds a rounding, a
    comparison, a branch or a loop.
  }];
}

def Decompose : Pass<"decompose", "::mlir::func::FuncOp"> {
  let summary = "Spells out softmax, norms and attention as reductions, maps and products";
  let description = [{
    For the plain lowering, and for attention that has no tiling. The variance is taken after the
    mean has been subtracted, and 16-bit floats are computed in f32.
  }];
  let options = [
    Option<"keepTiled", "keep-tiled", "bool", "false",
           "Spell out only what has no tiling: attention whose heads are very large or of unknown size">
  ];
}

//===----------------------------------------------------------------------===//
// Precision
//===----------------------------------------------------------------------===//

def NarrowFloats : Pass<"narrow-floats", "::mlir::ModuleOp"> {
  let summary = "Gives the products of an f32 model narrower operands, for --precision";
  let description = [{
    With `fp16` or `bf16`, products, convolutions and attention get operands of that type, and so do
    large tables and the activations between products. All arithmetic stays in f32, and no function's
    type changes. precision/Choices.h and Estimates.h say what is left out. It runs after the weights
    have been folded, and they are cast when they are packaged.

    With `tf32` it only sets `graph.tf32` on the module, for tiling.
  }];
  let options = [Option<"precision", "precision", "std::string", [{"fp16"}], "As for --precision">];
}

def ShardTensors : Pass<"shard-tensors", "::mlir::ModuleOp"> {
  let summary = "Spreads the products of a model over devices, for --tensor-parallel";
  let description = [{
    A product with weights is split by its rows, and followed by a `graph.all_reduce`, if its left
    side can be computed in parts from earlier products that are split by their columns. All that
    lies between them, attention's heads included, is then split too. What is still wanted whole is
    gathered at the last point where it has parts, and so are the columns of any other large product.
    The rest is computed by every device. Its errors are the user's.
  }];
  let options = [Option<"devices", "devices", "int64_t", "2", "As for --tensor-parallel">];
}

//===----------------------------------------------------------------------===//
// Decoders: see decoder/Decoder.h
//===----------------------------------------------------------------------===//

def CacheAttention : Pass<"cache-attention", "::mlir::ModuleOp"> {
  let summary = "Frees an ONNX decoder of its own cache, and of that cache's length";
  let description = [{
    Attention to a past input followed by new keys becomes `graph.cached_attention`, if its mask
    turns out causal. What depends on `past + i` becomes a gather by each token's position. The
    model's checks on lengths bound `graph.max_length`, and are dropped. It runs after simplify,
    and its errors are the user's.
  }];
  let options = [Option<"mayShorten", "may-shorten", "bool", "false",
                        "Lower a maximum length that the model does not allow, and do not fail">];
}

def QuantizeWeights : Pass<"quantize-weights", "::mlir::func::FuncOp"> {
  let summary = "Stores a decoder's matrices and its embedding as --weights says";
  let description = [{
    int4 and int8 have an f16 scale for each block of 32 along the depth. The last product has 8 bits
    in either, and so has an embedding that is tied to it. Weights that are quantised already stay as
    they are. Every product with one matrix is marked `graph.blockwise`, whatever the format.
  }];
  let options = [Option<"format", "format", "std::string", "", "int4, int8, bf16, or nothing">];
}

def PickLogits : Pass<"pick-logits", "::mlir::func::FuncOp"> {
  let summary = "Computes logits only for the tokens that a new argument picks";
  let description = [{
    The gather moves back for as long as nothing wants the other tokens, which is to the last
    layer's attention.
  }];
}

def PageCache : Pass<"page-cache", "::mlir::func::FuncOp"> {
  let summary = "Gives each `graph.cached_attention` a cache of pages, as arguments";
  let description = [{
    Two scatters write the new keys and values in place, and `graph.paged_attention` reads them.
  }];
  let options = [Option<"type", "type", "std::string", "",
                        "fp32, fp16 or bf16; by default fp16 if weights are quantised, else fp32">];
}

//===----------------------------------------------------------------------===//
// Lay out
//===----------------------------------------------------------------------===//

def WidenProducts : Pass<"widen-products", "::mlir::func::FuncOp"> {
  let summary = "Widens the operands that the target's instructions do not multiply";
  let description = [{
    8-bit floats become f16 if the target multiplies that, and else f32. Large weights stay codes,
    which the kernel decodes, and decoded weights are not rounded to 16 bits on their way to f32.
    For a target that has only e4m3fnuz, two e4m3fn operands are halved, which is exact. Unsigned bytes
    become signed ones, or 16-bit integers.

    A GPU converts a 16-bit operand as it stages it. A CPU has nowhere to stage one, and converting
    in its inner loop is five times slower, so it gets f32 operands, and weights of twice the size.
  }];
  let options = [targetOption];
}

def UseWinograd : Pass<"use-winograd", "::mlir::func::FuncOp"> {
  let summary = "Computes 3×3 convolutions with fewer multiplications, where that pays";
  let description = [{
    F(m, 3) turns each patch of (m + 2)² pixels into as many products over the channels, and those
    into m² results. m is 4, or 2 where the image is so small that reading the weights, which grow
    to (m + 2)² taps, would take longer than the arithmetic.
  }];
}

def StorePadding : Pass<"store-padding", "::mlir::func::FuncOp"> {
  let summary = "Makes a dense convolution's padding an operation of its own";
  let description = [{
    One copy of the input costs about a hundredth of a 3×3 convolution on a CPU, and leaves its inner
    loop with no masks.
  }];
}

def SplitProducts : Pass<"split-products", "::mlir::func::FuncOp"> {
  let summary = "Splits the depth of products whose results are too few to fill the device";
  let description = [{
    The slices become a batch, and a reduction sums them in a fixed order, so no atomics are needed.
  }];
  let options = [targetOption];
}

def SplitScans : Pass<"split-scans", "::mlir::func::FuncOp"> {
  let summary = "Cuts scans whose lines are too few and too long to fill the device";
  let description = [{
    Each segment is scanned on its own, and then combined with a scan of the segments' totals.
  }];
  let options = [targetOption];
}

def SinkViews : Pass<"sink-views", "::mlir::func::FuncOp"> {
  let summary = "Moves views past the operations that read them, until they cancel";
  let description = [{
    The importer wraps each convolution in transpositions to and from channels-last. Moving the one
    that follows it through maps, pools, pads, norms, concatenations and reductions brings it to the
    next convolution, where the two cancel. Reshapes move through maps likewise, so that what follows
    a product has the product's shape and can be fused with it.

    A view that also slices, repeats or interleaves, as Split, Resize and ConvTranspose leave one,
    stays where it is, but the transposition in it moves on. A GroupNorm is computed with channels
    last, from statistics for each channel.
  }];
}

def ReduceThinProducts : Pass<"reduce-thin-products", "::mlir::func::FuncOp"> {
  let summary = "Turns products whose results cannot fill a vector into sums along their depth";
  let description = [{
    A product's vectors run along its columns. With very few of those, or with one row and a right
    side that is stored by columns, the vectors of a reduction are fuller.
  }];
  let options = [targetOption];
}

def PlaceParts : Pass<"place-parts", "::mlir::func::FuncOp"> {
  let summary = "Has the parts of a concatenation written where they belong, by their own kernels";
}

def PackOperands : Pass<"pack-operands", "::mlir::func::FuncOp"> {
  let summary = "Lays out the operands of anchors in the order in which they are read";
  let description = [{
    A right side is stored as panels as wide as the target's tile, if it is constant or if the copy
    pays. A left side that would be read irregularly is stored in row-major order, which its
    producer can often do at no cost. So is a transposed source that a stencil, a softmax or a norm would read many times.
  }];
  let options = [targetOption];
}

//===----------------------------------------------------------------------===//
// Fuse, plan and tile
//===----------------------------------------------------------------------===//

def Fuse : Pass<"fuse", "::mlir::ModuleOp"> {
  let summary = "Groups operations into kernels, and merges identical kernels";
  let description = [{
    Each kernel becomes a function with at most one anchor. What remains beside the calls is the
    arithmetic on constants that makes the weights. fusion/Groups.cpp has the rules.
  }];
  let options = [Option<"separate", "separate", "bool", "false", "Give each operation a kernel">];
}

def ChainKernels : Pass<"chain-kernels", "::mlir::ModuleOp"> {
  let summary = "Makes kernels the stages of one, so that what they pass on stays in the cache";
  let description = [{
    The new kernel calls the old ones. Each of its work items takes a band of rows through all of
    them. fusion/Chain.h says which kernels can be stages.
  }];
  let options = [targetOption];
}

def BuildPlan : Pass<"build-plan", "::mlir::ModuleOp"> {
  let summary = "Turns calls on tensors into launches on buffers";
  let dependentDialects = ["::corbel::plan::PlanDialect"];
}

def SpecializeDecode : Pass<"specialize-decode", "::mlir::ModuleOp"> {
  let summary = "Gives a decoder's runs of one token a sequence steps and kernels of their own";
  let description = [{
    The plan branches on `seq`, and both branches read the same weights. This is for targets whose
    tilings are chosen once for all sizes; a CPU's kernels branch by themselves.
  }];
}

def TileKernels : Pass<"tile-kernels", "::mlir::ModuleOp"> {
  let summary = "Rewrites each kernel as a tile program, with the sizes that the target picks";
  let options = [
    targetOption,
    Option<"plain", "plain", "bool", "false", "Compute each result on its own, with no tuned tiling">
  ];
  let dependentDialects = ["::corbel::tile::TileDialect"];
}

//===----------------------------------------------------------------------===//
// Math
//===----------------------------------------------------------------------===//

def ExpandMath : Pass<"expand-math"> {
  let summary = "Expands transcendentals and narrow-float conversions into arithmetic";
  let description = [{
    Rewrites `math.exp`, `log`, `powf`, `tanh`, `erf`, `sin` and `cos` of f32 and f64, and the
    conversions to and from bf16 and between f64 and f16, on scalars and vectors. What remains is
    `arith`, `math.absf`, `math.copysign` and `math.fma`, with no calls, tables or branches. The
    target may or may not fuse `math.fma`, but must not reassociate. `sin` and `cos` reduce their
    argument in f64. math/Functions.h states the error bounds.
  }];
  let options = [
    Option<"expandRounding", "rounding", "bool", "false",
           "Also expand roundeven, floor and ceil, as x86-64 needs without SSE4.1">,
    Option<"expandF16", "f16", "bool", "false",
           "Also expand conversions between f32 and f16, as x86-64 needs without F16C">,
    Option<"avoidF64", "avoid-f64", "bool", "false",
           "Leave sin, cos and powf of f32, whose expansions use f64, to the target">
  ];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::math::MathDialect"];
}
