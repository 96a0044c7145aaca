// RNN, GRU and LSTM. One product projects the inputs of all steps, and a recurrence does the rest:
// its groups are the directions, and its rows the batch.

#include "compiler/import/Checks.h"
#include "compiler/import/ElementTypes.h"
#include "compiler/import/Recurrence.h"
#include "compiler/import/Registry.h"
#include "compiler/import/operators/Activations.h"
#include "compiler/import/operators/Quantization.h"

using namespace llvm;

namespace corbel::importer {
namespace {

/// An activation with the values of its parameters.
struct Choice {
  const Activation *function;
  SmallVector<double, 2> parameters;

  bool operator==(const Choice &) const = default;
  Tensor operator()(Tensor x) const { return (*function)(x, parameters); }
};

/// Those of the first direction, and then those of the second.
SmallVector<Choice> activationsOf(const Node &node, ArrayRef<StringRef> defaults, size_t count) {
  auto names = node.has("activations") ? node.texts("activations") : SmallVector<StringRef>();
  if (names.empty())
    for (size_t i : seq(count))
      names.push_back(defaults[i % defaults.size()]);
  // The default that RNN's schema states is for two directions, whatever the node has.
  check(names.size() == count || names.size() == 2 * defaults.size(),
        "`activations` has {0} entries, not {1}", names.size(), count);
  auto list = map_to_vector(ArrayRef(names).take_front(count),
                            [](StringRef name) { return Choice{&Activation::named(name), {}}; });
  // Each of these lists is used up by the activations that have such a parameter.
  for (auto [position, name] : enumerate(std::array{"activation_alpha", "activation_beta"})) {
    auto given = node.has(name) ? node.reals(name) : SmallVector<double>();
    const double *next = given.begin();
    for (auto &[function, parameters] : list)
      if (position < function->parameters.size())
        parameters.push_back(next != given.end() ? *next++
                                                 : function->parameters[position].fallback);
  }
  return list;
}

/// What the three operators share. Unless said otherwise, a tensor is [steps, directions, batch,
/// columns] or broadcasts to that, with the steps in the order in which they are computed.
class Layer {
public:
  Layer(const Node &node, int64_t gates, ArrayRef<StringRef> defaultActivations)
      : node(node), builder(node.builder), isBatchFirst(node.flag("layout")),
        direction(node.choice("direction", {"forward", "reverse", "bidirectional"})) {
    directions = direction == "bidirectional" ? 2 : 1;
    activations = activationsOf(node, defaultActivations, directions * defaultActivations.size());
    x = node.input(0).withRank(3).widen();
    check(x.isFloat(), "the input is {0}, not a float", nameOf(x.type()));
    x = isBatchFirst ? x.moveAxis(0, 1) : x;
    steps = x.size(0);
    batch = x.size(1);
    hidden = node.has("hidden_size") ? node.positive("hidden_size") : node.input(2).size(-1);
    width = gates * hidden;
    weights = input(2, {directions, width, hidden}).moveAxis(1, 2);
    Tensor biases = input(3, {directions, 2 * width});
    inputBias = biases.slice(1, 0, width);
    stateBias = biases.slice(1, width, width);
    if (Tensor given = node.optionalInput(4))
      lengths = checkedUpTo(given.conformTo(batch), steps).unsqueeze(1);
  }

  /// An optional input is zeros.
  Tensor input(size_t position, ShapeRef shape) const {
    if (position > 2 && !node.optionalInput(position))
      return builder.splat(0, x.type(), shape);
    Tensor given =
        position <= 2 && node.optionalInput(8) ? dequantized(position) : node.input(position);
    checkSameType(node.input(0), given);
    return given.conformTo(shape).widen();
  }

  /// [directions, batch, hidden]
  Tensor initialState(size_t position) const {
    return isBatchFirst ? input(position, {batch, directions, hidden}).moveAxis(0, 1)
                        : input(position, {directions, batch, hidden});
  }

  /// The inputs' share of the gates, with `bias`, which is [directions, width].
  Tensor project(Tensor bias) const {
    Tensor w = input(1, {directions, width, x.size(2)}).merge(0, 2).moveAxis(0, 1);
    Tensor projected = matmul(x, w) + bias.merge(0, 2);
    return turn(projected.split(2, {directions, width}).moveAxis(2, 1));
  }

  /// `count` gates of those along the last axis.
  Tensor gate(Tensor gates, int64_t first, int64_t count = 1) const {
    return gates.slice(-1, first * hidden, count * hidden);
  }

  Tensor activate(size_t number, Tensor input, bool clips = true) const {
    if (clips && node.has("clip"))
      input = clamp(input, -node.real("clip"), node.real("clip"));
    const Choice &first = activations[number],
                 &second = ArrayRef(activations).take_back(activations.size() / directions)[number];
    Tensor result = first(input);
    return first == second ? result
                           : where(equal(positionsAlong(input, 1), 0), result, second(input));
  }

  /// Steps beyond the end of a sequence leave its states as they are.
  Tensor update(Recurrence &loop, size_t state, Tensor next) const {
    return loop.update(state,
                       lengths ? where(turn(isInSequence()), next, loop.previous(state)) : next);
  }

