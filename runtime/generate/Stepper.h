// Runs a language model on a few more tokens of some sequences, and owns its caches.

#pragma once

#include "runtime/executor/Session.h"
#include "runtime/generate/Decoder.h"

namespace corbel::runtime {

/// Once its inputs have had each size, nothing here allocates.
class Stepper {
public:
  Stepper(const Model &model, Session &session, const Decoder &decoder, size_t cachePages);

  /// Adds a sequence's tokens from position `start` on, and asks for the logits of the last
  /// `wanted`. All in one run must have as many tokens. `pages` must last until the run.
  void add(std::span<const int32_t> tokens, size_t start, std::span<const int32_t> pages,
           size_t wanted);

  /// Runs what has been added, and forgets it.
  void run();
  /// A row of the latest run, in the order in which they were asked for.
  std::span<float> logits(size_t row) {
    return std::span(allLogits).subspan(row * decoder.vocabulary, decoder.vocabulary);
  }

private:
  void setInputs();

  Session &session;
  const Decoder &decoder;
  std::vector<int32_t> tokens, positions, picks, table;
  std::vector<std::span<const int32_t>> rows;
  std::vector<float> allLogits;
};

} // namespace corbel::runtime
