// Takes sequences and optionals apart into tensors, and puts them together again.

#include "compiler/import/Datum.h"

#include "compiler/import/ElementTypes.h"
#include "compiler/import/onnx-ml.pb.h"

namespace corbel::importer {

static bool isAbsent(const Datum &datum) {
  return datum.presence && datum.presence.builder().known.integers(datum.presence) == Index{0};
}

Tensor Datum::asTensor(llvm::StringRef role) const {
  if (!tensor || presence)
    fail("{0} is {1}, not a tensor", role, *this ? Form::of(*this).str() : "missing");
  return tensor;
}

const Sequence &Datum::asSequence(llvm::StringRef role) const {
  if (!sequence || presence)
    fail("{0} is {1}, not a sequence", role, *this ? Form::of(*this).str() : "missing");
  return *sequence;
}

Form Form::of(const Datum &datum) {
  bool isOptional = bool(datum.presence);
  if (datum.sequence)
    return {datum.sequence->type(), isOptional, true, datum.sequence->pattern()};
  return {datum.tensor.type(),
          isOptional,
          false,
          {isAbsent(datum), Integers(datum.tensor.rank(), Pattern::anySize)}};
}

Form Form::of(mlir::MLIRContext *context, const onnx::TypeProto &declared) {
  Form form;
  const onnx::TypeProto *type = &declared;
  form.isOptional = type->has_optional_type();
  if (form.isOptional)
    type = &type->optional_type().elem_type();
  form.isSequence = type->has_sequence_type();
  if (form.isSequence)
    type = &type->sequence_type().elem_type();
  check(type->has_tensor_type(), "only tensors, sequences of them and optionals are supported");
  form.type = elementType(context, type->tensor_type().elem_type());
  if (type->tensor_type().has_shape())
    form.pattern.sizes =
        llvm::map_to_vector(type->tensor_type().shape().dim(), [](const auto &size) {
          return size.has_dim_value() && size.dim_value() >= 0 ? size.dim_value()
                                                               : Pattern::anySize;
        });
  return form;
}

std::optional<Form> Form::join(const Form &other) const {
  bool ranksDiffer =
      !isSequence && !pattern.isEmpty && !other.pattern.isEmpty && pattern != other.pattern;
  if (type != other.type || isSequence != other.isSequence || ranksDiffer)
    return std::nullopt;
  return Form{type, isOptional || other.isOptional, isSequence, pattern.join(other.pattern)};
}

std::string Form::str() const {
  std::string text = isOptional ? "an optional " : "a ";
  text += (isSequence ? "sequence of " : "tensor of ") + nameOf(type);
  if (!isSequence && pattern.sizes)
    text += " with rank " + std::to_string(pattern.sizes->size());
  return text;
}

Datum Form::absent(Builder &builder) const {
  Shape empty(pattern.sizes.value_or(Integers()).size(), 0);
  Datum datum = isSequence ? Datum(Sequence(builder, type)) : Datum(builder.splat(0, type, empty));
  datum.presence = builder.splat(0, builder.getI1Type());
  return datum;
}

void Form::flatten(const Datum &datum, Tensors &parts) const {
  if (datum.sequence) {
    auto [elements, layout] = datum.sequence->stored();
    parts.append({elements, layout});
  } else {
    parts.push_back(isAbsent(datum) ? absent(datum.tensor.builder()).tensor : datum.tensor);
  }
  Builder &builder = parts.back().builder();
  if (isOptional)
    parts.insert(parts.end() - (isSequence ? 2 : 1),
                 datum.presence ? datum.presence : builder.splat(1, builder.getI1Type()));
}

Datum Form::assemble(llvm::ArrayRef<Tensor> &parts) const {
  Tensor presence = isOptional ? parts.consume_front() : Tensor();
  Datum datum = parts.consume_front();
  if (isSequence)
    datum = Sequence(datum.tensor, parts.consume_front(), pattern);
  datum.presence = presence;
  return datum;
}

Tensors flattenAll(llvm::ArrayRef<Form> forms, llvm::ArrayRef<Datum> data) {
  Tensors parts;
  for (auto [form, datum] : llvm::zip_equal(forms, data))
    form.flatten(datum, parts);
  return parts;
}

Data assembleAll(llvm::ArrayRef<Form> forms, llvm::ArrayRef<Tensor> parts) {
  Data data;
  for (const Form &form : forms)
    data.push_back(form.assemble(parts));
  llvm::append_range(data, parts);
  return data;
}

} // namespace corbel::importer
