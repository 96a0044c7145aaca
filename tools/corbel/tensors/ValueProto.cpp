// ONNX's SequenceProto and OptionalProto, of tensors.

#include "tools/corbel/tensors/WireFormat.h"

namespace corbel::cli {
namespace {

/// The two messages number their fields and their kinds alike.
enum FieldNumber : uint8_t { Name = 1, ElementKind = 2, TensorValue = 3, SequenceValue = 5 };
enum Kind : uint8_t { Nothing = 0, OfTensor = 1, OfSequence = 3 };

/// Not so a TensorProto, which has dimensions in the name's place, or data in other fields.
bool isContainer(std::string_view message) {
  bool fits = true;
  wire::forEachField(message, [&](const wire::Field &field) {
    if (field.number == ElementKind)
      fits &= field.bytes.size() == 1 && field.bytes.front() <= OfSequence;
    else
      fits &=
          field.type == wire::LengthDelimited &&
          (field.number == Name || field.number == TensorValue || field.number == SequenceValue);
  });
  return fits;
}

std::optional<std::string_view> findField(std::string_view message, FieldNumber number) {
  std::optional<std::string_view> found;
  wire::forEachField(message, number, [&](std::string_view bytes) { found = bytes; });
  return found;
}

} // namespace

Value parseValueProto(std::string_view message, ValueType type) {
  Value value = {.isSequence = type.isSequence};
  // An optional's content may also come by itself.
  if (type.isOptional && isContainer(message)) {
    std::optional<std::string_view> tensor = findField(message, TensorValue);
    std::optional<std::string_view> sequence = findField(message, SequenceValue);
    if (!tensor && !sequence)
      return {.hasValue = false};
    value.isSequence = type.isSequence || sequence;
    message = sequence ? *sequence : type.isSequence ? message : *tensor;
  }
  if (!value.isSequence) {
    value.tensors.push_back(parseTensorProto(message));
    return value;
  }
  if (!isContainer(message) || findField(message, SequenceValue))
    throw badFile("it is not an ONNX SequenceProto of tensors");
  wire::forEachField(message, TensorValue, [&](std::string_view tensor) {
    value.tensors.push_back(parseTensorProto(tensor));
  });
  return value;
}

wire::Message valueProto(std::string_view name, ValueType type, const ValueView &tensors) {
  if (!type.isOptional && !type.isSequence)
    return tensorProto(name, tensors->front());
  wire::Message message;
  message.addBytes(Name, name);
  if (!tensors) {
    message.addNumber(ElementKind, Nothing);
  } else if (type.isOptional && type.isSequence) {
    message.addNumber(ElementKind, OfSequence);
    message.addMessage(SequenceValue, valueProto("", {.isSequence = true}, tensors));
  } else {
    message.addNumber(ElementKind, OfTensor);
    for (const corbel_tensor &tensor : *tensors)
      message.addMessage(TensorValue, tensorProto("", tensor));
  }
  return message;
}

} // namespace corbel::cli
