// Builds `graph.if` and `graph.loop`, with a symbol for each size that varies.

#include "compiler/import/Flow.h"

#include "compiler/import/ElementTypes.h"

using namespace mlir;

namespace corbel::importer {
namespace {

/// Symbols that an if or a loop binds, each to one of two values.
struct Variables {
  Expr add(Expr symbol, Expr a, Expr b) {
    first.push_back(a);
    second.push_back(b);
    return symbols.emplace_back(symbol);
  }

  /// A size that is `a` or `b`. Those that are equal in both cases stay equal.
  Expr either(Builder &builder, Expr a, Expr b) {
    for (auto [symbol, x, y] : llvm::zip_equal(symbols, first, second))
      if (x == a && y == b)
        return symbol;
    return a == b ? a : add(builder.freshSymbol("size"), a, b);
  }

  Index symbols, first, second;
};

void checkAlike(Tensor a, Tensor b, const char *between) {
  if (a.type() != b.type() || a.rank() != b.rank())
    fail("a tensor's type or rank differs between {0}: {1} {2} and {3} {4}", between,
         nameOf(a.type()), a, nameOf(b.type()), b);
}

/// One try at building a loop, on a guess of which carried sizes change.
class LoopBuilder {
public:
  using Axis = LoopHistory::Axis;

  LoopBuilder(Builder &builder, Expr limit, ArrayRef<Tensor> initial, DenseSet<Axis> &changing)
      : builder(builder), body(builder), limit(limit), outerSymbols(builder.symbolCount()),
        counter(builder.freshSymbol("step")), condition(limit - counter - 1), initial(initial),
        changing(changing) {
    variables.add(counter, 0, counter + 1);
    for (auto [position, tensor] : llvm::enumerate(initial)) {
      Shape shape(tensor.shape());
      for (auto [axis, size] : llvm::enumerate(shape))
        if (changing.contains({position, axis}))
          size = builder.freshSymbol("size");
      arguments.push_back(body.addArgument(tensor.withShape(shape)));
    }
  }

  /// Returns whether the guess held, and else improves it.
  bool build(function_ref<Iteration(Expr, ArrayRef<Tensor>)> iterate) {
    size_t guessed = changing.size();
    body.build([&] {
      builder.known.assume(condition);
      Iteration iteration = iterate(counter, arguments);
      for (auto [position, next] : llvm::enumerate(iteration.carried))
        carry(position, next);
      if (iteration.proceeds != 1) {
        Expr proceeds = builder.freshSymbol("proceeds", {0, 1});
        condition = min(condition, variables.add(proceeds, 1, iteration.proceeds) - 1);
      }
      for (Tensor item : iteration.appended)
        collect(item, iteration.proceeds == 1 ? limit : counter);
    });
    return changing.size() == guessed;
  }

  Tensors finish() {
    auto inputs = llvm::to_vector_of<Value>(initial);
    for (Tensor list : ArrayRef(arguments).drop_front(initial.size()))
      inputs.push_back(builder.splat(0, list.type(), {0}));
    llvm::SetVector<Value> captures;
    body.finish(results, captures);
    llvm::append_range(inputs, captures);
    auto types = llvm::map_to_vector(arguments, [](Tensor x) { return x.value().getType(); });
    builder.markBound(variables.symbols);
    Tensors outputs = builder.tensorsOf(
        graph::LoopOp::create(builder, builder.location, types, condition,
                              body.outline("loop", captures.getArrayRef()).getValue(),
                              variables.symbols, variables.first, variables.second, inputs)
            .getResults());
    for (auto [list, shape, type] :
         llvm::zip_equal(llvm::drop_begin(outputs, initial.size()), joined, joinedTypes))
      list = list.view(shape, linearize(identityMap(shape), shape)).cast(type);
    return outputs;
  }

private:
  void carry(size_t position, Tensor next) {
    checkAlike(initial[position], next, "iterations");
    for (auto [axis, size] : llvm::enumerate(arguments[position].shape()))
      if (size != initial[position].shape()[axis])
        variables.add(size, initial[position].shape()[axis], next.shape()[axis]);
      else if (size != next.shape()[axis])
        changing.insert({position, axis});
    results.push_back(next);
  }

