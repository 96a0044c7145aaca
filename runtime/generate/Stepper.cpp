// Runs a language model on a few more tokens of some sequences, and owns its caches.

#include "runtime/generate/Stepper.h"

#include "runtime/support/ElementType.h"

namespace corbel::runtime {

static corbel_tensor describe(corbel_type type, std::span<const int64_t> dims, const void *data) {
  return {sizeof(corbel_tensor), type, dims.size(),
          dims.data(),           data, tensorBytes(type, dims).value_or(0)};
}

Stepper::Stepper(const Model &model, Session &session, const Decoder &decoder, size_t cachePages)
    : session(session), decoder(decoder), allLogits(decoder.table.maxBatch * decoder.vocabulary) {
  for (size_t index = Decoder::FirstCache; index < decoder.signature.inputs.size(); ++index) {
    const Port &port = decoder.signature.inputs[index];
    std::vector<int64_t> dims = port.dims;
    dims.front() = static_cast<int64_t>(cachePages);
    corbel_tensor cache = describe(port.type(), dims, nullptr);
    session.inputs().set(index, cache, std::make_shared<DeviceMemory>(*model.device, cache.bytes));
  }
  session.outputs().setBuffer(0, allLogits.data(), std::span(allLogits).size_bytes());
  table.reserve(decoder.table.maxBatch * std::bit_ceil(decoder.pagesFor(decoder.table.maxLength)));
}

void Stepper::add(std::span<const int32_t> more, size_t start, std::span<const int32_t> pages,
                  size_t wanted) {
  for (size_t i = 0; i < more.size(); ++i) {
    if (i + wanted >= more.size())
      picks.push_back(static_cast<int32_t>(tokens.size()));
    tokens.push_back(more[i]);
    positions.push_back(static_cast<int32_t>(start + i));
  }
  rows.push_back(pages.first(decoder.pagesFor(start + more.size())));
}

void Stepper::setInputs() {
  // A GPU has a graph for each width, and an NPU visits all of it.
  size_t width = 1;
  for (std::span<const int32_t> pages : rows)
    width = std::max(width, std::bit_ceil(pages.size()));
  table.assign(rows.size() * width, 0);
  for (size_t row = 0; row < rows.size(); ++row)
    std::ranges::copy(rows[row], &table[row * width]);

  auto set = [&](Decoder::Input input, const std::vector<int32_t> &data, bool hasRows) {
    std::array<int64_t, 2> dims = {std::ssize(rows),
                                   std::ssize(data) / (hasRows ? std::ssize(rows) : 1)};
    session.inputs().set(
        input, describe(CORBEL_INT32, std::span(dims).last(hasRows ? 2 : 1), data.data()));
  };
  set(Decoder::Tokens, tokens, /*hasRows=*/false);
  set(Decoder::Positions, positions, /*hasRows=*/true);
  set(Decoder::Picks, picks, /*hasRows=*/false);
  set(Decoder::Pages, table, /*hasRows=*/true);
}

void Stepper::run() {
  auto forget = [&] {
    for (std::vector<int32_t> *list : {&tokens, &positions, &picks})
      list->clear();
    rows.clear();
  };
  try {
    setInputs();
    session.run();
  } catch (...) {
    forget();
    throw;
  }
  forget();
}

} // namespace corbel::runtime
