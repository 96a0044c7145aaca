// The graph dialect, its tensor type and its attributes.

#ifndef CORBEL_GRAPH_BASE
#define CORBEL_GRAPH_BASE

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Graph_Dialect : Dialect {
  let name = "graph";
  let cppNamespace = "::corbel::graph";
  let summary = "Pure operations on whole tensors with symbolic shapes";
  let description = [{
    A model is a `func.func @main` of these operations. Its arguments and results carry their ONNX
    names as `graph.name`, and each dimension of an argument is a number or a plain symbol. The
    bodies of ifs and loops are private functions, so that a pass sees only straight-line code.
    Symbols are shared by all functions.

    There are few primitives, so that every pass can handle them all. Nothing is implicit: operands
    do not broadcast and types carry no layout, because both are a `graph.view`. Products,
    convolutions, attention and norms stay whole, because each has a kernel of its own.
  }];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

def Graph_Tensor : TypeDef<Graph_Dialect, "Tensor"> {
  let mnemonic = "tensor";
  let summary = "tensor";
  let description = [{
    `!graph.tensor<[batch, past + seq, 768], f32>`. Signless integers are signed, and `i1` is a
    boolean that is stored in a byte. `si32` is the number of a string, which equal strings share.
    Types of fewer than 8 bits are packed: see Elements.h.
  }];
  let parameters = (ins ArrayRefParameter<"::corbel::Expr">:$shape, "::mlir::Type":$elementType);
  let builders = [
    TypeBuilderWithInferredContext<(ins "::corbel::ShapeRef":$shape, "::mlir::Type":$elementType), [{
      return $_get(elementType.getContext(), shape, elementType);
    }]>
  ];
  let assemblyFormat = "`<` custom<ExprList>($shape) `,` $elementType `>`";
  let extraClassDeclaration = [{
    int64_t getRank() const { return int64_t(getShape().size()); }
    /// A negative axis counts from the end.
    Expr getSize(int64_t axis) const { return getShape()[axis < 0 ? axis + getRank() : axis]; }
    Expr getNumElements() const { return product(getShape()); }
    Expr getNumBytes() const;
    /// The sizes, if all are numbers.
    std::optional<llvm::SmallVector<int64_t>> getStaticShape() const;
    TensorType with(ShapeRef shape) const { return get(shape, getElementType()); }
    TensorType with(mlir::Type elementType) const { return get(getShape(), elementType); }
  }];
}

def Graph_ExprAttr : AttrDef<Graph_Dialect, "Expr"> {
  let mnemonic = "expr";
  let summary = "symbolic integer";
  let parameters = (ins "::corbel::Expr":$value);
  let assemblyFormat = "`<` custom<Expr>($value) `>`";
  let returnType = "::corbel::Expr";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::corbel::graph::ExprAttr::get($_builder.getContext(), $0)";
}

def Graph_ExprListAttr : AttrDef<Graph_Dialect, "ExprList"> {
  let mnemonic = "exprs";
  let summary = "list of symbolic integers";
  let parameters = (ins ArrayRefParameter<"::corbel::Expr">:$value);
  let assemblyFormat = "custom<ExprList>($value)";
  let returnType = "::llvm::ArrayRef<::corbel::Expr>";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::corbel::graph::ExprListAttr::get($_builder.getContext(), $0)";
}

class Graph_Enum<string name, string summary, list<string> cases>
    : I32EnumAttr<name, summary, !foreach(i, !range(cases),
                                          I32EnumAttrCase<cases[i], i, !tolower(cases[i])>)> {
  let cppNamespace = "::corbel::graph";
}

def Graph_MapKind : Graph_Enum<"MapKind", "elementwise function", [
  // One operand.
  "Cast", "Bitcast", "Neg", "Abs", "Floor", "Ceil", "Round", "Sqrt", "Exp", "Log", "Tanh", "Erf",
  "Sin", "Cos",
  // Two operands.
  "Add", "Sub", "Mul", "Div", "Rem", "Pow", "Min", "Max", "And", "Or", "Xor", "Shl", "Shr",
  // Two operands, and a boolean result.
  "Eq", "Ne", "Lt", "Le",
  // Three operands.
  "Select"
]>;

def Graph_Combiner : Graph_Enum<"Combiner", "way to combine many values into one", [
  "Sum", "Product", "Min", "Max"
]>;

#endif
