// The C API's functions for devices, models, sessions and memory.

#include "runtime/api/Border.h"
#include "runtime/support/ElementType.h"

using namespace corbel::runtime;

static thread_local const char *lastError = "";

corbel_status corbel::runtime::fail(corbel_status status, const char *message) noexcept {
  static thread_local std::string storage;
  try {
    lastError = storage.assign(message).c_str();
  } catch (const std::bad_alloc &) {
    lastError = "out of memory";
  }
  return status;
}

static corbel_tensor_info describe(const Port &port) {
  return {.name = port.tensor.name.c_str(),
          .name_length = port.tensor.name.size(),
          .type = port.type(),
          .rank = port.dims.size(),
          .dims = port.dims.data(),
          .dim_names = port.dimNamePointers.data(),
          .flags = (port.isSequence() ? CORBEL_VALUE_SEQUENCE : 0) |
                   (port.isOptional() ? CORBEL_VALUE_OPTIONAL : 0)};
}

const char *corbel_version() { return CORBEL_VERSION; }
const char *corbel_last_error() { return lastError; }
const char *corbel_type_name(corbel_type type) { return typeInfo(type).name; }
size_t corbel_type_bits(corbel_type type) {
  return type == CORBEL_STRING ? 0 : typeInfo(type).bits;
}

size_t corbel_device_count() {
  size_t count = 0;
  guarded([&] { count = devices().size(); });
  return count;
}

corbel_status corbel_device_get_info(size_t index, corbel_device_info *info) {
  return guarded([&] {
    checkIndex(index, devices().size(), "device");
    writeStruct(info, "info", devices()[index]->info());
  });
}

corbel_status corbel_model_load(const char *path, const corbel_model_options *options,
                                corbel_model **model) {
  return guarded([&] {
    required(model, "model") = nullptr;
    corbel_model_options chosen =
        readOptions(options, CORBEL_MODEL_SKIP_WEIGHT_CHECKSUMS | CORBEL_MODEL_GENERATE);
    std::optional<std::string_view> device;
    if (chosen.device)
      device = chosen.device;
    bool checkWeights = !(chosen.flags & CORBEL_MODEL_SKIP_WEIGHT_CHECKSUMS);
    auto loaded = std::make_shared<const Model>(&required(path, "path"), device, checkWeights,
                                                (chosen.flags & CORBEL_MODEL_GENERATE) != 0);
    *model = new corbel_model{std::move(loaded)};
  });
}

void corbel_model_release(corbel_model *model) { delete model; }

const char *corbel_model_device(const corbel_model *model) {
  return model ? model->shared->deviceInfo.name : "";
}

const char *corbel_model_target(const corbel_model *model) {
  return model ? model->shared->variant->target.c_str() : "";
}

size_t corbel_model_metadata_count(const corbel_model *model) {
  return model ? model->shared->file.table().metadata.size() : 0;
}

corbel_status corbel_model_get_metadata(const corbel_model *model, size_t index, const char **key,
                                        const char **value) {
  return guarded([&] {
    const auto &metadata = unwrap(model).file.table().metadata;
    checkIndex(index, metadata.size(), "metadata entry");
    required(key, "key") = metadata[index]->key.c_str();
    required(value, "value") = metadata[index]->value.c_str();
  });
}

size_t corbel_model_input_count(const corbel_model *model) {
  return model ? model->shared->signature.inputs.size() : 0;
}

size_t corbel_model_output_count(const corbel_model *model) {
  return model ? model->shared->signature.outputs.size() : 0;
}

corbel_status corbel_model_get_input(const corbel_model *model, size_t index,
                                     corbel_tensor_info *info) {
  return guarded(
      [&] { writeStruct(info, "info", describe(unwrap(model).signature.inputs.get(index))); });
}

corbel_status corbel_model_get_output(const corbel_model *model, size_t index,
                                      corbel_tensor_info *info) {
  return guarded(
      [&] { writeStruct(info, "info", describe(unwrap(model).signature.outputs.get(index))); });
}

corbel_status corbel_model_find_input(const corbel_model *model, const char *name, size_t *index) {
  return guarded([&] {
    required(index, "index") = unwrap(model).signature.inputs.find(&required(name, "name"));
  });
}

corbel_status corbel_model_find_output(const corbel_model *model, const char *name, size_t *index) {
  return guarded([&] {
    required(index, "index") = unwrap(model).signature.outputs.find(&required(name, "name"));
  });
}

corbel_status corbel_session_create(const corbel_model *model,
                                    const corbel_session_options *options,
                                    corbel_session **session) {
  return guarded([&] {
    required(session, "session") = nullptr;
    corbel_session_options chosen = readOptions(options, sessionFlags);
    *session = new corbel_session(required(model, "model").shared,
                                  sessionOptions(chosen.threads, chosen.flags));
  });
}

void corbel_session_release(corbel_session *session) { delete session; }

size_t corbel_session_thread_count(const corbel_session *session) {
  return session ? session->threadCount() : 0;
}

corbel_status corbel_session_set_input(corbel_session *session, size_t index,
                                       const corbel_tensor *tensor) {
  return guarded(
      [&] { required(session, "session").inputs().set(index, readStruct(tensor, "tensor")); });
}

corbel_status corbel_session_set_input_sequence(corbel_session *session, size_t index,
                                                const corbel_tensor *tensors, size_t count) {
  return guarded([&] {
    std::vector<corbel_tensor> &sequence = required(session, "session").sequence;
    sequence.clear();
    // The caller's structs may be larger than ours.
    for (const auto *next = reinterpret_cast<const std::byte *>(tensors); sequence.size() < count;
         next += tensors->struct_size)
      sequence.push_back(readStruct(reinterpret_cast<const corbel_tensor *>(next), "tensors"));
    session->inputs().setSequence(index, sequence);
  });
}

