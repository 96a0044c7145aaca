// The inputs of `run` and `bench`: read from files, or made up.

#include "tools/corbel/Inputs.h"

#include "runtime/artifact/Steps.h"
#include "runtime/support/ElementType.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <random>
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

namespace {
struct FloatFormat {
  /// The encoding of 1.0.
  uint64_t one;
  unsigned mantissaBits;
};
} // namespace

static std::optional<FloatFormat> floatFormat(corbel_type type) {
  switch (type) {
  case CORBEL_FLOAT16:
    return {{0x3c00, 10}};
  case CORBEL_BFLOAT16:
    return {{0x3f80, 7}};
  case CORBEL_FLOAT32:
  case CORBEL_COMPLEX64:
    return {{0x3f800000, 23}};
  case CORBEL_FLOAT64:
  case CORBEL_COMPLEX128:
    return {{0x3ff0000000000000, 52}};
  default:
    return std::nullopt;
  }
}

/// A mask is all ones, so that it hides nothing. Other floats are random in [0.5, 1), where no
/// logarithm or quotient goes wrong. All else is zero, the one index that every table has.
static void fill(const Port &port, std::span<std::byte> bytes, std::mt19937_64 &random) {
  if (port.type() == CORBEL_STRING) {
    std::fill_n(reinterpret_cast<corbel_string *>(bytes.data()),
                bytes.size() / sizeof(corbel_string), corbel_string{"0", 1});
    return;
  }
  std::string name = port.tensor.name;
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  bool isMask = port.type() == CORBEL_BOOL || name.find("mask") != std::string::npos;
  std::optional<FloatFormat> format = floatFormat(port.type());

  size_t scalarSize = runtime::typeInfo(port.type()).alignment;
  for (size_t offset = 0; offset < bytes.size(); offset += scalarSize) {
    uint64_t bits = isMask ? 1 : 0;
    if (format)
      bits = isMask ? format->one : format->one - 1 - (random() >> (64 - format->mantissaBits));
    std::memcpy(&bytes[offset], &bits, scalarSize);
  }
}

Inputs generateInputs(const runtime::Signature &signature,
                      std::span<const std::pair<std::string, int64_t>> dims) {
  runtime::Shapes shapes(signature.entry);
  std::vector<std::string> names;
  std::vector<bool> isInputSymbol = artifact::findInputSymbols(signature.entry);
  for (size_t symbol = 0; symbol < isInputSymbol.size(); ++symbol) {
    if (!isInputSymbol[symbol])
      continue;
    names.push_back(signature.entry.symbols[symbol]);
    shapes.bind(symbol, 1);
    for (const auto &[name, size] : dims)
      if (name == names.back())
        shapes.bind(symbol, size);
  }
  for (const auto &[name, size] : dims)
    if (std::ranges::count(names, name) == 0)
      throw Error(CORBEL_ERROR_ARGUMENT, "the model has no symbolic dimension named ", quote(name),
                  "; it has ", names.empty() ? "none" : runtime::join(names, quote));
  std::mt19937_64 random; // NOLINT(bugprone-random-generator-seed): runs must be comparable.
  Inputs inputs;
  for (const Port &port : signature.inputs) {
    std::vector<int64_t> shape;
    shape.reserve(port.dims.size());
    for (uint32_t dim : port.tensor.dims)
      shape.push_back(shapes.find(dim).value_or(-1));
    Tensor tensor(port.type(), shape);
    fill(port, tensor.bytes(), random);
    inputs.emplace_back(Value::of(std::move(tensor)))->isSequence = port.isSequence();
  }
  return inputs;
}

ValueView viewOf(const Value &value) {
  if (!value.hasValue)
    return std::nullopt;
  std::vector<corbel_tensor> views(value.tensors.size());
  std::ranges::transform(value.tensors, views.begin(), &Tensor::view);
  return views;
}

void setInputs(runtime::Session &session, const Inputs &inputs) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!inputs[index])
      continue;
    if (ValueView tensors = viewOf(*inputs[index]); !tensors)
      session.inputs().setNone(index);
    else if (inputs[index]->isSequence)
      session.inputs().setSequence(index, *tensors);
    else
      session.inputs().set(index, tensors->front());
  }
}

} // namespace corbel::cli
