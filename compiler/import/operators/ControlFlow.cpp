// If, Loop and Scan.

#include "compiler/import/Import.h"
#include "compiler/import/Registry.h"
#include "compiler/import/Repeat.h"

namespace corbel::importer {
namespace {

/// 1 or 0.
Expr truthOf(Tensor condition, llvm::StringRef role) {
  Builder &builder = condition.builder();
  condition = condition.scalar().cast(builder.getI1Type());
  std::optional<Expr> known = builder.known.element(condition, 0);
  return known ? *known : builder.read(condition, {0, 1}, role).front();
}

/// One side of an If, which is taken where `condition` is not negative.
struct Branch {
  Branch(const Node &node, llvm::StringRef name, Expr condition)
      : body(node.builder), condition(condition) {
    try {
      node.builder.guesses.search([&] {
        body.clear();
        body.build([&] {
          node.builder.known.assume(condition);
          results = node.inlineGraph(name);
        });
      });
    } catch (const ImportError &error) {
      failure = error;
    }
  }

  /// Makes this the only way on: a run that would go the other way fails with `cause`.
  Data insist(Builder &builder, llvm::StringRef cause) {
    graph::RequireOp::create(builder, builder.location, condition,
                             builder.subject + ": " + cause.str())
        ->setAttr(warningAttribute, builder.getUnitAttr());
    builder.known.assume(condition);
    body.commit();
    return results;
  }

  Tensors flattened(llvm::ArrayRef<Form> forms) {
    Tensors parts;
    body.build([&] { parts = flattenAll(forms, results); });
    return parts;
  }

