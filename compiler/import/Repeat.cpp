// Chooses between unrolling a loop and leaving it to the host.

#include "compiler/import/Repeat.h"

#include "compiler/import/Limits.h"

#include "llvm/Support/SaveAndRestore.h"

namespace corbel::importer {
namespace {

/// Unrolling this many rounds is cheap, lets them fuse, and keeps computed shapes known.
constexpr int64_t fewRounds = 8;
/// Past this many nodes built in loops, unrolling would make the model slow to compile.
constexpr int64_t maxNodesForUnrolling = maxNodesInLoops / 10;

Tensors asRows(llvm::ArrayRef<Tensor> items) {
  return llvm::map_to_vector(items, [](Tensor item) { return item.unsqueeze(0); });
}

/// Nothing, unless it is known now that the loop ends within `maxRounds`, which it shares with the
/// unrolled loops around it.
std::optional<Data> unroll(Builder &builder, Expr limit, llvm::ArrayRef<Datum> initial,
                           RoundBuilder round, int64_t maxRounds) {
  maxRounds /= builder.loops.copies;
  bool isEndless = limit == Expr::maxSymbolValue;
  if (!limit.isConstant() || limit == 0 || maxRounds == 0 ||
      (limit.offset() > maxRounds && !isEndless))
    return std::nullopt;
  llvm::SaveAndRestore copies(builder.loops.copies,
                              builder.loops.copies * std::min(limit.offset(), maxRounds));
  Body body(builder);
  std::optional<Data> results;
  body.build([&] {
    Round last{.carried = Data(initial)};
    llvm::SmallVector<Tensors> stacks;
    for (int64_t counter = 0; counter < limit.offset() && last.proceeds != 0; ++counter) {
      if (last.proceeds != 1 || counter == maxRounds ||
          builder.loops.nodesBuilt > maxNodesForUnrolling)
        return;
      last = round(counter, last.carried);
      stacks.resize(last.stacked.size());
      for (auto [stack, row] : llvm::zip_equal(stacks, asRows(last.stacked)))
        stack.push_back(row);
    }
    results = last.carried;
    for (const Tensors &stack : stacks)
      results->push_back(concat(stack, 0));
  });
  if (results)
    body.commit();
  return results;
}

/// The loop is built again until the forms of its carried values fit what it makes of them.
Data roll(Builder &builder, Expr limit, llvm::ArrayRef<Datum> initial, RoundBuilder round) {
  struct FormsHaveWidened {};
  Forms forms = llvm::map_to_vector<0>(initial, [](const Datum &datum) { return Form::of(datum); });
  llvm::BitVector endsOptional(forms.size());
  auto iterate = [&](Expr counter, llvm::ArrayRef<Tensor> parts) {
    Round next = round(counter, assembleAll(forms, parts));
    Forms before = forms;
    for (auto [position, form, datum] : llvm::enumerate(forms, next.carried)) {
      std::optional<Form> both = form.join(Form::of(datum));
      if (!both)
        fail("carried value {0} changes from {1} to {2}, which needs a fixed number of at most {3} "
             "iterations",
             position, form.str(), Form::of(datum).str(), maxUnrolledRounds);
      form = *both;
      endsOptional[position] = bool(datum.presence);
    }
    if (forms != before)
      throw FormsHaveWidened();
    return Iteration{flattenAll(forms, next.carried), asRows(next.stacked), next.proceeds};
  };
  while (true) {
    try {
      Data results = assembleAll(forms, loop(builder, limit, flattenAll(forms, initial), iterate));
      // A result has the type that the body gives it.
      for (size_t position : llvm::seq(forms.size()))
        if (!endsOptional[position])
          results[position].presence = {};
      return results;
    } catch (const FormsHaveWidened &) {
      continue;
    }
  }
}

} // namespace

Data repeat(Builder &builder, Expr limit, llvm::ArrayRef<Datum> initial, RoundBuilder round) {
  llvm::SaveAndRestore isInLoop(builder.loops.isInLoop, true);
  if (std::optional<Data> results = unroll(builder, limit, initial, round, fewRounds))
    return *results;
  try {
    return roll(builder, limit, initial, round);
  } catch (const ImportError &) {
    // A rank or an axis may depend on the counter.
    if (std::optional<Data> results = unroll(builder, limit, initial, round, maxUnrolledRounds))
      return *results;
    throw;
  }
}

Data generateSequences(Builder &builder, Expr length, llvm::function_ref<Tensors(Expr)> items) {
  llvm::SaveAndRestore isInLoop(builder.loops.isInLoop, true);
  // Only building the items tells their types.
  Data empty;
  Body(builder).build([&] {
    bool isFixed = length.isConstant() && length != 0;
    for (Tensor item : items(isFixed ? 0 : builder.freshSymbol("position")))
      empty.push_back(Sequence(builder, item.type()));
  });
  return repeat(builder, length, empty, [&](Expr position, llvm::ArrayRef<Datum> carried) {
    Round round;
    for (auto [datum, item] : llvm::zip_equal(carried, items(position))) {
      const Sequence &sequence = datum.asSequence("a result");
      round.carried.push_back(sequence.insert(sequence.length(), item));
    }
    return round;
  });
}

} // namespace corbel::importer