corbel_status corbel_session_set_input_none(corbel_session *session, size_t index) {
  return guarded([&] { required(session, "session").inputs().setNone(index); });
}

corbel_status corbel_session_set_output_buffer(corbel_session *session, size_t index, void *data,
                                               size_t capacity) {
  return guarded([&] { required(session, "session").outputs().setBuffer(index, data, capacity); });
}

corbel_status corbel_session_prepare(corbel_session *session) {
  return guarded([&] { required(session, "session").prepare(); });
}

corbel_status corbel_session_run(corbel_session *session) {
  return guarded([&] { required(session, "session").run(); });
}

corbel_status corbel_session_set_stream(corbel_session *session, void *stream) {
  return guarded([&] { required(session, "session").setStream(stream); });
}

corbel_status corbel_session_enqueue(corbel_session *session) {
  return guarded([&] { required(session, "session").enqueue(); });
}

corbel_status corbel_session_wait(corbel_session *session) {
  return guarded([&] { required(session, "session").wait(); });
}

corbel_status corbel_session_get_output(const corbel_session *session, size_t index,
                                        corbel_tensor *tensor) {
  return guarded(
      [&] { writeStruct(tensor, "tensor", required(session, "session").outputs().get(index)); });
}

corbel_status corbel_session_get_output_info(const corbel_session *session, size_t index,
                                             corbel_value_info *info) {
  return guarded(
      [&] { writeStruct(info, "info", required(session, "session").outputs().describe(index)); });
}

corbel_status corbel_session_get_output_element(const corbel_session *session, size_t index,
                                                size_t position, corbel_tensor *tensor) {
  return guarded([&] {
    writeStruct(tensor, "tensor", required(session, "session").outputs().element(index, position));
  });
}

size_t corbel_session_profile_count(const corbel_session *session) {
  return session ? session->profileCount() : 0;
}

corbel_status corbel_session_get_profile(const corbel_session *session, size_t index,
                                         corbel_profile_entry *entry) {
  return guarded([&] { writeStruct(entry, "entry", required(session, "session").profile(index)); });
}

corbel_status corbel_session_get_timing(const corbel_session *session, corbel_timing *timing) {
  return guarded([&] { writeStruct(timing, "timing", required(session, "session").timing()); });
}

corbel_status corbel_memory_allocate(const corbel_model *model, size_t bytes,
                                     corbel_memory **memory) {
  return guarded([&] {
    required(memory, "memory") = nullptr;
    *memory = new corbel_memory{std::make_shared<DeviceMemory>(*unwrap(model).device, bytes)};
  });
}

corbel_status corbel_memory_wrap(const corbel_model *model, void *pointer, size_t bytes,
                                 corbel_memory **memory) {
  return guarded([&] {
    required(memory, "memory") = nullptr;
    *memory =
        new corbel_memory{std::make_shared<DeviceMemory>(*unwrap(model).device, pointer, bytes)};
  });
}

void *corbel_memory_pointer(const corbel_memory *memory) {
  return memory ? memory->shared->pointer() : nullptr;
}

void corbel_memory_release(corbel_memory *memory) { delete memory; }

corbel_status corbel_memory_write(corbel_memory *memory, size_t offset, const void *data,
                                  size_t bytes) {
  return guarded([&] {
    required(memory, "memory").shared->write(offset, {static_cast<const std::byte *>(data), bytes});
  });
}

corbel_status corbel_memory_read(const corbel_memory *memory, size_t offset, void *data,
                                 size_t bytes) {
  return guarded([&] {
    required(memory, "memory").shared->read(offset, {static_cast<std::byte *>(data), bytes});
  });
}

corbel_status corbel_session_set_input_memory(corbel_session *session, size_t index,
                                              const corbel_tensor *tensor,
                                              const corbel_memory *memory) {
  return guarded([&] {
    required(session, "session")
        .inputs()
        .set(index, readStruct(tensor, "tensor"), required(memory, "memory").shared);
  });
}

corbel_status corbel_session_set_output_memory(corbel_session *session, size_t index,
                                               corbel_memory *memory) {
  return guarded([&] {
    required(session, "session").outputs().setMemory(index, memory ? memory->shared : nullptr);
  });
}

corbel_status corbel_model_get_workspace_size(const corbel_model *model, size_t *bytes) {
  return guarded([&] { required(bytes, "bytes") = unwrap(model).workspace().bytes; });
}

corbel_status corbel_session_set_workspace(corbel_session *session, corbel_memory *memory) {
  return guarded(
      [&] { required(session, "session").setWorkspace(memory ? memory->shared : nullptr); });
}

size_t corbel_model_state_count(const corbel_model *model) {
  return model ? model->shared->signature.states.size() : 0;
}

corbel_status corbel_model_get_state(const corbel_model *model, size_t index,
                                     corbel_tensor_info *info) {
  return guarded(
      [&] { writeStruct(info, "info", describe(unwrap(model).signature.states.get(index))); });
}

corbel_status corbel_session_read_state(corbel_session *session, size_t index, void *data,
                                        size_t bytes) {
  return guarded([&] {
    required(session, "session").wait();
    session->inputs().state(index, bytes).read(0, {static_cast<std::byte *>(data), bytes});
  });
}

corbel_status corbel_session_write_state(corbel_session *session, size_t index, const void *data,
                                         size_t bytes) {
  return guarded([&] {
    required(session, "session").wait();
    session->inputs().state(index, bytes).write(0, {static_cast<const std::byte *>(data), bytes});
  });
}
