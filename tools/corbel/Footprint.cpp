// What a language model needs of each device's memory, for `corbel inspect`.

#include "tools/corbel/Footprint.h"

#include "runtime/artifact/Steps.h"
#include "runtime/generate/Decoder.h"

#include <iostream>
#include <nlohmann/json.hpp>

namespace corbel::cli {
namespace {

using runtime::formatBytes;

struct Footprint {
  Footprint(const artifact::ArtifactT &table, const Options &options)
      : decoder(table), length(options.length.value_or(decoder.table.maxLength)),
        batch(options.batch.value_or(1)),
        cacheBytes(batch * decoder.pagesFor(length) * decoder.pageBytes),
        cacheType(corbel_type_name(decoder.signature.inputs.back().type())) {
    if (length > decoder.table.maxLength)
      throw runtime::Error(CORBEL_ERROR_ARGUMENT, "--seq-len is ", length,
                           ", and the model was compiled for at most ", decoder.table.maxLength);
  }

  uint64_t weightBytes(const artifact::VariantT &variant) const {
    return weightBytesOnDevice(variant, decoder.table.entryPoint);
  }

  runtime::Decoder decoder;
  uint64_t length, batch, cacheBytes;
  const char *cacheType;
};

std::vector<std::string> attachmentsOf(const artifact::ArtifactT &table) {
  std::vector<std::string> names;
  std::ranges::transform(table.attachments, std::back_inserter(names),
                         [](const auto &file) { return file->key; });
  return names;
}

} // namespace

void printFootprint(const artifact::ArtifactT &table, const Options &options) {
  Footprint need(table, options);
  const artifact::DecoderT &limits = need.decoder.table;
  std::cout << "\nlanguage model: a vocabulary of " << need.decoder.vocabulary
            << ", sequences of up to " << limits.maxLength << " tokens\n  stop tokens: "
            << (limits.stopTokens.empty() ? "none" : runtime::join(limits.stopTokens))
            << "\n  tokenizer: "
            << (table.attachments.empty() ? "none"
                                          : runtime::join(attachmentsOf(table), runtime::printable))
            << "\n  on each device, with a " << need.cacheType << " cache for "
            << formatCount(need.batch, "sequence", "sequences") << " of " << need.length
            << " tokens:\n";
  Table rows("<>>>>");
  rows.add({"target", "devices", "weights", "cache", "together"});
  for (const auto &variant : table.variants)
    rows.add({runtime::printable(variant->target), std::to_string(variant->devices),
              formatBytes(need.weightBytes(*variant)), formatBytes(need.cacheBytes),
              formatBytes(need.weightBytes(*variant) + need.cacheBytes)});
  rows.print("    ");
}

Json footprintAsJson(const artifact::ArtifactT &table, const Options &options) {
  Footprint need(table, options);
  Json weights = Json::object();
  for (const auto &variant : table.variants)
    weights[variant->target] = need.weightBytes(*variant);
  return {{"vocabulary", need.decoder.vocabulary},
          {"max_seq_len", need.decoder.table.maxLength},
          {"stop_tokens", need.decoder.table.stopTokens},
          {"attachments", attachmentsOf(table)},
          {"page_tokens", need.decoder.table.pageTokens},
          {"cache_type", need.cacheType},
          {"seq_len", need.length},
          {"batch", need.batch},
          {"cache_bytes_per_device", need.cacheBytes},
          {"weight_bytes_per_device", weights}};
}

} // namespace corbel::cli
