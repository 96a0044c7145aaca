// Generates tokens for many requests at once, which may come and go between any two steps.
//
// A request waits until the cache has pages for its prompt. That is read in chunks, and it joins
// the batch that decodes, taking pages as it grows. If they run out, the youngest request gives up
// its own and waits again; it then computes what it had, to the same bits, and goes on.

#pragma once

#include "runtime/generate/PagePool.h"
#include "runtime/generate/Sampler.h"
#include "runtime/generate/Stepper.h"

namespace corbel::runtime {

/// The methods are those of the C API, and throw where it returns a status.
class Generator {
public:
  /// `session` is of `model`, and both outlive this.
  Generator(const Model &model, Session &session, const corbel_generator_options &options);

  uint64_t submit(const corbel_request &request);
  void cancel(uint64_t id);
  std::span<const corbel_event> step();
  std::span<const corbel_event> latestEvents() const { return events; }
  corbel_generator_state state() const;

private:
  struct Sequence {
    std::span<const int32_t> generated() const { return std::span(tokens).subspan(promptLength); }

    uint64_t id, flags;
    Sampling sampling;
    std::vector<int32_t> stopTokens;
    /// The prompt, and then what has been generated, up to `limit` in all.
    std::vector<int32_t> tokens;
    size_t promptLength, limit;
    /// The tokens whose keys and values are in the pages.
    size_t cached = 0;
    PageChain chain;
  };
  /// Sequences move from list to list with no allocation.
  using Sequences = std::list<Sequence>;

  /// Returns the most tokens that a sequence may have.
  size_t checkPrompt(std::span<const int32_t> prompt, bool scores) const;
  void admit();
  void prefill();
  void decode();
  /// How many of its tokens a sequence reads in chunks. It decodes the others.
  size_t prefillLength(const Sequence &sequence) const;
  /// Gives each running sequence a place for its next token, or else sends it back to wait.
  void makeRoom();
  void suspendYoungest();
  void score(Sequence &sequence, size_t count);
  /// Appends a token. Returns whether the sequence goes on.
  bool extend(Sequence &sequence, std::span<float> logits);
  void releasePages(Sequence &sequence);
  void retire(Sequences &list, Sequences::iterator sequence);

  Decoder decoder;
  size_t maxSequences, chunkTokens;
  /// Whether decoding fills the cache with the same bits as prefilling would.
  bool decodesAsPrefill;
  PagePool pool;
  Stepper stepper;
  Sampler sampler;

  /// At most one is `reading` its prompt.
  Sequences waiting, reading, running;
  std::vector<corbel_event> events;
  /// Prompt tokens since the running sequences last had their turn.
  size_t tokensSinceDecode = 0;
  uint64_t lastId = 0;
  corbel_generator_state totals{};
};

} // namespace corbel::runtime
