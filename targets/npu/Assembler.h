// Builds a tile's program from expressions and tasks, with no thought of addresses or semaphores:
//
//   a.loop(steps, [&](Expr step) {
//     Slot x = a.allocate(bytes);
//     a.task(Engine::Load, {}, x, [&] { a.emit(Transfer{.address = a.operand(x.address), ...}); });
//     a.task(Engine::Vector, x, sum, [&] { a.emit(Map{...}); });
//   });
//
// A register is an index of an expression. `synchronize` then places the slots and orders the
// tasks.

#pragma once

#include "dialects/symbolic/IndexMap.h"
#include "runtime/drivers/npu/Instructions.h"

#include "llvm/ADT/ScopedHashTable.h"

namespace corbel::npu {

/// Memory that tasks read and write as a whole: a part of the scratchpad, or a launch's buffer.
struct Slot {
  unsigned number;
  Expr address;
};

/// A program whose slots have no places yet, and whose engines do not wait for each other.
struct Draft {
  struct Storage {
    /// Zero for a launch's buffer.
    int64_t bytes;
    Register address;
    /// Whether it is allocated in a loop, and so holds one value after another.
    bool repeats;
  };
  /// From here on the slot holds a new value.
  struct Allocation {
    unsigned slot;
  };
  /// The next `length` entries give one engine its work.
  struct Task {
    Engine engine;
    llvm::SmallVector<unsigned, 4> reads;
    std::optional<unsigned> written;
    size_t length;
  };

  /// Scalars take registers from the bottom, and what lasts through the program from the top.
  Register takeLastingRegister() { return Register(registerCount - ++lastingRegisters); }

  std::vector<std::variant<Instruction, Allocation, Task>> entries;
  std::vector<Storage> slots;
  unsigned scalarRegisters = 0, lastingRegisters = 0;
};

class Assembler {
public:
  /// `symbols` are the launch's sizes.
  explicit Assembler(IndexRef symbols);

  /// Computes the value, unless an enclosing scope has.
  Operand operand(Expr value);
  /// The value of a register or of an immediate.
  static Expr valueOf(Operand operand);
  /// A result of the sequencer that expressions cannot spell.
  Expr compute(ScalarOp op, Expr lhs, Expr rhs);
  /// A register that a loop carries. Assign to it only at the end of the loop's body.
  Expr variable(Expr initial);
  void assign(Expr variable, Expr value);

  void loop(Expr count, llvm::function_ref<void(Expr)> body);

  Slot allocate(int64_t bytes);
  /// Stands for one of the launch's buffers.
  Slot external();
  void task(Engine engine, llvm::ArrayRef<Slot> reads, std::optional<Slot> written,
            llvm::function_ref<void()> body);
  void emit(Instruction instruction) { draft.entries.emplace_back(std::move(instruction)); }

  Draft draft;

private:
  Register takeRegister();
  Operand apply(ScalarOp op, Operand lhs, Operand rhs);
  Operand evaluate(const Atom &atom);
  Operand evaluate(Expr value);

  llvm::ScopedHashTable<Expr, Operand> known;
  llvm::ScopedHashTableScope<Expr, Operand> outermost{known};
  unsigned nextRegister;
  bool repeats = false;
};

} // namespace corbel::npu
