// The inputs of `run` and `bench`: read from files, or made up.

#include "tools/corbel/Inputs.h"

#include "runtime/support/ElementType.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <random>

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

static Tensor select(std::vector<FileEntry> entries, const std::string &name,
                     const std::string &path) {
  auto found =
      entries.size() == 1 ? entries.begin() : std::ranges::find(entries, name, &FileEntry::name);
  if (found == entries.end())
    throw Error(CORBEL_ERROR_TENSOR, runtime::printable(path), " has ", entries.size(),
                " arrays, and none is named ", quote(name));
  return std::move(found->tensor);
}

Inputs readInputs(const runtime::Signature &signature, std::span<const std::string> arguments) {
  const PortList &ports = signature.inputs;
  Inputs inputs(ports.size());
  auto place = [&](size_t index, Tensor tensor) {
    if (inputs[index])
      throw Error(CORBEL_ERROR_TENSOR, ports[index].label(), " is given twice");
    inputs[index] = std::move(tensor);
  };

  std::vector<Tensor> unnamed;
  for (const std::string &argument : arguments) {
    auto [name, path] = splitArgument(argument, ports);
    if (name) {
      size_t index = ports.find(*name);
      place(index, select(readTensorFile(path), *name, path));
      continue;
    }
    for (FileEntry &entry : readTensorFile(path)) {
      if (isPositional(entry.name) && !ports.contains(entry.name))
        unnamed.push_back(std::move(entry.tensor));
      else
        place(ports.find(entry.name), std::move(entry.tensor));
    }
  }

  auto next = inputs.begin();
  for (Tensor &tensor : unnamed) {
    next = std::find(next, inputs.end(), std::nullopt);
    if (next == inputs.end())
      throw Error(CORBEL_ERROR_TENSOR, "too many inputs: the model takes ", ports.size());
    *next = std::move(tensor);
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
  const std::vector<std::string> &names = signature.entry.symbols;
  std::vector<int64_t> symbols(names.size(), 1);
  for (const auto &[name, size] : dims) {
    if (std::ranges::count(names, name) == 0)
      throw Error(CORBEL_ERROR_ARGUMENT, "the model has no symbolic dimension named ", quote(name),
                  "; it has ", names.empty() ? "none" : runtime::join(names, quote));
    for (size_t index = 0; index < names.size(); ++index)
      if (names[index] == name)
        symbols[index] = size;
  }

  runtime::Shapes shapes(signature.entry);
  for (size_t index = 0; index < symbols.size(); ++index)
    shapes.bind(index, symbols[index]);
  std::mt19937_64 random; // NOLINT(bugprone-random-generator-seed): runs must be comparable.
  Inputs inputs;
  for (const Port &port : signature.inputs) {
    std::vector<int64_t> shape;
    shape.reserve(port.dims.size());
    for (uint32_t dim : port.tensor.dims)
      shape.push_back(shapes.find(dim).value_or(-1));
    Tensor tensor(port.type(), shape);
    fill(port, tensor.bytes(), random);
    inputs.emplace_back(std::move(tensor));
  }
  return inputs;
}

void setInputs(runtime::Session &session, const Inputs &inputs) {
  for (size_t index = 0; index < inputs.size(); ++index)
    if (inputs[index])
      session.inputs().set(index, inputs[index]->view());
}

} // namespace corbel::cli
