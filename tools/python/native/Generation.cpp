// The generator, and what an artifact says of its language model. corbel/_generator.py sees to it
// that a generator has one caller at a time.

#include "tools/python/native/Generation.h"

#include <nanobind/stl/vector.h>

namespace corbel::python {
namespace {

using Tokens = std::vector<int32_t>;

nb::object describeDecoder(const Model &model) {
  if (!model.canGenerate())
    return nb::none();
  corbel_decoder_info info = model.decoder();
  return nb::make_tuple(info.vocabulary, info.max_length, info.page_tokens,
                        Tokens(info.stop_tokens, info.stop_tokens + info.stop_token_count));
}

nb::object attachmentOf(const Model &model, const char *name) {
  std::optional<std::string_view> file = model.attachment(name);
  return file ? nb::object(nb::bytes(file->data(), file->size())) : nb::none();
}

void create(Generator *self, const Model &model, size_t threads, uint64_t flags, size_t sequences,
            size_t cacheTokens, size_t chunkTokens) {
  new (self) Generator(model, {0, threads, flags, sequences, cacheTokens, chunkTokens});
}

uint64_t submit(Generator &generator, const Tokens &prompt, uint64_t flags, size_t maxTokens,
                const Tokens &stopTokens, double temperature, size_t topK, double topP,
                uint64_t seed, double presencePenalty, double frequencyPenalty) {
  return generator.submit({0, prompt.data(), prompt.size(), flags, maxTokens, stopTokens.data(),
                           stopTokens.size(), temperature, topK, topP, seed, presencePenalty,
                           frequencyPenalty});
}

nb::list step(Generator &generator) {
  size_t count = 0;
  Exception::check(withoutGIL([&] { return corbel_generator_step(generator.get(), &count); }));
  nb::list events;
  for (size_t index = 0; index < count; ++index) {
    corbel_event event = generator.event(index);
    events.append(nb::make_tuple(event.request, event.token, event.finish, event.log_probability));
  }
  return events;
}

nb::tuple stateOf(const Generator &generator) {
  corbel_generator_state state = generator.state();
  return nb::make_tuple(state.waiting, state.running, state.pages, state.used_pages,
                        state.prompt_tokens, state.reused_tokens, state.generated_tokens);
}

nb::list profileOf(const Generator &generator) {
  const corbel_session *session = corbel_generator_session(generator.get());
  nb::list steps;
  for (size_t index = 0; index < corbel_session_profile_count(session); ++index)
    if (corbel_profile_entry entry = detail::query(corbel_session_get_profile, session, index);
        entry.calls != 0)
      steps.append(nb::make_tuple(entry.kernel, entry.kind, entry.bytes, entry.seconds));
  return steps;
}

} // namespace

void defineGeneration(nb::module_ &module, nb::class_<Model> &artifact) {
  artifact.def("decoder", describeDecoder).def("attachment", attachmentOf);
  nb::class_<Generator>(module, "Generator")
      .def("__init__", create)
      .def("submit", submit)
      .def("cancel", &Generator::cancel)
      .def("step", step)
      .def("state", stateOf)
      .def("profile", profileOf);
}

} // namespace corbel::python
