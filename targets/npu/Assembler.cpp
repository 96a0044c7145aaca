// Turns expressions into the sequencer's arithmetic, and records slots and tasks.

#include "targets/npu/Assembler.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;

namespace corbel::npu {

Assembler::Assembler(IndexRef symbols) : nextRegister(unsigned(firstSizeRegister)) {
  for (Expr symbol : symbols)
    known.insert(symbol, takeRegister());
}

Register Assembler::takeRegister() {
  draft.scalarRegisters = std::max(draft.scalarRegisters, nextRegister + 1);
  return Register(nextRegister++);
}

Operand Assembler::apply(ScalarOp op, Operand lhs, Operand rhs) {
  Register result = takeRegister();
  emit(Scalar{op, result, lhs, rhs});
  return result;
}

Operand Assembler::evaluate(const Atom &atom) {
  auto binary = [&](ScalarOp op) {
    Operand lhs = operand(atom.lhs);
    return apply(op, lhs, operand(atom.rhs));
  };
  switch (atom.kind) {
  case Atom::Kind::Index:
    return Register(atom.number);
  case Atom::Kind::FloorDiv:
    return binary(ScalarOp::FloorDiv);
  case Atom::Kind::Mod:
    return binary(ScalarOp::Mod);
  case Atom::Kind::Min:
    return binary(ScalarOp::Min);
  case Atom::Kind::Max:
    return binary(ScalarOp::Max);
  case Atom::Kind::Broadcast:
    return operand(atom.lhs + compute(ScalarOp::Equal, atom.lhs, 1) * (atom.rhs - 1));
  default:
    llvm_unreachable("symbols are known from the start, and a scalar has no lanes");
  }
}

Operand Assembler::evaluate(Expr value) {
  if (value.isConstant()) {
    Register result = takeRegister();
    emit(Constant{result, value.offset()});
    return result;
  }
  if (const Atom *atom = value.asAtom())
    return evaluate(*atom);
  // Peeling the offset first lets addresses that differ only in that share the rest.
  Term last = value.terms().back();
  if (Expr part = value.offset() != 0 ? value.offset() : Expr::of(last); part != value) {
    Operand rest = operand(value - part);
    return apply(ScalarOp::Add, rest, operand(part));
  }
  Expr factor = last.coefficient != 1 ? std::exchange(last.coefficient, 1)
                                      : Expr::of(last.factors.pop_back_val());
  Operand rest = operand(Expr::of(last));
  return apply(ScalarOp::Mul, rest, operand(factor));
}

Operand Assembler::operand(Expr value) {
  if (value.isConstant() && value.offset() >= Operand::least && value.offset() <= Operand::greatest)
    return int32_t(value.offset());
  if (!known.count(value))
    known.insert(value, evaluate(value));
  return known.lookup(value);
}

Expr Assembler::valueOf(Operand operand) {
  return operand.isRegister ? Expr::index(operand.value) : Expr(operand.value);
}

Expr Assembler::compute(ScalarOp op, Expr lhs, Expr rhs) {
  Operand first = operand(lhs);
  return valueOf(apply(op, first, operand(rhs)));
}

Expr Assembler::variable(Expr initial) { return compute(ScalarOp::Add, initial, 0); }

void Assembler::assign(Expr variable, Expr value) {
  emit(Scalar{ScalarOp::Add, Register(variable.asAtom()->number), operand(value), 0});
}

void Assembler::loop(Expr count, function_ref<void(Expr)> body) {
  if (count == 1)
    return body(0);
  Operand turns = operand(count);
  ScopedHashTableScope<Expr, Operand> scope(known);
  SaveAndRestore registers(nextRegister);
  SaveAndRestore repetition(repeats, repeats || count.range().high > 1);
  Register counter = takeRegister();
  emit(Loop{counter, turns});
  body(count.range().high == 1 ? 0 : Expr::index(unsigned(counter), count));
  emit(End{});
}

Slot Assembler::allocate(int64_t bytes) {
  auto number = unsigned(draft.slots.size());
  draft.slots.push_back({bytes, draft.takeLastingRegister(), repeats});
  draft.entries.emplace_back(Draft::Allocation{number});
  return {number, valueOf(draft.slots.back().address)};
}

Slot Assembler::external() {
  draft.slots.push_back({});
  return {unsigned(draft.slots.size() - 1), 0};
}

void Assembler::task(Engine engine, ArrayRef<Slot> reads, std::optional<Slot> written,
                     function_ref<void()> body) {
  Draft::Task task{.engine = engine};
  for (const Slot &slot : reads)
    task.reads.push_back(slot.number);
  if (written)
    task.written = written->number;
  size_t start = draft.entries.size();
  draft.entries.emplace_back(task);
  body();
  std::get<Draft::Task>(draft.entries[start]).length = draft.entries.size() - start - 1;
}

} // namespace corbel::npu
