// The plan dialect and its operations.

include "dialects/graph/GraphBase.td"
include "mlir/IR/SymbolInterfaces.td"

def Plan_Dialect : Dialect {
  let name = "plan";
  let cppNamespace = "::corbel::plan";
  let summary = "What the host does: buffers, checks and launches, in order";
  let description = [{
    A plan is data. Packaging writes it out as a table, and the runtime evaluates its sizes once for
    each set of input shapes. A temporary lives from the first step that names it to the last, and
    gets its address only then.
  }];
  let dependentDialects = ["::corbel::graph::GraphDialect"];
  let useDefaultTypePrinterParser = 1;
}

def Plan_Buffer : TypeDef<Plan_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "memory that holds a row-major tensor";
  let parameters = (ins "::corbel::graph::TensorType":$tensor);
  let builders = [
    TypeBuilderWithInferredContext<(ins "::corbel::graph::TensorType":$tensor), [{
      return $_get(tensor.getContext(), tensor);
    }]>
  ];
  let assemblyFormat = "`` $tensor";
}

class Plan_Op<string mnemonic, list<Trait> traits = []> : Op<Plan_Dialect, mnemonic, traits>;

def Plan_EntryOp : Plan_Op<"entry", [IsolatedFromAbove, NoTerminator, SingleBlock, Symbol]> {
  let summary = "An entry point of the artifact";
  let arguments = (ins SymbolNameAttr:$sym_name);
  let regions = (region SizedRegion<1>:$steps);
  let assemblyFormat = "$sym_name attr-dict-with-keyword $steps";
  let extraClassDeclaration = [{
    /// Whether the inputs' sizes bind all the symbols of `e`.
    bool inputsDecide(::corbel::Expr e);
  }];
}

class Plan_SignatureOp<string mnemonic> : Plan_Op<mnemonic, [HasParent<"EntryOp">]> {
  let arguments = (ins StrAttr:$tensorName, OptionalAttr<StrAttr>:$role);
  let results = (outs Plan_Buffer:$buffer);
  let assemblyFormat = "$tensorName (`role` $role^)? attr-dict `:` type($buffer)";
}

def Plan_InputOp : Plan_SignatureOp<"input"> {
  let summary = "The caller's next input. Its dimensions bind the symbols";
  let hasVerifier = 1;
}

def Plan_OutputOp : Plan_SignatureOp<"output"> {
  let summary = "The caller's next output";
}

def Plan_TemporaryOp : Plan_Op<"temporary"> {
  let summary = "Memory in the session's arena";
  let results = (outs Plan_Buffer:$buffer);
  let assemblyFormat = "attr-dict `:` type($buffer)";
}

def Plan_WeightOp : Plan_Op<"weight", [
    TypesMatchWith<"the buffer holds the tensor", "buffer", "tensor",
                   "::llvm::cast<BufferType>($_self).getTensor()">]> {
  let summary = "A constant tensor, which packaging computes and stores in the artifact";
  let arguments = (ins Graph_Tensor:$tensor);
  let results = (outs Plan_Buffer:$buffer);
  let assemblyFormat = "$tensor attr-dict `:` type($buffer)";
}

def Plan_RequireOp : Plan_Op<"require"> {
  let summary = "Fails the run if `value` is negative";
  let arguments = (ins Graph_ExprAttr:$value, StrAttr:$message);
  let assemblyFormat = "` ` `` $value $message attr-dict";
}

def Plan_LaunchOp : Plan_Op<"launch", [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a kernel over its whole grid. The last buffer is the one that it writes";
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<Plan_Buffer>:$buffers);
  let assemblyFormat = "$kernel `(` $buffers `)` attr-dict `:` type($buffers)";
}

def Plan_CopyOp : Plan_Op<"copy", [SameTypeOperands]> {
  let summary = "Copies a whole buffer";
  let arguments = (ins Plan_Buffer:$source, Plan_Buffer:$destination);
  let assemblyFormat = "$source `to` $destination attr-dict `:` type($source)";
}

def Plan_InsertOp : Plan_Op<"insert"> {
  let summary = "Copies a whole buffer into a larger one, from the byte `offset` on";
  let arguments = (ins Plan_Buffer:$source, Plan_Buffer:$destination, Graph_ExprAttr:$offset);
  let assemblyFormat = [{
    $source `into` $destination `at` ` ` `` $offset attr-dict `:` type($source) `,` type($destination)
  }];
}

def Plan_CollectiveOp : Plan_Op<"collective"> {
  let summary = "As `graph.all_reduce` if it `sums`, and else as `graph.all_gather`";
  let arguments = (ins Plan_Buffer:$source, Plan_Buffer:$destination, UnitAttr:$sums);
  let assemblyFormat = [{
    (`sums` $sums^)? $source `to` $destination attr-dict `:` type($source) `,` type($destination)
  }];
}

def Plan_ReadOp : Plan_Op<"read"> {
  let summary = "As `graph.bind`";
  let arguments = (ins Graph_ExprListAttr:$symbols, Plan_Buffer:$source, StrAttr:$message);
  let assemblyFormat = "` ` `` $symbols `=` $source $message attr-dict `:` type($source)";
}

def Plan_MoveOp : Plan_Op<"move", [SameVariadicOperandSize]> {
  let summary = "All at once, binds symbols and hands temporaries' memory over to others";
  let arguments = (ins Graph_ExprListAttr:$symbols, Graph_ExprListAttr:$values,
                       Variadic<Plan_Buffer>:$sources, Variadic<Plan_Buffer>:$destinations);
  let assemblyFormat = [{
    ` ` `` $symbols `=` ` ` `` $values ` ` `(` $sources `)` `to` ` ` `(` $destinations `)` attr-dict
    `:` functional-type($sources, $destinations)
  }];
}

def Plan_HostOp : Plan_Op<"host", [AttrSizedOperandSegments]> {
  let summary = "As `graph.host`";
  let arguments = (ins StrAttr:$function, Variadic<Plan_Buffer>:$inputs,
                       Variadic<Plan_Buffer>:$outputs, Graph_ExprListAttr:$symbols,
                       DenseI64ArrayAttr:$integers, StrArrayAttr:$texts);
  let assemblyFormat = [{
    $function `(` $inputs `)` `to` ` ` `(` $outputs `)` `binds` ` ` `` $symbols `integers` $integers
    `texts` $texts attr-dict `:` functional-type($inputs, $outputs)
  }];
}

def Plan_IfOp : Plan_Op<"if", [NoTerminator, SingleBlock]> {
  let summary = "Takes the first steps if `condition` is at least zero, and else the second";
  let arguments = (ins Graph_ExprAttr:$condition);
  let regions = (region SizedRegion<1>:$thenSteps, SizedRegion<1>:$elseSteps);
  let assemblyFormat = "` ` `` $condition $thenSteps `else` $elseSteps attr-dict";
}

def Plan_LoopOp : Plan_Op<"loop", [NoTerminator, SingleBlock]> {
  let summary = "Takes its steps for as long as `condition` is at least zero";
  let arguments = (ins Graph_ExprAttr:$condition);
  let regions = (region SizedRegion<1>:$steps);
  let assemblyFormat = "` ` `` $condition $steps attr-dict";
}
