// The inputs of `run` and `bench`, and how they are read from files.

#include "tools/corbel/Inputs.h"

#include <algorithm>
#include <filesystem>
#include <variant>

namespace corbel::cli {

using runtime::Error;
using runtime::Port;
using runtime::PortList;
using runtime::quote;

static bool exists(const std::string &path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

/// Both a name and a path may contain "=", so this takes the reading that makes most sense.
static std::pair<std::optional<std::string>, std::string> splitArgument(const std::string &argument,
                                                                        const PortList &ports) {
  std::pair<std::optional<std::string>, std::string> best = {std::nullopt, argument};
  int bestScore = exists(argument) ? 3 : 0;
  for (size_t at = argument.find('='); at != std::string::npos; at = argument.find('=', at + 1)) {
    std::string name = argument.substr(0, at);
    std::string path = argument.substr(at + 1);
    if (int score = 2 * ports.contains(name) + 2 * exists(path); score > bestScore) {
      best = {name, path};
      bestScore = score;
    }
  }
  return best;
}

/// numpy.savez calls its positional arguments arr_0, arr_1, ...
static bool isPositional(std::string_view name) {
  return name.empty() ||
         (name.starts_with("arr_") && name.find_first_not_of("0123456789", 4) == std::string::npos);
}

/// An archive gives a sequence all its arrays, and any other input one.
static Value read(const InputFile &file, const Port &port) {
  if (!file.isArchive())
    return file.value(typeOf(port));
  std::vector<ArchiveEntry> entries = file.entries();
  if (port.isSequence()) {
    Value sequence = {.isSequence = true};
    for (ArchiveEntry &entry : entries)
      sequence.tensors.push_back(std::move(entry.tensor));
    return sequence;
  }
  const std::string &name = port.tensor.name;
  auto found =
      entries.size() == 1 ? entries.begin() : std::ranges::find(entries, name, &ArchiveEntry::name);
  if (found == entries.end())
    throw Error(CORBEL_ERROR_TENSOR, runtime::printable(file.path), " has ", entries.size(),
                " arrays, and none is named ", quote(name));
  return Value::of(std::move(found->tensor));
}

Inputs readInputs(const runtime::Signature &signature, std::span<const std::string> arguments) {
  const PortList &ports = signature.inputs;
  Inputs inputs(ports.size());
  // How to read a file depends on the input that it goes to.
  using Source = std::variant<InputFile, Tensor>;
  auto place = [&](size_t index, Source source) {
    const Port &port = ports[index];
    if (inputs[index])
      throw Error(CORBEL_ERROR_TENSOR, port.label(), " is given twice");
    auto *file = std::get_if<InputFile>(&source);
    inputs[index] = file ? read(*file, port) : Value::of(std::move(std::get<Tensor>(source)));
    for (Tensor &tensor : inputs[index]->tensors) {
      tensor.interpretAs(port.type());
      if (tensor.isOpaque)
        throw Error(CORBEL_ERROR_TENSOR, port.label(), ": expected ", port.formatType(),
                    ", got an array of a type that NumPy lacks");
    }
  };

  std::vector<Source> unnamed;
  for (const std::string &argument : arguments) {
    auto [name, path] = splitArgument(argument, ports);
    if (name) {
      size_t index = ports.find(*name);
      place(index, InputFile(path));
    } else if (InputFile file(path); !file.isArchive()) {
      unnamed.emplace_back(std::move(file));
    } else {
      for (ArchiveEntry &entry : file.entries()) {
        if (isPositional(entry.name) && !ports.contains(entry.name))
          unnamed.emplace_back(std::move(entry.tensor));
        else
          place(ports.find(entry.name), std::move(entry.tensor));
      }
    }
  }

  auto next = inputs.begin();
  for (Source &source : unnamed) {
    next = std::find(next, inputs.end(), std::nullopt);
    if (next == inputs.end())
      throw Error(CORBEL_ERROR_TENSOR, "too many inputs: the model takes ", ports.size());
    place(next - inputs.begin(), std::move(source));
  }
  return inputs;
}

ValueView viewOf(const std::optional<Value> &value) {
  if (!value || !value->hasValue)
    return std::nullopt;
  std::vector<corbel_tensor> views(value->tensors.size());
  std::ranges::transform(value->tensors, views.begin(), &Tensor::view);
  return views;
}

ValueView viewOf(const runtime::Outputs &outputs, size_t index) {
  corbel_value_info info = outputs.describe(index);
  if (!info.has_value)
    return std::nullopt;
  std::vector<corbel_tensor> tensors(info.tensor_count);
  for (size_t position = 0; position < tensors.size(); ++position)
    tensors[position] = outputs.element(index, position);
  return tensors;
}

void setInputs(runtime::Session &session, const Inputs &inputs) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!inputs[index])
      continue;
    if (ValueView tensors = viewOf(inputs[index]); !tensors)
      session.inputs().setNone(index);
    else if (inputs[index]->isSequence)
      session.inputs().setSequence(index, *tensors);
    else
      session.inputs().set(index, tensors->front());
  }
}

} // namespace corbel::cli
