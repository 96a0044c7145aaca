// Checks that a language model's entry point has the form that the generator needs.

#include "runtime/generate/Decoder.h"

#include "runtime/support/ElementType.h"
#include "runtime/support/Error.h"

namespace corbel::runtime {

static const artifact::DecoderT &tableOf(const artifact::ArtifactT &artifact) {
  if (!artifact.decoder)
    throw Error(CORBEL_ERROR_ARGUMENT,
                "the artifact is not a language model; compile a Hugging Face model, or an ONNX "
                "decoder with --max-seq-len");
  return *artifact.decoder;
}

static void require(bool condition) {
  if (!condition)
    throw Error(CORBEL_ERROR_ARTIFACT,
                "the artifact is damaged: its decoder has the wrong signature");
}

Decoder::Decoder(const artifact::ArtifactT &artifact)
    : table(tableOf(artifact)), signature(*artifact.entryPoints[table.entryPoint]) {
  require(signature.inputs.size() > FirstCache && signature.outputs.size() == 1);
  const Port &logits = signature.outputs.front();
  require(logits.type() == CORBEL_FLOAT32 && logits.dims.size() == 2 && logits.dims[1] > 0);
  vocabulary = logits.dims[1];
  for (const Port &cache : std::span(signature.inputs).subspan(FirstCache)) {
    require(!cache.dims.empty());
    uint64_t bytes = tensorBytes(cache.type(), std::span(cache.dims).subspan(1)).value_or(0);
    require(bytes != 0);
    pageBytes += bytes;
    largestPageBytes = std::max(largestPageBytes, bytes);
  }
}

} // namespace corbel::runtime
