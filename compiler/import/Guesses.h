// Choices that only the rest of the model can show to be right, as between the branches of an If
// that differ in rank. When building fails, the last of them is reversed, and it starts again.

#pragma once

#include "compiler/import/Error.h"

#include "llvm/ADT/MapVector.h"

namespace corbel::importer {

class Guesses {
public:
  /// True at first. `subject` tells one choice from another.
  bool choose(const void *subject) { return choices.try_emplace(subject, true).first->second; }

  /// Calls `build` until it succeeds, with other answers to the choices that it is the first to
  /// make. If none will do, fails as it did the first time.
  template <typename Function> auto search(Function build) {
    size_t earlier = choices.size();
    std::exception_ptr firstFailure;
    while (true) {
      try {
        return build();
      } catch (const ImportError &) {
        firstFailure = firstFailure ? firstFailure : std::current_exception();
      }
      while (choices.size() > earlier && !choices.back().second)
        choices.pop_back();
      if (choices.size() == earlier || retriesLeft-- <= 0)
        std::rethrow_exception(firstFailure);
      choices.back().second = false;
    }
  }

private:
  llvm::MapVector<const void *, bool> choices;
  /// Each may cost a whole import.
  int retriesLeft = 32;
};

} // namespace corbel::importer
