// Reads a node's operands and attributes.

#include "compiler/import/Node.h"

#include "compiler/import/ElementTypes.h"
#include "compiler/import/Scope.h"

using namespace mlir;

namespace corbel::importer {

using Attribute = onnx::AttributeProto;

[[noreturn]] static void failUnknown(StringRef role) {
  fail("`{0}` depends on data, which is not supported; it must follow from constants and input "
       "shapes",
       role);
}

Node::Node(Scope &scope, const onnx::NodeProto &proto)
    : builder(scope.model.builder), opset(scope.opsets.lookup(domainOf(proto.domain()))),
      scope(scope), proto(proto) {
  for (const std::string &name : proto.input())
    tensors.push_back(operands.emplace_back(name.empty() ? Datum() : scope.lookup(name)).tensor);
  for (const Attribute &attribute : proto.attribute()) {
    const std::string &reference = attribute.ref_attr_name();
    if (const Attribute *value =
            reference.empty() ? &attribute : scope.attributes.lookup(reference))
      attributes[attribute.name()] = value;
  }
}

Datum Node::datum(size_t position) const {
  return position < operands.size() ? operands[position] : Datum();
}

ArrayRef<Datum> Node::data(size_t first) const {
  first = std::min(first, operands.size());
  for (size_t position : llvm::seq(first, operands.size()))
    check(bool(operands[position]), "input {0} is missing", position);
  return ArrayRef(operands).drop_front(first);
}

Tensor Node::input(size_t position) const {
  return datum(position).asTensor("input " + std::to_string(position));
}

Tensor Node::optionalInput(size_t position) const {
  return datum(position) ? input(position) : Tensor();
}

ArrayRef<Tensor> Node::inputs() const {
  for (size_t position : llvm::seq(std::max<size_t>(operands.size(), 1)))
    input(position);
  return tensors;
}

size_t Node::outputCount() const { return proto.output_size(); }

bool Node::hasOutput(size_t position) const {
  return position < outputCount() && !proto.output(int(position)).empty();
}

Index Node::symbolicInput(size_t position, StringRef role, Interval range) const {
  Tensor tensor = input(position);
  check(tensor.type().isInteger(), "`{0}` is {1}, not an integer", role, nameOf(tensor.type()));
  if (std::optional<Index> elements = builder.known.integers(tensor))
    return *elements;
  std::optional<HostTensor> host = builder.known.constant(tensor);
  if (!host)
    return builder.read(tensor, range, role);
  return llvm::map_to_vector<4>(llvm::seq(host->size()),
                                [&](int64_t offset) { return Expr(host->integerAt(offset)); });
}

bool Node::isFixed(size_t position) const {
  Tensor tensor = optionalInput(position);
  if (!tensor || builder.known.isConstant(tensor) || product(tensor.shape()) == 0)
    return true;
  std::optional<Index> elements = builder.known.integers(tensor);
  return elements && llvm::all_of(*elements, std::mem_fn(&Expr::isConstant));
}

Integers Node::integerInput(size_t position, StringRef role) const {
  size_t symbols = builder.symbolCount();
  return llvm::map_to_vector(symbolicInput(position, role), [&](Expr element) {
    if (builder.isNewer(element, symbols))
      failUnknown(role);
    check(element.isConstant(),
          "`{0}` depends on an input's shape, as {1}, which is not supported; fix it with --dim",
          role, element);
    return element.offset();
  });
}

Shape Node::shapeInput(size_t position, StringRef role) const {
  Shape shape = symbolicInput(position, role, Expr::anySize);
  for (Expr size : shape)
    builder.require(size, "`{0}` has the negative size {1}", role, size);
  checkSize(shape, builder.getI8Type());
  return shape;
}

SmallVector<Fraction> Node::fractionInput(size_t position, StringRef role) const {
  Tensor tensor = input(position);
  if (auto elements = builder.known.elementsOf(tensor))
    return llvm::to_vector(*elements);
  return llvm::map_to_vector(realInput(position, role), [&](double value) {
    std::optional<Fraction> fraction = simplestFraction(value, tensor.type());
    check(fraction.has_value(), "`{0}` has {1:e}, which is out of range", role, value);
    return *fraction;
  });
}

SmallVector<double> Node::realInput(size_t position, StringRef role) const {
  std::optional<HostTensor> host = builder.known.constant(input(position));
  if (!host)
    failUnknown(role);
  return llvm::map_to_vector(llvm::seq(host->size()),
                             [&](int64_t offset) { return host->floatAt(offset); });
}

std::optional<Index> Node::symbolicList(StringRef name, size_t position, int64_t since) const {
  if (opset < since)
    return has(name) ? std::optional(llvm::to_vector_of<Expr, 4>(integers(name))) : std::nullopt;
  return optionalInput(position) ? std::optional(symbolicInput(position, name)) : std::nullopt;
}

std::optional<Integers> Node::integerList(StringRef name, size_t position, int64_t since) const {
  if (opset < since)
    return has(name) ? std::optional(integers(name)) : std::nullopt;
  return optionalInput(position) ? std::optional(integerInput(position, name)) : std::nullopt;
}

const Attribute &Node::attribute(StringRef name, int type) const {
  const Attribute *found = attributes.lookup(name);
  check(found, "the attribute `{0}` is missing", name);
  if (found->type() != type && found->type() != Attribute::UNDEFINED)
    fail("the attribute `{0}` is of type {1}, not {2}", name,
         Attribute::AttributeType_Name(found->type()),
         Attribute::AttributeType_Name(Attribute::AttributeType(type)));
  return *found;
}

int64_t Node::integer(StringRef name, std::optional<int64_t> fallback) const {
  return fallback && !has(name) ? *fallback : attribute(name, Attribute::INT).i();
}

int64_t Node::positive(StringRef name, std::optional<int64_t> fallback) const {
  int64_t value = integer(name, fallback);
  check(value > 0 && value <= INT32_MAX, "`{0}` is {1}, which is not from 1 to {2}", name, value,
        INT32_MAX);
  return value;
}

double Node::real(StringRef name, std::optional<double> fallback) const {
  return fallback && !has(name) ? *fallback : attribute(name, Attribute::FLOAT).f();
}

StringRef Node::text(StringRef name) const { return attribute(name, Attribute::STRING).s(); }

Integers Node::integers(StringRef name) const {
  return llvm::to_vector(attribute(name, Attribute::INTS).ints());
}

SmallVector<double> Node::reals(StringRef name) const {
  return llvm::to_vector_of<double>(attribute(name, Attribute::FLOATS).floats());
}

Integers Node::integers(StringRef name, size_t count, int64_t fallback) const {
  Integers list = has(name) ? integers(name) : Integers();
  if (list.empty())
    list.assign(count, fallback);
  check(list.size() == count, "`{0}` has {1} entries, not {2}", name, list.size(), count);
  return list;
}

StringRef Node::choice(StringRef name, ArrayRef<StringRef> choices) const {
  StringRef chosen = has(name) && !text(name).empty() ? text(name) : choices.front();
  if (!llvm::is_contained(choices, chosen))
    fail("`{0}` is {1}; the supported values are {2}", name, quote(chosen),
         llvm::join(choices, ", "));
  return chosen;
}

Type Node::type(StringRef name, Type fallback) const {
  if (fallback && integer(name, 0) == 0)
    return fallback;
  return elementType(builder.getContext(), integer(name));
}

Tensor Node::tensor(StringRef name) const {
  if (has(name) && attributes.lookup(name)->has_sparse_tensor())
    return scope.constant(attribute(name, Attribute::SPARSE_TENSOR).sparse_tensor());
  return scope.constant(attribute(name, Attribute::TENSOR).t());
}

Form Node::form(StringRef name) const {
  return Form::of(builder.getContext(), attribute(name, Attribute::TYPE_PROTO).tp());
}

SmallVector<StringRef> Node::texts(StringRef name) const {
  return llvm::to_vector_of<StringRef>(attribute(name, Attribute::STRINGS).strings());
}

Data Node::inlineGraph(StringRef name, ArrayRef<Datum> arguments) const {
  return scope.inlineGraph(attribute(name, Attribute::GRAPH).g(), arguments);
}

} // namespace corbel::importer
