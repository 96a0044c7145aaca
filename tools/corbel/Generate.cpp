// Makes up the inputs that a user has not given.

#include "tools/corbel/Generate.h"

#include "runtime/support/ElementType.h"
#include "tools/corbel/Sizes.h"

#include <algorithm>
#include <cstring>
#include <random>

namespace corbel::cli {
namespace {

using runtime::Error;
using runtime::Port;
using runtime::Signature;

/// How bold the values are.
struct Recipe {
  /// Of the usual sizes.
  int64_t divisor;
  /// Indices are less than this.
  int64_t indexLimit;
  /// Whether floats stay in [0.5, 1), where no logarithm or quotient goes wrong.
  bool isPositive;
};

/// A table of positions may be shorter than the usual length. The last makes every size 1.
constexpr std::array<int64_t, 4> divisors = {1, 4, 16, INT64_MAX};
/// A vocabulary, an alphabet, some classes, a flag, and the one index that every table has.
constexpr std::array<int64_t, 5> indexLimits = {1000, 100, 10, 2, 1};

struct FloatFormat {
  /// The encoding of 1.0.
  uint64_t one;
  unsigned mantissaBits, bits;

  uint64_t sign() const { return uint64_t(1) << (bits - 1); }
  uint64_t infinity() const { return sign() - (uint64_t(1) << mantissaBits); }
};

std::optional<FloatFormat> floatFormat(corbel_type type) {
  switch (type) {
  case CORBEL_FLOAT16:
    return {{0x3c00, 10, 16}};
  case CORBEL_BFLOAT16:
    return {{0x3f80, 7, 16}};
  case CORBEL_FLOAT32:
  case CORBEL_COMPLEX64:
    return {{0x3f800000, 23, 32}};
  case CORBEL_FLOAT64:
  case CORBEL_COMPLEX128:
    return {{0x3ff0000000000000, 52, 64}};
  default:
    return std::nullopt;
  }
}

bool isInteger(corbel_type type) {
  return (type >= CORBEL_UINT8 && type <= CORBEL_INT64) || type == CORBEL_UINT32 ||
         type == CORBEL_UINT64;
}

bool hasNaN(const corbel_tensor &tensor) {
  std::optional<FloatFormat> format = floatFormat(tensor.type);
  for (size_t offset = 0; format && offset < tensor.bytes; offset += format->bits / 8) {
    uint64_t bits = 0;
    std::memcpy(&bits, static_cast<const std::byte *>(tensor.data) + offset, format->bits / 8);
    if ((bits & ~format->sign()) > format->infinity())
      return true;
  }
  return false;
}

class Generator {
public:
  // NOLINTNEXTLINE(bugprone-random-generator-seed): runs must be comparable.
  Generator(const Signature &signature, const Dims &dims, Recipe recipe)
      : signature(signature), recipe(recipe), sizes(chooseSizes(signature, dims, recipe.divisor)) {}

  Value generate(const Port &port) {
    std::vector<int64_t> shape = shapeOf(port);
    Tensor tensor(port.type(), shape);
    std::span<std::byte> bytes = tensor.bytes();
    if (port.type() == CORBEL_STRING) {
      std::fill_n(reinterpret_cast<corbel_string *>(bytes.data()),
                  bytes.size() / sizeof(corbel_string), corbel_string{"0", 1});
    } else {
      Elements elements = elementsOf(port, shape);
      size_t size = runtime::typeInfo(port.type()).alignment;
      for (size_t index = 0; index < bytes.size() / size; ++index) {
        uint64_t bits = elements(index);
        std::memcpy(&bytes[index * size], &bits, size);
      }
    }
    Value value = Value::of(std::move(tensor));
    value.isSequence = port.isSequence();
    return value;
  }

  /// Whether another limit could give other values.
  bool usedIndexLimit = false;

private:
  /// Gives the bits of each element, in order.
  using Elements = std::function<uint64_t(size_t index)>;

  static Elements all(uint64_t bits) {
    return [=](size_t) { return bits; };
  }

  std::vector<int64_t> shapeOf(const Port &port) {
    std::vector<int64_t> shape;
    shape.reserve(port.tensor.dims.size());
    for (uint32_t dim : port.tensor.dims)
      shape.push_back(sizes.shapes.find(dim).value_or(-1));
    return shape;
  }

  /// Of the first batch of sequences: its symbolic axis, or else its second.
  int64_t sequenceLength() {
    for (const Port &port : signature.inputs) {
      if (port.dims.size() < 2)
        continue;
      auto symbolic = std::find(port.dims.begin() + 1, port.dims.end(), -1);
      if (symbolic != port.dims.end())
        return shapeOf(port)[symbolic - port.dims.begin()];
      return sizes.length.value_or(port.dims[1]);
    }
    return sizes.length.value_or(1);
  }

  Elements elementsOf(const Port &port, std::span<const int64_t> shape) {
    Words name(port.tensor.name);
    std::optional<FloatFormat> format = floatFormat(port.type());
    // A mask hides nothing. One of padding marks what is hidden, and others what is seen.
    if (name.has({"mask*"}))
      return all(name.has({"pad*"}) ? 0 : format ? format->one : 1);
    if (port.type() == CORBEL_BOOL)
      return all(!name.has({"cache", "past"}) || sizes.past > 0);
    // Repeated steps on one batch would diverge.
    if (!signature.states.empty() && port.tensor.name == "learning_rate")
      return all(0);
    // A few numbers of a fixed count are settings, such as a scale, a threshold or a shape.
    bool isSetting = shape.empty() || (shape.size() == 1 && port.dims.size() == 1 &&
                                       port.dims[0] >= 0 && port.dims[0] <= 8);
    if (format)
      return floats(*format, recipe.isPositive || isSetting);
    return isInteger(port.type()) ? integers(port, name, shape, isSetting) : all(0);
  }

