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
}

class Plan_SignatureOp<string mnemonic> : Plan_Op<mnemonic, [HasParent<"EntryOp">]> {
  let arguments = (ins StrAttr:$tensorName);
  let results = (outs Plan_Buffer:$buffer);
  let assemblyFormat = "$tensorName attr-dict `:` type($buffer)";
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
  let summary = "Refuses input shapes for which `value` is negative";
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
