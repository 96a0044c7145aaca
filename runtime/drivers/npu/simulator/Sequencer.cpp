// Scalar arithmetic, loops, and the reading of registers. Each instruction takes a cycle.

#include "runtime/drivers/npu/simulator/Sequencer.h"

#include "runtime/drivers/npu/simulator/Integers.h"

#include <algorithm>

namespace corbel::npu {

static int64_t compute(ScalarOp op, int64_t a, int64_t b) {
  switch (op) {
  case ScalarOp::Add:
    return a + b;
  case ScalarOp::Sub:
    return a - b;
  case ScalarOp::Mul:
    return a * b;
  case ScalarOp::FloorDiv:
    return floorDivide(a, b);
  case ScalarOp::Mod:
    return modulo(a, b);
  case ScalarOp::Min:
    return std::min(a, b);
  case ScalarOp::Max:
    return std::max(a, b);
  case ScalarOp::ShiftLeft:
    return a << (b & 63);
  case ScalarOp::Equal:
    return a == b;
  }
  __builtin_unreachable();
}

void Sequencer::start(std::span<const Instruction> instructions, int64_t tile, int64_t grid,
                      std::span<const int64_t> sizes, Cycles now) {
  program = instructions;
  next = 0;
  clock = now;
  registers.assign(registerCount, 0);
  at(tileRegister) = tile;
  at(gridRegister) = grid;
  std::ranges::copy(sizes, &at(firstSizeRegister));
  loops.clear();
  tickets = {};
  weights.reset();
}

void Sequencer::enter(const Loop &loop) {
  if (int64_t count = read(loop.count); count > 0) {
    loops.push_back({next, 0, count});
    at(loop.counter) = 0;
    return;
  }
  for (int64_t depth = 1; depth > 0;) {
    const Instruction &skipped = program[++next];
    depth += std::holds_alternative<Loop>(skipped) - std::holds_alternative<End>(skipped);
  }
}

void Sequencer::repeat() {
  OpenLoop &loop = loops.back();
  if (++loop.iteration == loop.count)
    return loops.pop_back();
  next = loop.start;
  at(std::get<Loop>(program[next]).counter) = loop.iteration;
}

std::optional<Engine> Sequencer::advance() {
  for (; next < program.size(); ++next, ++clock) {
    std::optional<Engine> engine;
    std::visit(
        Overloaded{[&](const Constant &x) { at(x.result) = x.value; },
                   [&](const Scalar &x) { at(x.result) = compute(x.op, read(x.lhs), read(x.rhs)); },
                   [&](const Loop &x) { enter(x); }, [&](const End &) { repeat(); },
                   [&](const LoadWeights &) { engine = Engine::Array; },
                   [&](const Multiply &) { engine = Engine::Array; },
                   [&](const auto &x) {
                     if constexpr (requires { x.engine; })
                       engine = x.engine;
                     else
                       engine = Engine::Vector;
                   }},
        program[next]);
    if (engine)
      return engine;
  }
  return std::nullopt;
}

/// A stride that is never taken is 0, so that equal matrices compare equal.
Matrix Sequencer::read(const View &view, int64_t rows, int64_t columns) const {
  return {.type = view.type,
          .rows = std::max<int64_t>(rows, 0),
          .columns = std::max<int64_t>(columns, 0),
          .address = read(view.address),
          .rowStride = rows > 1 ? read(view.rowStride) : 0,
          .columnStride = columns > 1 ? read(view.columnStride) : 0};
}

/// Whether a step along `outer` is just the step past the end of `inner`.
static bool continues(const Box::Axis &outer, const Box::Axis &inner) {
  auto spans = [&](int64_t outerStep, int64_t innerStep) {
    return outerStep == innerStep * inner.count;
  };
  return spans(outer.farStride, inner.farStride) && spans(outer.nearStride, inner.nearStride) &&
         spans(outer.indexStride, inner.indexStride) &&
         std::ranges::equal(outer.guardSteps, inner.guardSteps, spans);
}

Box Sequencer::read(const Transfer &transfer) const {
  Box box = {.offset = read(transfer.offset),
             .address = read(transfer.address),
             .padding = read(transfer.padding),
             .indices = read(transfer.indices.value_or(0)),
             .group = static_cast<uint64_t>(read(transfer.group.value_or(0)))};
  std::vector<Box::Axis> axes;
  axes.reserve(transfer.dimensions.size());
  for (const auto &[count, far, near, index] : transfer.dimensions)
    axes.push_back({std::max<int64_t>(read(count), 0), read(far), read(near),
                    transfer.indices ? read(index) : 0});

  // A guard that holds throughout is left out, so that it keeps no axes apart.
  for (size_t guard = 0; guard < transfer.guards.size(); ++guard) {
    const auto &[start, steps] = transfer.guards[guard];
    int64_t least = read(start);
    for (size_t axis = 0; axis < axes.size(); ++axis)
      least += std::min<int64_t>(read(steps[axis]), 0) * (axes[axis].count - 1);
    if (least >= 0)
      continue;
    box.guardStarts[guard] = read(start);
    for (size_t axis = 0; axis < axes.size(); ++axis)
      axes[axis].guardSteps[guard] = read(steps[axis]);
  }

  for (Box::Axis axis : axes) {
    if (axis.count == 1)
      continue;
    if (!box.axes.empty() && continues(box.axes.back(), axis)) {
      axis.count *= box.axes.back().count;
      box.axes.pop_back();
    }
    box.axes.push_back(axis);
  }
  if (box.axes.empty())
    box.axes.push_back({.count = 1, .farStride = 1, .nearStride = 1});
  return box;
}

Task Sequencer::issue(Cycles room) {
  clock = std::max(clock, room) + 1;
  Task task = {next, clock};
  auto &operands = task.operands;
  auto view = [&](const View &which, const auto &x) {
    return read(which, read(x.rows), read(x.columns));
  };
  std::visit(
      Overloaded{[&](const Signal &x) { at(x.ticket) = ++tickets[x.semaphore]; },
                 [&](const Wait &x) { operands = read(x.ticket); },
                 [&](const Transfer &x) { operands = read(x); },
                 [&](const LoadWeights &x) {
                   weights = read(x.weights, read(x.depth), read(x.columns));
                   operands = Operation{.sources = {*weights}};
                 },
                 [&](const Multiply &x) {
                   if (!weights)
                     violation("no weights have been loaded");
                   operands = Operation{read(x.sums, read(x.rows), weights->columns),
                                        {read(x.lhs, read(x.rows), weights->rows)},
                                        {read(x.accumulates)}};
                 },
                 [&](const Map &x) {
                   Operation operation = {view(x.result, x)};
                   auto matrixOf =
                       Overloaded{[&](const View &source) { return view(source, x); },
                                  [&](const Splat &source) {
                                    return Matrix{source.type, true, operation.result.rows,
                                                  operation.result.columns, read(source.bits)};
                                  }};
                   for (size_t index = 0; index < x.sources.size(); ++index)
                     operation.sources[index] = std::visit(matrixOf, x.sources[index]);
                   operands = operation;
                 },
                 [&](const Reduce &x) {
                   operands = Operation{read(x.result, x.alongRows ? read(x.rows) : 1,
                                             x.alongRows ? 1 : read(x.columns)),
                                        {view(x.source, x)}};
                 },
                 [&](const Iota &x) {
                   operands = Operation{
                       view(x.result, x), {}, {read(x.start), read(x.rowStep), read(x.columnStep)}};
                 },
                 [&](const Check &x) { operands = Operation{.sources = {view(x.source, x)}}; },
                 [](const auto &) {}},
      program[next]);
  ++next;
  return task;
}

} // namespace corbel::npu
