// Admits requests, and chooses what each step runs.

#include "runtime/generate/Generator.h"

#include "runtime/artifact/Steps.h"

#include <cmath>
#include <utility>

namespace corbel::runtime {

static constexpr size_t defaultSequences = 32;
/// Enough rows for a product to run at full speed, and few enough not to hold up other requests.
static constexpr size_t defaultChunkTokens = 256;
/// By default the cache holds this many sequences of the greatest length, if half the memory that
/// the weights leave is enough for that.
static constexpr uint64_t defaultFullSequences = 8;
/// A run of one token a sequence may have kernels that round otherwise, so no chunk is that short.
static constexpr size_t minChunkTokens = 2;

template <typename... Parts> static void require(bool condition, const Parts &...parts) {
  if (!condition)
    throw Error(CORBEL_ERROR_ARGUMENT, parts...);
}

static size_t chooseCachePages(const Model &model, const Decoder &decoder, uint64_t tokens) {
  require(decoder.table.entryPoint == 0, "load the model with CORBEL_MODEL_GENERATE");
  uint64_t memory = model.deviceInfo.memory_bytes, weights = weightBytesOnDevice(*model.variant);
  uint64_t fitting =
      std::min<uint64_t>({(memory - std::min(memory, weights)) / decoder.pageBytes,
                          model.limits.maxIndex / decoder.largestPageBytes, INT32_MAX});
  uint64_t longest = decoder.pagesFor(decoder.table.maxLength);
  uint64_t pages = tokens != 0 ? decoder.pagesFor(std::min<uint64_t>(tokens, INT32_MAX))
                               : std::clamp(fitting / 2, longest, defaultFullSequences * longest);
  if (pages > fitting)
    throw Error(CORBEL_ERROR_RESOURCES, "the model is too large for ", model.deviceInfo.name,
                ", which has ", formatBytes(memory), ": its weights take ", formatBytes(weights),
                ", and a cache of ", pages * decoder.table.pageTokens, " tokens ",
                formatBytes(pages * decoder.pageBytes),
                "; ask for a smaller cache, or compile with a lower --max-seq-len, --weights int4 "
                "or --tensor-parallel");
  return pages;
}

Generator::Generator(const Model &model, Session &session, const corbel_generator_options &options)
    : decoder(model.file.table()),
      maxSequences(options.max_sequences ? options.max_sequences : defaultSequences),
      chunkTokens(std::max(options.chunk_tokens ? options.chunk_tokens : defaultChunkTokens,
                           minChunkTokens + 1)),
      // A decoder's only branch is to those kernels.
      decodesAsPrefill(std::ranges::none_of(
          model.plan().steps, [](const auto &step) { return step->action.AsJump(); })),
      pool(chooseCachePages(model, decoder, options.cache_tokens), decoder.table.pageTokens),
      stepper(model, session, decoder, pool.size()), sampler(decoder.vocabulary) {}

//===--- Requests -------------------------------------------------------------------------===//

static Sampling samplingOf(const corbel_request &request) {
  require(request.temperature >= 0 && std::isfinite(request.temperature),
          "the temperature must be a number from 0 on");
  require(request.top_p >= 0 && request.top_p <= 1, "top-p must be from 0 to 1");
  require(std::isfinite(request.presence_penalty) && std::isfinite(request.frequency_penalty),
          "the penalties must be finite");
  return {request.temperature,
          request.top_k ? request.top_k : SIZE_MAX,
          request.top_p != 0 ? request.top_p : 1,
          request.seed,
          request.presence_penalty,
          request.frequency_penalty};
}

size_t Generator::checkPrompt(std::span<const int32_t> prompt, bool scores) const {
  require(!scores || prompt.size() > 1, "scoring takes two tokens or more");
  size_t needed = prompt.size() + (scores ? 0 : 1), longest = decoder.table.maxLength,
         capacity = pool.size() * decoder.table.pageTokens;
  require(needed <= longest, "the prompt has ", prompt.size(),
          " tokens, and the maximum length is ", longest,
          ", with what is generated; shorten it, or compile with a larger --max-seq-len");
  require(needed <= capacity, "the prompt has ", prompt.size(), " tokens, and the cache holds ",
          capacity, ", with what is generated; shorten it, or enlarge the cache");
  for (int32_t token : prompt)
    require(token >= 0 && static_cast<size_t>(token) < decoder.vocabulary, "the token id ", token,
            " is out of range: the vocabulary has 0 to ", decoder.vocabulary - 1);
  return std::min(longest, capacity);
}

uint64_t Generator::submit(const corbel_request &request) {
  require(request.prompt_length != 0, "the prompt is empty");
  require(request.prompt && (request.stop_tokens || request.stop_token_count == 0),
          "a list of tokens is null");
  std::span prompt(request.prompt, request.prompt_length);
  bool scores = (request.flags & CORBEL_REQUEST_SCORE) != 0;
  size_t room = checkPrompt(prompt, scores);
  size_t most =
      scores ? 0 : std::min(request.max_tokens ? request.max_tokens : room, room - prompt.size());
  Sequence sequence{
      .id = lastId + 1,
      .flags = request.flags,
      .sampling = samplingOf(request),
      .stopTokens = {request.stop_tokens, request.stop_tokens + request.stop_token_count},
      .tokens = {prompt.begin(), prompt.end()},
      .promptLength = prompt.size(),
      .limit = prompt.size() + most};
  if (!(request.flags & CORBEL_REQUEST_IGNORE_END))
    std::ranges::copy(decoder.table.stopTokens, std::back_inserter(sequence.stopTokens));
  waiting.push_back(std::move(sequence));
  return ++lastId;
}

void Generator::cancel(uint64_t id) {
  for (Sequences *list : {&running, &reading, &waiting})
    if (auto found = std::ranges::find(*list, id, &Sequence::id); found != list->end())
      return retire(*list, found);
}

void Generator::releasePages(Sequence &sequence) {
  // A chat's next prompt starts with this one and its answer.
  if (decodesAsPrefill)
    pool.publish(sequence.chain, std::span(sequence.tokens).first(sequence.cached));
  pool.release(std::exchange(sequence.chain, {}));
  sequence.cached = 0;
}

void Generator::retire(Sequences &list, Sequences::iterator sequence) {
  releasePages(*sequence);
  list.erase(sequence);
}

corbel_generator_state Generator::state() const {
  corbel_generator_state state = totals;
  state.waiting = waiting.size();
  state.running = reading.size() + running.size();
  state.pages = pool.size();
  state.used_pages = pool.size() - pool.available();
  return state;
}

//===--- Steps ----------------------------------------------------------------------------===//

std::span<const corbel_event> Generator::step() {
  events.clear();
  admit();
  // Prompts go first, since the first token is what users wait for, but not for long.
  if (!reading.empty() && (running.empty() || tokensSinceDecode < chunkTokens))
    prefill();
  else
    decode();
  return events;
}

/// One at a time, so that a prompt finds the pages of the one before it.
void Generator::admit() {
  if (waiting.empty() || !reading.empty() || running.size() >= maxSequences)
    return;
  Sequence &next = waiting.front();
  size_t length = prefillLength(next);
  size_t reusable =
      next.flags & CORBEL_REQUEST_SCORE ? 0 : length - std::min(length, minChunkTokens);
  std::optional<PageChain> chain =
      pool.acquire(decoder.pagesFor(next.tokens.size()), std::span(next.tokens).first(reusable));
  if (!chain)
    return;
  next.chain = std::move(*chain);
  // With no page to spare for each of the others, it would soon be put out again.
  if (pool.available() < running.size())
    return releasePages(next);
  next.tokens.reserve(next.limit);
  next.chain.pages.reserve(decoder.pagesFor(next.limit));
  next.cached = next.chain.published * decoder.table.pageTokens;
  totals.reused_tokens += next.cached;
  reading.splice(reading.end(), waiting, waiting.begin());
}

size_t Generator::prefillLength(const Sequence &sequence) const {
  return decodesAsPrefill ? sequence.tokens.size() : sequence.promptLength;
}

void Generator::prefill() {
  Sequence &sequence = reading.front();
  bool scores = (sequence.flags & CORBEL_REQUEST_SCORE) != 0;
  size_t rest = prefillLength(sequence) - sequence.cached;
  size_t count = std::min<size_t>(rest, scores ? decoder.table.maxBatch : chunkTokens);
  if (count < rest)
    count = std::min(count, rest - minChunkTokens);
  std::span tokens(sequence.tokens);
  stepper.add(tokens.subspan(sequence.cached, count), sequence.cached, sequence.chain.pages,
              scores ? count : count == rest);
  stepper.run();
  if (scores)
    score(sequence, count);
  sequence.cached += count;
  totals.prompt_tokens += count;
  tokensSinceDecode += count;
  pool.publish(sequence.chain, tokens.first(sequence.cached));

  if (count < rest)
    return;
  if (!scores && extend(sequence, stepper.logits(0)))
    running.splice(running.end(), reading);
  else
    retire(reading, reading.begin());
}

void Generator::score(Sequence &sequence, size_t count) {
  for (size_t row = 0, next = sequence.cached + 1; row < count && next < sequence.limit;
       ++row, ++next) {
    int32_t token = sequence.tokens[next];
    events.push_back(
        {.request = sequence.id,
         .token = token,
         .finish = next + 1 == sequence.limit ? CORBEL_FINISH_LENGTH : CORBEL_FINISH_NONE,
         .log_probability = stepper.logits(row)[token] - logSumExp(stepper.logits(row))});
  }
}

void Generator::makeRoom() {
  auto isFull = [&](const Sequence &sequence) {
    return sequence.cached == sequence.chain.pages.size() * decoder.table.pageTokens;
  };
  for (auto full = running.end(); (full = std::ranges::find_if(running, isFull)) != running.end();)
    if (!pool.grow(full->chain))
      suspendYoungest();
}

void Generator::suspendYoungest() {
  auto youngest = std::ranges::max_element(running, {}, &Sequence::id);
  releasePages(*youngest);
  waiting.splice(waiting.begin(), running, youngest);
}

void Generator::decode() {
  tokensSinceDecode = 0;
  makeRoom();
  size_t count = std::min<size_t>(running.size(), decoder.table.maxBatch);
  if (count == 0)
    return;
  auto next = running.begin();
  for (size_t row = 0; row < count; ++row, ++next)
    stepper.add(std::span(next->tokens).subspan(next->cached, 1), next->cached, next->chain.pages,
                1);
  stepper.run();
  // Those that have had their turn go to the back.
  for (size_t row = 0; row < count; ++row) {
    ++running.front().cached;
    if (extend(running.front(), stepper.logits(row)))
      running.splice(running.end(), running, running.begin());
    else
      retire(running, running.begin());
  }
}

bool Generator::extend(Sequence &sequence, std::span<float> logits) {
  // One that was suspended is still catching up.
  if (sequence.cached < sequence.tokens.size())
    return true;
  corbel_event &event = events.emplace_back(
      corbel_event{.request = sequence.id, .token = -1, .finish = CORBEL_FINISH_NOT_FINITE});
  std::optional<int32_t> token = sampler.choose(logits, sequence.sampling, sequence.generated());
  if (!token)
    return false;
  event.token = sequence.tokens.emplace_back(*token);
  ++totals.generated_tokens;
  if (sequence.flags & CORBEL_REQUEST_LOG_PROBABILITIES)
    event.log_probability = logits[*token] - logSumExp(logits);
  if (std::ranges::count(sequence.stopTokens, *token) != 0)
    event.finish = CORBEL_FINISH_STOP;
  else
    event.finish =
        sequence.tokens.size() == sequence.limit ? CORBEL_FINISH_LENGTH : CORBEL_FINISH_NONE;
  return event.finish == CORBEL_FINISH_NONE;
}

} // namespace corbel::runtime