  Body body;
  Expr condition;
  Data results;
  std::optional<ImportError> failure;
};

Data conditional(Node &node) {
  Builder &builder = node.builder;
  Expr truth = truthOf(node.input(0), "cond");
  if (Expr isTrue = builder.known.less(0, truth); isTrue.isConstant())
    return node.inlineGraph(isTrue == 1 ? "then_branch" : "else_branch");

  // A branch need only make sense for the inputs that reach it.
  Branch then(node, "then_branch", truth - 1), otherwise(node, "else_branch", -truth);
  if (then.failure && otherwise.failure)
    throw ImportError(*then.failure);
  if (then.failure)
    return otherwise.insist(builder, then.failure->what());
  if (otherwise.failure)
    return then.insist(builder, otherwise.failure->what());

  check(then.results.size() == otherwise.results.size(), "the branches have {0} and {1} outputs",
        then.results.size(), otherwise.results.size());
  Forms forms;
  for (auto [position, a, b] : llvm::enumerate(then.results, otherwise.results)) {
    Form first = Form::of(a), second = Form::of(b);
    if (std::optional<Form> both = first.join(second)) {
      forms.push_back(*both);
      continue;
    }
    std::string cause = llvm::formatv("output {0} is {1} in one branch and {2} in the other",
                                      position, first.str(), second.str());
    check(first.type == second.type && first.isSequence == second.isSequence, "{0}", cause);
    // PyTorch writes this for `squeeze` of a dynamic size. What follows usually suits only one
    // rank.
    Branch &guess = node.guess() ? then : otherwise;
    return guess.insist(builder, cause +
                                     ", so the model is compiled for one of them alone; fix the "
                                     "dimensions that decide it with --dim");
  }
  Tensors thenParts = then.flattened(forms), otherParts = otherwise.flattened(forms);
  return assembleAll(
      forms, branch(builder, then.condition, then.body, thenParts, otherwise.body, otherParts));
}

/// A body's outputs are the carried values, and then the tensors to be stacked.
Round roundOf(llvm::ArrayRef<Datum> outputs, size_t carried) {
  check(outputs.size() >= carried, "the body has too few outputs for {0} carried values", carried);
  Round round{.carried = Data(outputs.take_front(carried))};
  for (const Datum &datum : outputs.drop_front(carried))
    round.stacked.push_back(datum.asTensor("a scan output"));
  return round;
}

/// The most iterations that a Loop can have, which is 0 if its condition fails at once.
Expr tripCount(const Node &node) {
  Builder &builder = node.builder;
  Tensor count = node.optionalInput(0) ? node.input(0).scalar().cast(builder.getI64Type())
                                       : builder.iota(Expr::maxSymbolValue);
  if (Tensor condition = node.optionalInput(1))
    count = count * condition.scalar().cast(builder.getI1Type()).cast(count.type());
  std::optional<Expr> known = builder.known.element(count, 0);
  if (known && !known->isConstant())
    return builder.known.atLeast(*known, 0);
  return builder.read(clamp(count, 0, Expr::maxSymbolValue), Expr::anySize, "M").front();
}

Data loopOperator(Node &node) {
  Builder &builder = node.builder;
  return repeat(builder, tripCount(node), node.data(2),
                [&](Expr counter, llvm::ArrayRef<Datum> carried) {
                  Data arguments{builder.iota(counter), builder.splat(1, builder.getI1Type())};
                  llvm::append_range(arguments, carried);
                  Data outputs = node.inlineGraph("body", arguments);
                  check(!outputs.empty(), "the body has no outputs");
                  Round round = roundOf(llvm::ArrayRef(outputs).drop_front(), carried.size());
                  round.proceeds = truthOf(outputs.front().asTensor("the condition"), "cond");
                  return round;
                });
}

Tensor reversed(Tensor x) { return x.slice(0, x.size(0) - 1, x.size(0), -1); }

Tensor rowOf(Tensor x, Expr position) {
  return x.slice(0, position, 1).reshape(x.shape().drop_front());
}

Expr commonLength(llvm::ArrayRef<Tensor> inputs) {
  Expr length = inputs.front().size(0);
  for (Tensor input : inputs)
    length = input.builder().unify(length, input.size(0), "the inputs {0} and {1} differ in length",
                                   inputs.front(), input);
  return length;
}

/// The operands from `first` on: the states, and the inputs to be scanned.
std::pair<Tensors, Tensors> scanOperands(const Node &node, size_t first) {
  Tensors all = llvm::map_to_vector(node.data(first),
                                    [](const Datum &datum) { return datum.asTensor("an input"); });
  size_t count = node.positive("num_scan_inputs");
  check(count <= all.size(), "`num_scan_inputs` is {0}, but there are {1} inputs", count,
        all.size());
  return {Tensors(llvm::ArrayRef(all).drop_back(count)),
          Tensors(llvm::ArrayRef(all).take_back(count))};
}

/// Runs the body along the first axis of `inputs`, backwards where the list `directions` has a 1.
Data scanRows(const Node &node, llvm::ArrayRef<Tensor> states, Tensors inputs,
              llvm::StringRef directions) {
  for (auto [input, direction] : llvm::zip(inputs, node.integers(directions, inputs.size(), 0)))
    input = direction ? reversed(input) : input;
  return repeat(node.builder, commonLength(inputs), Data(states),
                [&](Expr position, llvm::ArrayRef<Datum> carried) {
                  Data arguments(carried);
                  for (Tensor input : inputs)
                    arguments.push_back(rowOf(input, position));
                  return roundOf(node.inlineGraph("body", arguments), carried.size());
                });
}

Data scanOperator(Node &node) {
  auto [states, inputs] = scanOperands(node, 0);
  for (auto [input, axis] : llvm::zip(inputs, node.integers("scan_input_axes", inputs.size(), 0)))
    input = input.moveAxis(axis, 0);
  Data results = scanRows(node, states, inputs, "scan_input_directions");
  size_t count = results.size() - states.size();
  for (auto [output, axis, direction] : llvm::zip(
           llvm::drop_begin(results, states.size()), node.integers("scan_output_axes", count, 0),
           node.integers("scan_output_directions", count, 0)))
    output = (direction ? reversed(output.tensor) : output.tensor).moveAxis(0, axis);
  return results;
}

/// In opset 8, everything has a batch axis first, and each entry may have a length of its own.
Data batchedScan(Node &node) {
  Builder &builder = node.builder;
  Tensors states, inputs;
  std::tie(states, inputs) = scanOperands(node, 1);
  Expr batch = commonLength(llvm::to_vector(llvm::concat<Tensor>(inputs, states)));
  Expr longest =
      commonLength(llvm::map_to_vector(inputs, [](Tensor x) { return x.moveAxis(1, 0); }));
  return repeat(builder, batch, {}, [&](Expr entry, llvm::ArrayRef<Datum>) {
    Expr length = longest;
    if (Tensor lengths = node.optionalInput(0))
      length =
          builder.read(rowOf(lengths.conformTo(batch), entry), Expr::anySize, "sequence_lens")[0];
    builder.require(longest - length, "`sequence_lens` is beyond the length {0}", longest);
    Data results = scanRows(
        node, llvm::map_to_vector(states, [&](Tensor x) { return rowOf(x, entry); }),
        llvm::map_to_vector(inputs, [&](Tensor x) { return rowOf(x, entry).slice(0, 0, length); }),
        "directions");
    Round round = roundOf(results, 0);
    for (Tensor &output : llvm::drop_begin(round.stacked, states.size())) {
      Shape shape(output.shape());
      shape.front() = longest;
      output = output.pad(Index(shape.size(), 0), shape, graph::numberOf(output.type(), 0));
    }
    return round;
  });
}

} // namespace

void addControlFlow(Registry &registry) {
  registry.addGeneral("If", 1, conditional, "branches that differ in rank: only one can run");
  registry.addGeneral("Loop", 1, loopOperator, "a rank that changes needs a fixed trip count");
  registry.addGeneral("Scan", 8, batchedScan);
  registry.addGeneral("Scan", 9, scanOperator);
}

} // namespace corbel::importer