  /// Adds a list that grows by `item` in each of `count` iterations.
  void collect(Tensor item, Expr count) {
    // Packed elements could end within a byte, where nothing can be appended.
    joinedTypes.push_back(item.type());
    item = isPacked(item.type()) ? item.real() : item;
    Expr length = builder.freshSymbol("length");
    variables.add(length, 0, length + product(item.shape()));
    arguments.push_back(body.addArgument(item.withShape(length)));
    results.push_back(append(arguments.back(), item));
    Shape &shape = joined.emplace_back(item.shape());
    for (auto [axis, size] : llvm::enumerate(shape)) {
      if (!builder.isNewer(size, outerSymbols)) {
        size *= axis == 0 ? count : 1;
        continue;
      }
      Expr variable = builder.freshSymbol("size");
      if (axis > 0)
        builder.require(-min(counter, max(size - variable, variable - size)),
                        "the tensors to be joined differ in size on axis {0}", axis);
      size = variables.add(variable, 0, axis == 0 ? variable + size : size);
    }
  }

  Builder &builder;
  Body body;
  Expr limit;
  size_t outerSymbols;
  Expr counter, condition;
  ArrayRef<Tensor> initial;
  DenseSet<Axis> &changing;
  Variables variables;
  Tensors arguments, results;
  SmallVector<Shape> joined;
  SmallVector<Type> joinedTypes;
};

} // namespace

Tensors branch(Builder &builder, Expr condition, Body &then, ArrayRef<Tensor> thenResults,
               Body &otherwise, ArrayRef<Tensor> otherResults) {
  Variables variables;
  SmallVector<Type> types;
  for (auto [a, b] : llvm::zip_equal(thenResults, otherResults)) {
    checkAlike(a, b, "branches");
    Shape shape;
    for (auto [x, y] : llvm::zip_equal(a.shape(), b.shape()))
      shape.push_back(variables.either(builder, x, y));
    types.push_back(a.withShape(shape));
  }
  llvm::SetVector<Value> captures;
  then.finish(thenResults, captures);
  otherwise.finish(otherResults, captures);
  ArrayRef<Value> inputs = captures.getArrayRef();
  StringRef thenName = then.outline("then", inputs).getValue();
  StringRef elseName = otherwise.outline("else", inputs).getValue();
  builder.markBound(variables.symbols);
  return builder.tensorsOf(graph::IfOp::create(builder, builder.location, types, condition,
                                               thenName, variables.first, elseName,
                                               variables.second, variables.symbols, inputs)
                               .getResults());
}

Tensors branch(Builder &builder, Expr condition, function_ref<Tensors()> then,
               function_ref<Tensors()> otherwise) {
  if (builder.known.isNonNegative(condition))
    return then();
  if (builder.known.isNonNegative(-condition - 1))
    return otherwise();
  auto build = [&](Body &body, Expr assumed, function_ref<Tensors()> steps) {
    Tensors results;
    body.build([&] {
      builder.known.assume(assumed);
      results = steps();
    });
    return results;
  };
  Body first(builder), second(builder);
  Tensors a = build(first, condition, then), b = build(second, -condition - 1, otherwise);
  return branch(builder, condition, first, a, second, b);
}

Tensors cases(Builder &builder, Expr which, int64_t count, function_ref<Tensors(int64_t)> build) {
  auto last = [&] { return build(count - 1); };
  if (count == 1)
    return last();
  return branch(builder, which - (count - 1), last,
                [&] { return cases(builder, which, count - 1, build); });
}

Tensors loop(Builder &builder, Expr limit, ArrayRef<Tensor> initial,
             function_ref<Iteration(Expr, ArrayRef<Tensor>)> body) {
  DenseSet<LoopHistory::Axis> changing = builder.loops.changing.lookup(builder.location);
  while (true)
    if (LoopBuilder attempt(builder, limit, initial, changing); attempt.build(body)) {
      builder.loops.changing[builder.location] = changing;
      return attempt.finish();
    }
}

Tensor append(Tensor list, Tensor item) {
  checkSameType(list, item);
  // Such an item may start in the middle of a byte.
  if (isPacked(item.type()))
    return concat({list, item.reshape(product(item.shape()))}, 0);
  Expr length = list.withRank(1).size(0) + product(item.shape());
  return list.builder().make<graph::AppendOp>(list.withShape(length), list, item);
}

} // namespace corbel::importer