  /// The first of `states` at every step, and then each at the last.
  Results finish(Recurrence &loop, ArrayRef<Tensor> states) const {
    loop.finish(states.take_front(node.hasOutput(0)));
    Results results{Tensor()};
    if (node.hasOutput(0)) {
      Tensor all = turn(loop.all(states.front()));
      all = lengths ? where(isInSequence(), all, 0) : all;
      results[0] = (isBatchFirst ? all.moveAxis(2, 0) : all).cast(node.input(0).type());
    }
    for (Tensor state : states) {
      Tensor last = loop.last(state);
      last = lengths ? where(lengths > 0, last, 0) : last;
      results.push_back((isBatchFirst ? last.moveAxis(0, 1) : last).cast(node.input(0).type()));
    }
    return results;
  }

  int64_t directions;
  Expr steps, batch, hidden, width;
  /// [directions, hidden, width]
  Tensor weights;
  /// [directions, width]
  Tensor inputBias, stateBias;

private:
  /// DynamicQuantizeLSTM's W or R, which is transposed, and has its parameters from input 8 on.
  Tensor dequantized(size_t position) const {
    Tensor codes = node.input(position).withRank(3).moveAxis(1, 2);
    return dequantize(codes, node.input(6 + 2 * position).along(0, codes),
                      node.input(7 + 2 * position).along(0, codes));
  }

  /// In the order of time.
  Tensor isInSequence() const {
    Shape shape{steps, directions, batch, 1};
    return builder.iota(identityMap(shape)[0], shape) < lengths;
  }

  /// From the order of time to the order of computing, or back.
  Tensor turn(Tensor tensor) const {
    Index at = identityMap(tensor.shape());
    Expr isBackward = direction == "reverse" ? 1 : at[1];
    at[0] += isBackward * (steps - 1 - 2 * at[0]);
    return tensor.view(tensor.shape(), at);
  }

  const Node &node;
  Builder &builder;
  bool isBatchFirst;
  StringRef direction;

  SmallVector<Choice> activations;
  /// [steps, batch, inputs]
  Tensor x;
  /// [batch, 1], or null if all sequences are whole.
  Tensor lengths;
};

Results rnn(Node &node) {
  Layer layer(node, 1, {"Tanh"});
  Tensor x = layer.project(layer.inputBias + layer.stateBias);
  Recurrence loop(layer.steps, layer.initialState(5), Recurrence::Rowwise);
  Tensor sum = loop.store(x + matmul(loop.previous(0), layer.weights));
  return layer.finish(loop, layer.update(loop, 0, layer.activate(0, sum)));
}

Results gru(Node &node) {
  Layer layer(node, 3, {"Sigmoid", "Tanh"});
  bool resetsProduct = node.flag("linear_before_reset");
  Tensor x = layer.project(resetsProduct ? layer.inputBias : layer.inputBias + layer.stateBias);
  Recurrence loop(layer.steps, layer.initialState(5), Recurrence::Rowwise);
  Tensor h = loop.previous(0);
  Tensor fromState =
      loop.store(resetsProduct ? matmul(h, layer.weights) + layer.stateBias.unsqueeze(1)
                               : matmul(h, layer.gate(layer.weights, 0, 2)));
  auto gate = [&](int64_t number) {
    return layer.activate(0, layer.gate(x, number) + layer.gate(fromState, number));
  };
  Tensor reset = resetsProduct
                     ? gate(1) * layer.gate(fromState, 2)
                     : loop.store(matmul(loop.store(gate(1) * h), layer.gate(layer.weights, 2)));
  Tensor candidate = layer.activate(1, layer.gate(x, 2) + reset), stays = gate(0);
  return layer.finish(loop, layer.update(loop, 0, (1 - stays) * candidate + stays * h));
}

Results lstm(Node &node) {
  enum Gate : uint8_t { Input, Output, Forget, Cell };
  Layer layer(node, 4, {"Sigmoid", "Tanh", "Tanh"});
  Tensor x = layer.project(layer.inputBias + layer.stateBias);
  Tensor peepholes = layer.input(7, {layer.directions, 3 * layer.hidden}).unsqueeze(1);
  Recurrence loop(layer.steps, {layer.initialState(5), layer.initialState(6)}, Recurrence::Rowwise);
  Tensor gates = loop.store(x + matmul(loop.previous(0), layer.weights));
  auto gate = [&](Gate number, Tensor cell) {
    Tensor sum = layer.gate(gates, number);
    return layer.activate(0,
                          node.optionalInput(7) ? sum + layer.gate(peepholes, number) * cell : sum);
  };
  Tensor c = loop.previous(1), input = gate(Input, c);
  Tensor remembered = (node.flag("input_forget") ? 1 - input : gate(Forget, c)) * c;
  c = layer.update(loop, 1, remembered + input * layer.activate(1, layer.gate(gates, Cell)));
  // As in ONNX Runtime, `clip` bounds the gates but not the cell.
  Tensor output = gate(Output, c);
  Tensor h = layer.update(loop, 0, output * layer.activate(2, c, /*clips=*/false));
  return layer.finish(loop, {h, c});
}

} // namespace

void addRecurrent(Registry &registry) {
  registry.add("RNN", 1, rnn);
  registry.add("GRU", 1, gru);
  registry.add("LSTM", 1, lstm);
  registry.add("com.microsoft.DynamicQuantizeLSTM", 1, lstm, "computed in float32");
}

} // namespace corbel::importer
