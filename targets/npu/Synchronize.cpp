// Each engine signals a semaphore of its own. A slot that engines share has, for each of them, a
// register with the ticket of that engine's last task on it, and a task waits for the tickets that
// it conflicts with. Being in registers, tickets are right for any loop counts.
//
// A shared slot that is filled in a loop has several copies. Allocating it rotates their addresses
// and tickets, so its writer waits only for the readers of an older value: that is double
// buffering. Slots that one engine keeps to itself need no tickets, and share memory by their
// lifetimes.

#include "targets/npu/Synchronize.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/MathExtras.h"

#include <bitset>

using namespace llvm;

namespace corbel::npu {
namespace {

/// Any element is aligned at a multiple of this.
constexpr int64_t slotAlignment = 8;

/// A register for each copy of a slot. The first is the current copy's.
using Ring = SmallVector<Register, 3>;

struct Usage {
  bool isShared() const { return users.count() > 1; }

  std::bitset<engineCount> users, writers;
  /// The entries through which it holds a value.
  size_t first = 0, last = 0;
  int64_t offset = 0, bytes = 0;
  Ring addresses;
  std::array<Ring, engineCount> tickets;
};

SmallVector<unsigned> slotsOf(const Draft::Task &task) {
  SetVector<unsigned> slots(task.reads.begin(), task.reads.end());
  if (task.written)
    slots.insert(*task.written);
  return {slots.begin(), slots.end()};
}

class Synchronizer {
public:
  Synchronizer(Draft draft, int64_t loadCopies)
      : draft(std::move(draft)), loadCopies(loadCopies), usages(this->draft.slots.size()),
        spare(this->draft.takeLastingRegister()) {}

  Program run() {
    survey();
    placePrivateSlots();
    placeSharedSlots();
    for (size_t position = 0; position < draft.entries.size(); ++position) {
      const auto &entry = draft.entries[position];
      if (const auto *task = std::get_if<Draft::Task>(&entry)) {
        waitFor(*task);
        for (size_t count = task->length; count > 0; --count)
          emit(std::get<Instruction>(draft.entries[++position]));
        signal(*task);
      } else if (const auto *allocation = std::get_if<Draft::Allocation>(&entry)) {
        rotate(usages[allocation->slot].addresses);
        for (const Ring &ring : usages[allocation->slot].tickets)
          rotate(ring);
      } else {
        emit(std::get<Instruction>(entry));
      }
    }
    program.registers = draft.scalarRegisters + draft.lastingRegisters;
    return std::move(program);
  }

private:
  void emit(const Instruction &instruction) { program.instructions.push_back(instruction); }
  void move(Register to, Register from) { emit(Scalar{ScalarOp::Add, to, from, 0}); }

  /// Finds who uses each slot, and for how long: to the end of any loop that it enters.
  void survey() {
    SmallVector<size_t> loops;
    for (auto [position, entry] : enumerate(draft.entries)) {
      if (const auto *allocation = std::get_if<Draft::Allocation>(&entry)) {
        usages[allocation->slot].first = usages[allocation->slot].last = position;
      } else if (const auto *task = std::get_if<Draft::Task>(&entry)) {
        for (unsigned slot : slotsOf(*task)) {
          usages[slot].users.set(size_t(task->engine));
          usages[slot].last = position;
        }
        if (task->written)
          usages[*task->written].writers.set(size_t(task->engine));
      } else if (std::holds_alternative<Loop>(std::get<Instruction>(entry))) {
        loops.push_back(position);
      } else if (std::holds_alternative<End>(std::get<Instruction>(entry))) {
        size_t start = loops.pop_back_val();
        for (Usage &usage : usages)
          if (usage.first < start && usage.last > start)
            usage.last = position;
      }
    }
    for (auto [usage, slot] : zip(usages, draft.slots))
      usage.bytes = int64_t(alignTo(slot.bytes, slotAlignment));
  }

  static bool isPrivate(const Usage &usage) { return usage.users == 1U << size_t(Engine::Vector); }

  /// Each takes the first gap among those that are live.
  void placePrivateSlots() {
    SmallVector<const Usage *> live;
    for (auto [usage, slot] : zip(usages, draft.slots)) {
      if (!isPrivate(usage))
        continue;
      erase_if(live, [&](const Usage *other) { return other->last < usage.first; });
      auto *next = live.begin();
      for (; next != live.end() && (*next)->offset < usage.offset + usage.bytes; ++next)
        usage.offset = (*next)->offset + (*next)->bytes;
      live.insert(next, &usage);
      emit(Constant{slot.address, usage.offset});
      program.scratchpadBytes = std::max(program.scratchpadBytes, usage.offset + usage.bytes);
    }
  }

  void placeSharedSlots() {
    for (auto [usage, slot] : zip(usages, draft.slots)) {
      if (isPrivate(usage))
        continue;
      int64_t copies = !slot.repeats ? 1 : usage.writers[size_t(Engine::Load)] ? loadCopies : 2;
      for (int64_t copy = 0; copy < copies; ++copy) {
        for (size_t engine = 0; engine < engineCount; ++engine)
          if (usage.isShared() && usage.users[engine])
            usage.tickets[engine].push_back(draft.takeLastingRegister());
        if (usage.bytes == 0)
          continue;
        usage.addresses.push_back(copy == 0 ? slot.address : draft.takeLastingRegister());
        emit(Constant{usage.addresses.back(), program.scratchpadBytes});
        program.scratchpadBytes += usage.bytes;
      }
    }
  }

  void rotate(const Ring &ring) {
    if (ring.size() < 2)
      return;
    move(spare, ring.front());
    for (auto [to, from] : zip(ring, drop_begin(ring)))
      move(to, from);
    move(ring.back(), spare);
  }

  /// One wait for each other engine, on the latest ticket that matters.
  void waitFor(const Draft::Task &task) {
    for (size_t other = 0; other < engineCount; ++other) {
      std::optional<Register> latest;
      for (unsigned slot : slotsOf(task)) {
        const Usage &usage = usages[slot];
        if (other == size_t(task.engine) ||
            !(slot == task.written ? usage.users : usage.writers)[other])
          continue;
        if (latest)
          emit(Scalar{ScalarOp::Max, spare, *latest, usage.tickets[other].front()});
        latest = latest ? spare : usage.tickets[other].front();
      }
      if (latest)
        emit(Wait{task.engine, uint8_t(other), *latest});
    }
  }

  void signal(const Draft::Task &task) {
    std::optional<Register> ticket;
    for (unsigned slot : slotsOf(task)) {
      const Ring &ring = usages[slot].tickets[size_t(task.engine)];
      if (ring.empty())
        continue;
      if (ticket)
        move(ring.front(), *ticket);
      else
        emit(Signal{task.engine, uint8_t(task.engine), ticket.emplace(ring.front())});
    }
  }

  Draft draft;
  int64_t loadCopies;
  std::vector<Usage> usages;
  Register spare;
  Program program;
};

} // namespace

Program synchronize(Draft draft, int64_t loadCopies) {
  return Synchronizer(std::move(draft), loadCopies).run();
}

} // namespace corbel::npu
