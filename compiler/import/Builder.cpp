// Builds sources of tensors, and the steps that the host takes: checks, reads and calls.

#include "compiler/import/Builder.h"

#include "compiler/import/ElementTypes.h"
#include "compiler/import/Limits.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel::importer {

TypedAttr Builder::asNumber(Tensor tensor) {
  std::optional<HostTensor> host = known.constant(tensor);
  return host && host->size() == 1 ? host->attributeAt(0) : TypedAttr();
}

Block *Builder::homeOf(ArrayRef<Tensor> tensors) const {
  for (Block *body : llvm::reverse(openBodies))
    if (llvm::any_of(tensors, [&](Tensor x) { return x.value().getParentBlock() == body; }))
      return body;
  return main;
}

Tensor Builder::constant(HostTensor tensor) {
  if (tensor.size() == 1)
    return make<SplatOp>(tensor.type, tensor.attributeAt(0));
  return {*this, createConstant(*this, location, std::move(tensor))};
}

Tensor Builder::splat(double value, Type type, ShapeRef shape) {
  return make<SplatOp>(graph::TensorType::get(shape, type), numberOf(type, value));
}

Tensor Builder::iota(Expr value, ShapeRef shape) {
  auto type = graph::TensorType::get(shape, getI64Type());
  if (value.isConstant())
    return make<SplatOp>(type, getI64IntegerAttr(value.offset()));
  return make<IotaOp>(type, value);
}

Tensor Builder::integers(IndexRef elements, ShapeRef shape) {
  if (llvm::all_of(elements, [](Expr e) { return e.isConstant(); }))
    return constant<int64_t>(llvm::map_to_vector(elements, [](Expr e) { return e.offset(); }),
                             shape, getI64Type());
  if (llvm::all_equal(elements))
    return iota(elements.front(), shape);
  auto parts = llvm::map_to_vector(elements, [&](Expr e) { return iota(e, {1}); });
  return concat(parts, 0).reshape(shape);
}

Tensor Builder::strings(ArrayRef<StringRef> elements, ShapeRef shape) {
  // What is filled with zeros is then filled with empty strings.
  stringNumbers.insert({getStringAttr(""), 0});
  auto numbers = llvm::map_to_vector(elements, [&](StringRef text) {
    return stringNumbers.try_emplace(getStringAttr(text), stringNumbers.size()).first->second;
  });
  return constant<int32_t>(numbers, shape, stringType(getContext()));
}

Expr Builder::freshSymbol(StringRef hint, Interval range) {
  std::string name = llvm::formatv("{0}_{1}", hint, freshSymbols.size());
  while (!symbolNames.insert(name).second)
    name += '_';
  Expr symbol = Expr::symbol(name, range);
  freshSymbols.try_emplace(symbol, freshSymbols.size());
  unboundSymbols.insert(symbol);
  return symbol;
}

bool Builder::isNewer(Expr e, size_t count) const {
  bool found = false;
  e.forEachVariable([&](const Atom &atom) {
    auto place = freshSymbols.find(Expr::of(&atom));
    found |= place != freshSymbols.end() && place->second >= count;
  });
  return found;
}

void Builder::markBound(IndexRef symbols) {
  for (Expr symbol : symbols)
    unboundSymbols.erase(symbol);
}

SmallVector<Tensor> Builder::tensorsOf(ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) { return Tensor(*this, value); });
}

Index Builder::read(Tensor tensor, Interval range, StringRef role) {
  check(tensor.type().isInteger() && !isString(tensor.type()), "`{0}` is {1}, not an integer", role,
        nameOf(tensor.type()));
  std::optional<int64_t> count = product(tensor.shape()).asConstant();
  check(count.has_value(), "the length of `{0}` must be fixed, but its shape is {1}", role, tensor);
  check(*count <= maxReadElements, "`{0}` has {1} elements; the limit is {2}", role,
        count.value_or(0), maxReadElements);
  std::string cause =
      range == Expr::anySize
          ? llvm::formatv("`{0}` is negative or too large", role).str()
          : llvm::formatv("`{0}` is not from {1} to {2}", role, range.low, range.high).str();

  Index elements, symbols;
  SmallVector<Tensor> unknown;
  for (int64_t offset : llvm::seq(*count)) {
    KnownValues::Origin origin = KnownValues::originOf(tensor, offset);
    std::optional<Expr> source = known.element(tensor, offset);
    if (!source && !known.bound.contains(origin)) {
      known.bound[origin] = symbols.emplace_back(freshSymbol(role, range));
      unknown.push_back(tensor.view({1}, delinearize(offset, tensor.shape())));
    }
    Expr element = elements.emplace_back(source ? *source : known.bound[origin]);
    require(element - range.low, "{0}", cause);
    if (range.high < Expr::maxSymbolValue || element.isConstant())
      require(range.high - element, "{0}", cause);
  }
  if (!symbols.empty()) {
    Tensor source = symbols.size() == elements.size() ? tensor : concat(unknown, 0);
    BindOp::create(*this, location, symbols, source.cast(getI64Type()), subject + ": " + cause);
    markBound(symbols);
  }
  return elements;
}

SmallVector<Tensor> Builder::host(StringRef function, ArrayRef<Tensor> inputs,
                                  ArrayRef<Type> resultTypes, IntegersRef integers,
                                  ArrayRef<StringRef> texts) {
  Index symbols;
  for (Type type : resultTypes)
    llvm::copy_if(llvm::cast<graph::TensorType>(type).getShape(), std::back_inserter(symbols),
                  [&](Expr size) { return unboundSymbols.erase(size); });
  return tensorsOf(HostOp::create(*this, location, resultTypes, function,
                                  llvm::to_vector_of<Value>(inputs), symbols, integers,
                                  getStrArrayAttr(texts))
                       .getResults());
}

Tensor Builder::fold(Tensor tensor) {
  if (!tensor.type().isInteger() || isString(tensor.type()) ||
      isa_and_nonnull<ConstantOp, SplatOp, IotaOp>(tensor.value().getDefiningOp()))
    return tensor;
  std::optional<Index> elements = known.integers(tensor);
  if (!elements)
    return tensor;
  Tensor folded = integers(*elements, tensor.shape()).cast(tensor.type());
  if (folded.value().getDefiningOp<MapOp>())
    if (std::optional<HostTensor> host = known.constant(folded))
      return constant(std::move(*host));
  return folded;
}

void Builder::addRequirement(Expr value, const std::string &cause) {
  if (known.isNonNegative(-value - 1))
    throw ImportError(cause);
  RequireOp::create(*this, location, value, subject + ": " + cause);
  known.assume(value);
}

} // namespace corbel::importer