  /// In [0.5, 1), or else of either sign and in any of the four binades below 1.
  Elements floats(FloatFormat format, bool isPositive) {
    unsigned randomBits = format.mantissaBits + (isPositive ? 0 : 2);
    return [=, this](size_t) {
      uint64_t draw = random();
      return (format.one - 1 - (draw >> (64 - randomBits))) |
             (!isPositive && draw % 2 != 0 ? format.sign() : 0);
    };
  }

  Elements integers(const Port &port, const Words &name, std::span<const int64_t> shape,
                    bool isSetting) {
    usedIndexLimit = true;
    if (recipe.indexLimit == 1 || name.has({"type*", "segment*", "offset*"}))
      return all(0);
    if (name.has({"pos", "position*"})) {
      size_t count = shape.empty() ? 1 : shape.back();
      return [count, past = sizes.past](size_t index) { return past + index % count; };
    }
    if (name.has({"len", "lens", "length*", "seqlen*"})) {
      if (name.has({"past"}))
        return all(sizes.past);
      // GroupQueryAttention's `seqlens_k` is the position of the last key.
      if (name.has({"total", "k"}))
        return all(sizes.past + sequenceLength() - name.has({"k"}));
      return all(sequenceLength());
    }
    if (name.has({"sr", "rate"}))
      return all(16000);
    if (isSetting || name.has({"shape*", "size*"}))
      return all(1);
    int64_t limit = recipe.indexLimit;
    if (port.type() == CORBEL_UINT8 || port.type() == CORBEL_INT8)
      limit = std::min<int64_t>(limit, 256);
    return [limit, this](size_t) { return random() % limit; };
  }

  const Signature &signature;
  Recipe recipe;
  Sizes sizes;
  std::mt19937_64 random;
};

/// Adds the sizes that the given inputs have. One that does not fit is left for the run to refuse.
Dims withSizesOf(const Inputs &inputs, const Signature &signature, Dims dims) {
  size_t askedCount = dims.size();
  for (const Signature::SymbolUse &use : signature.symbolUses) {
    const std::optional<Value> &value = inputs[use.port];
    if (!value || !value->hasValue || value->isSequence)
      continue;
    const Port &port = signature.inputs[use.port];
    corbel_tensor tensor = value->tensors.front().view();
    if (port.isSequence() || tensor.rank != port.dims.size())
      continue;
    const std::string &symbol = signature.entry.symbols[use.symbol];
    for (const auto &[name, size] : std::span(dims).first(askedCount))
      if (name == symbol && size != tensor.dims[use.axis])
        throw Error(CORBEL_ERROR_ARGUMENT, runtime::printable(name), " cannot be ", size,
                    ": it is ", tensor.dims[use.axis], " in the given ", port.label());
    dims.emplace_back(symbol, tensor.dims[use.axis]);
  }
  return dims;
}

} // namespace

Trial runOnce(std::shared_ptr<const runtime::Model> model, unsigned threads) {
  return [model = std::move(model), threads](const Inputs &inputs) {
    runtime::Session session(model, {threads});
    setInputs(session, inputs);
    session.run();
    for (size_t index = 0; index < model->signature.outputs.size(); ++index)
      if (ValueView tensors = viewOf(session.outputs(), index))
        if (std::ranges::any_of(*tensors, hasNaN))
          return false;
    return true;
  };
}

std::vector<bool> generateInputs(const Signature &signature, Inputs &inputs, const Dims &dims,
                                 const Trial &trial) {
  bool anyIsGiven = std::ranges::any_of(inputs, &std::optional<Value>::has_value);
  std::vector<bool> isGenerated(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index)
    isGenerated[index] = !inputs[index] && !(anyIsGiven && signature.inputs[index].isOptional());
  Dims fixed = withSizesOf(inputs, signature, dims);
  if (std::ranges::count(isGenerated, true) == 0) {
    chooseSizes(signature, fixed); // It refuses a name that the model lacks.
    return isGenerated;
  }

  bool usesIndexLimit = false;
  auto attempt = [&](Recipe recipe) {
    Generator generator(signature, fixed, recipe);
    for (size_t index = 0; index < inputs.size(); ++index)
      if (isGenerated[index])
        inputs[index] = generator.generate(signature.inputs[index]);
    usesIndexLimit = generator.usedIndexLimit;
    return trial(inputs);
  };
  std::optional<Error> firstError;
  for (int64_t divisor : divisors)
    for (int64_t limit : indexLimits) {
      for (bool isPositive : {false, true})
        try {
          if (attempt({divisor, limit, isPositive}) || isPositive)
            return isGenerated;
        } catch (const Error &error) {
          if (error.status != CORBEL_ERROR_TENSOR && error.status != CORBEL_ERROR_FAULT)
            throw;
          if (!firstError)
            firstError = error;
        }
      if (!usesIndexLimit)
        break;
    }
  throw Error(firstError->status, firstError->what(), "; ", anyIsGiven ? "some" : "the",
              " inputs were generated: choose other sizes, or give ", "real ones with --input");
}

} // namespace corbel::cli
