// A compiled regular expression: a nondeterministic automaton over code points.
//
// A step's integers are the number of instructions, then three numbers for each, then the bounds of
// the character sets. `[a-cx]+` is:
//
//     0  Consume 0 4        bounds: 'a' 'd' 'x' 'y'
//     1  Fork   -1 1
//     2  Accept

#pragma once

#include <cstdint>

namespace corbel::runtime::host::regex {

enum class Operation : int64_t {
  /// Takes a character of the set with the ascending bounds [a, b), which start and end its ranges
  /// by turns.
  Consume,
  /// Goes on both `a` and `b` instructions further.
  Fork,
  /// Goes on if the position has the Condition `a`.
  Assert,
  /// The text matches if it ends here. This is the last instruction.
  Accept
};

enum Condition : int64_t {
  TextStart = 1,
  TextEnd = 2,
  LineStart = 4,
  LineEnd = 8,
  WordBoundary = 16,
  NoWordBoundary = 32
};

struct Instruction {
  Operation operation;
  int64_t a = 0, b = 0;
};

} // namespace corbel::runtime::host::regex
