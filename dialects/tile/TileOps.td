// The tile dialect and its operations.

include "dialects/graph/GraphBase.td"
include "mlir/Dialect/Arith/IR/ArithBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::corbel::tile";
  let summary = "Kernels as programs on fixed-size tiles over flat buffers";
  let description = [{
    A kernel is a `func.func` whose arguments are buffers, and whose body is one work item of a grid.
    A tile is a `vector<RxC>`, so `arith` and `math` do the elementwise work, `vector.broadcast`
    stretches and `scf.for` loops. Sizes are fixed; only loop bounds and addresses are symbolic.

    Addresses and masks are expressions over the model's symbols, SSA indices, and the position in
    the tile, which is written `row<R>` and `column<C>`:

        %a = tile.load %x[768 * %m + 4 * %k + 768 * row<6> + column<4>] : memref<?xf32>, vector<6x4xf32>

    So what a target needs to know (is this contiguous, aligned, the same in every row?) is read off
    the expression, and needs no analysis. Distribution splits tiles among threads and registers by
    substituting for `row` and `column`; it leaves these same operations on scalars and 1-D vectors.
  }];
  let dependentDialects = [
    "::corbel::graph::GraphDialect", "::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
    "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"
  ];
}

def Tile_Buffer : MemRefRankOf<[AnyType], [1]>;
def Tile_Tile : FixedVectorOfRank<[2]>;
def Tile_Index : AnyTypeOf<[Index, FixedVectorOfAnyRank<[Index]>]>;

class Tile_Op<string mnemonic, list<Trait> traits = []> : Op<Tile_Dialect, mnemonic, traits>;

def Tile_GridOp : Tile_Op<"grid", [NoMemoryEffect]> {
  let summary = "The coordinates of this work item";
  let description = [{
    A kernel has exactly one. Items are independent, and are started in row-major order.

        %panel, %row = tile.grid [48, floordiv(seq + 5, 6)] : index, index
  }];
  let arguments = (ins Graph_ExprListAttr:$extents);
  let results = (outs Variadic<Index>:$coordinates);
  let assemblyFormat = "` ` `` $extents attr-dict `:` type($coordinates)";
  let hasVerifier = 1;
}

def Tile_FollowsOp : Tile_Op<"follows", [NoMemoryEffect]> {
  let summary = "1 if scratch is as the preceding item of the grid left it, and else 0";
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

def Tile_ScratchOp : Tile_Op<"scratch"> {
  let summary = "Memory that the stages of one work item share";
  let results = (outs Res<StaticShapeMemRefOf<[AnyType]>, "", [MemAlloc]>:$buffer);
  let assemblyFormat = "attr-dict `:` type($buffer)";
}

def Tile_BarrierOp : Tile_Op<"barrier"> {
  let summary = "Ends a stage: what the work item has stored can now be loaded, and the reverse";
  let assemblyFormat = "attr-dict";
}

def Tile_IndexOp : Tile_Op<"index", [NoMemoryEffect]> {
  let summary = "The value of an expression";
  let arguments = (ins Variadic<Tile_Index>:$indices, Graph_ExprAttr:$value);
  let results = (outs Tile_Index:$result);
  let assemblyFormat = "custom<Value>($indices, type($indices), $value) attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Tile_MaskOp : Tile_Op<"mask", [NoMemoryEffect]> {
  let summary = "True where every condition is at least zero";
  let arguments = (ins Variadic<Tile_Index>:$indices, Graph_ExprListAttr:$conditions);
  let results = (outs BoolLike:$result);
  let assemblyFormat = [{
    custom<Conditions>($indices, type($indices), $conditions) attr-dict `:` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_LoadOp : Tile_Op<"load"> {
  let summary = "Reads the elements at `offset`; zero, and no access, where a condition is negative";
  let arguments = (ins Arg<Tile_Buffer, "", [MemRead]>:$buffer, Variadic<Tile_Index>:$indices,
                       Graph_ExprAttr:$offset, Graph_ExprListAttr:$conditions);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $buffer `` custom<Access>($indices, type($indices), $offset, $conditions) attr-dict
    `:` type($buffer) `,` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_StoreOp : Tile_Op<"store"> {
  let summary = "Writes the elements at `offset`, except where a condition is negative";
  let arguments = (ins AnyType:$value, Arg<Tile_Buffer, "", [MemWrite]>:$buffer,
                       Variadic<Tile_Index>:$indices, Graph_ExprAttr:$offset,
                       Graph_ExprListAttr:$conditions);
  let assemblyFormat = [{
    $value `,` $buffer `` custom<Access>($indices, type($indices), $offset, $conditions) attr-dict
    `:` type($buffer) `,` type($value)
  }];
  let hasVerifier = 1;
}

def Tile_PrefetchOp : Tile_Op<"prefetch"> {
  let summary = "Hints that an element will be read later. The offset may be out of bounds";
  let arguments = (ins Tile_Buffer:$buffer, Variadic<Index>:$indices, Graph_ExprAttr:$offset);
  let assemblyFormat = [{
    $buffer `` custom<Value>($indices, type($indices), $offset) attr-dict `:` type($buffer)
  }];
}

def Tile_AddressOp : Tile_Op<"address", [NoMemoryEffect]> {
  let summary = "A pointer to an element, for a target's own instructions";
  let arguments = (ins Tile_Buffer:$buffer, Variadic<Index>:$indices, Graph_ExprAttr:$offset);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $buffer `` custom<Value>($indices, type($indices), $offset) attr-dict
    `:` type($buffer) `,` type($result)
  }];
}

def Tile_DotOp : Tile_Op<"dot", [Pure, AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "accumulator + lhs × rhs";
  let description = [{
    All three have one element type, unless the operands' formats are given. The operands then hold
    the bits of those, and the accumulator is `f32` or `i32`:

        tile.dot %a, %b, %c as f16, f16 : vector<64x32xi16>, vector<32x8xi16> -> vector<64x8xf32>
  }];
  let arguments = (ins Tile_Tile:$lhs, Tile_Tile:$rhs, Tile_Tile:$accumulator,
                       OptionalAttr<TypeAttr>:$lhsFormat, OptionalAttr<TypeAttr>:$rhsFormat);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $accumulator (`as` $lhsFormat^ `,` $rhsFormat)? attr-dict
    `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_ReduceOp : Tile_Op<"reduce", [Pure]> {
  let summary = "Combines along an axis, whose size becomes 1";
  let arguments = (ins AtomicRMWKindAttr:$kind, Tile_Tile:$source, I64Attr:$axis);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$kind $source `axis` $axis attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def Tile_FaultOp : Tile_Op<"fault"> {
  let summary = "Makes the run fail, once the kernel has finished, if any element is true";
  let arguments = (ins BoolLike:$condition, I32Attr:$code);
  let assemblyFormat = "$code `if` $condition attr-dict `:` type($condition)";
}
