// The C API's functions for language models.

#include "runtime/api/Border.h"
#include "runtime/generate/Generator.h"

using namespace corbel::runtime;

struct corbel_generator {
  corbel_generator(const std::shared_ptr<const Model> &model,
                   const corbel_generator_options &options)
      : session(model, sessionOptions(options.threads, options.flags)),
        generator(*model, session, options) {}

  corbel_session session;
  Generator generator;
};

corbel_status corbel_model_get_decoder(const corbel_model *model, corbel_decoder_info *info) {
  return guarded([&] {
    Decoder decoder(unwrap(model).file.table());
    writeStruct(info, "info",
                {.vocabulary = decoder.vocabulary,
                 .max_length = decoder.table.maxLength,
                 .page_tokens = decoder.table.pageTokens,
                 .page_bytes = decoder.pageBytes,
                 .stop_tokens = decoder.table.stopTokens.data(),
                 .stop_token_count = decoder.table.stopTokens.size()});
  });
}

int32_t corbel_model_can_generate(const corbel_model *model) {
  return model && model->shared->file.table().decoder;
}

const char *corbel_model_attachment(const corbel_model *model, const char *name, size_t *bytes) {
  if (!model || !name)
    return nullptr;
  for (const auto &file : model->shared->file.table().attachments) {
    if (file->key != name)
      continue;
    if (bytes)
      *bytes = file->value.size();
    return file->value.c_str();
  }
  return nullptr;
}

corbel_status corbel_generator_create(const corbel_model *model,
                                      const corbel_generator_options *options,
                                      corbel_generator **generator) {
  return guarded([&] {
    required(generator, "generator") = nullptr;
    *generator =
        new corbel_generator(required(model, "model").shared, readOptions(options, sessionFlags));
  });
}

void corbel_generator_release(corbel_generator *generator) { delete generator; }

corbel_status corbel_generator_submit(corbel_generator *generator, const corbel_request *request,
                                      uint64_t *id) {
  return guarded([&] {
    corbel_request given = readOptions(&required(request, "request"),
                                       CORBEL_REQUEST_IGNORE_END |
                                           CORBEL_REQUEST_LOG_PROBABILITIES | CORBEL_REQUEST_SCORE);
    uint64_t &result = required(id, "id");
    result = required(generator, "generator").generator.submit(given);
  });
}

corbel_status corbel_generator_cancel(corbel_generator *generator, uint64_t id) {
  return guarded([&] { required(generator, "generator").generator.cancel(id); });
}

corbel_status corbel_generator_step(corbel_generator *generator, size_t *events) {
  return guarded([&] {
    required(events, "events") = 0;
    *events = required(generator, "generator").generator.step().size();
  });
}

corbel_status corbel_generator_get_event(const corbel_generator *generator, size_t index,
                                         corbel_event *event) {
  return guarded([&] {
    std::span events = required(generator, "generator").generator.latestEvents();
    checkIndex(index, events.size(), "event");
    writeStruct(event, "event", events[index]);
  });
}

corbel_status corbel_generator_get_state(const corbel_generator *generator,
                                         corbel_generator_state *state) {
  return guarded(
      [&] { writeStruct(state, "state", required(generator, "generator").generator.state()); });
}

const corbel_session *corbel_generator_session(const corbel_generator *generator) {
  return generator ? &generator->session : nullptr;
}
