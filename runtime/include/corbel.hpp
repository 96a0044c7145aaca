// Corbel's C API for C++20: handles that release themselves, and failures as exceptions.
// corbel.h documents the behaviour.

#pragma once

#include "corbel.h"

#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>

namespace corbel {
/// The inline namespace keeps these names apart from Corbel's own in a static link.
inline namespace api {

class Exception : public std::runtime_error {
public:
  explicit Exception(corbel_status status)
      : std::runtime_error(corbel_last_error()), status(status) {}

  static void check(corbel_status status) {
    if (status != CORBEL_OK)
      throw Exception(status);
  }

  corbel_status status;
};

namespace detail {
template <typename Handle, typename Struct>
Struct query(corbel_status (*get)(const Handle *, size_t, Struct *), const Handle *handle,
             size_t index) {
  Struct result{};
  result.struct_size = sizeof(result);
  Exception::check(get(handle, index, &result));
  return result;
}

template <typename Handle, typename Struct>
Struct query(corbel_status (*get)(const Handle *, Struct *), const Handle *handle) {
  Struct result{};
  result.struct_size = sizeof(result);
  Exception::check(get(handle, &result));
  return result;
}
} // namespace detail

class Model {
public:
  explicit Model(const std::string &path, corbel_model_options options = {}) {
    options.struct_size = sizeof(options);
    corbel_model *model = nullptr;
    Exception::check(corbel_model_load(path.c_str(), &options, &model));
    handle.reset(model);
  }

  const corbel_model *get() const { return handle.get(); }
  const char *device() const { return corbel_model_device(get()); }
  const char *target() const { return corbel_model_target(get()); }
  size_t inputCount() const { return corbel_model_input_count(get()); }
  size_t outputCount() const { return corbel_model_output_count(get()); }

  corbel_tensor_info input(size_t index) const {
    return detail::query(corbel_model_get_input, get(), index);
  }
  corbel_tensor_info output(size_t index) const {
    return detail::query(corbel_model_get_output, get(), index);
  }

  size_t stateCount() const { return corbel_model_state_count(get()); }
  corbel_tensor_info state(size_t index) const {
    return detail::query(corbel_model_get_state, get(), index);
  }

  size_t findInput(const char *name) const {
    size_t index = 0;
    Exception::check(corbel_model_find_input(get(), name, &index));
    return index;
  }
  size_t findOutput(const char *name) const {
    size_t index = 0;
    Exception::check(corbel_model_find_output(get(), name, &index));
    return index;
  }

  size_t workspaceSize() const {
    size_t bytes = 0;
    Exception::check(corbel_model_get_workspace_size(get(), &bytes));
    return bytes;
  }

  bool canGenerate() const { return corbel_model_can_generate(get()) != 0; }
  corbel_decoder_info decoder() const { return detail::query(corbel_model_get_decoder, get()); }
  std::optional<std::string_view> attachment(const char *name) const {
    size_t bytes = 0;
    const char *data = corbel_model_attachment(get(), name, &bytes);
    return data ? std::optional(std::string_view(data, bytes)) : std::nullopt;
  }

private:
  std::unique_ptr<corbel_model, void (*)(corbel_model *)> handle{nullptr, corbel_model_release};
};

class Memory {
public:
  Memory(const Model &model, size_t bytes) {
    corbel_memory *memory = nullptr;
    Exception::check(corbel_memory_allocate(model.get(), bytes, &memory));
    handle.reset(memory);
  }

  /// Around the caller's own memory.
  Memory(const Model &model, void *pointer, size_t bytes) {
    corbel_memory *memory = nullptr;
    Exception::check(corbel_memory_wrap(model.get(), pointer, bytes, &memory));
    handle.reset(memory);
  }

  corbel_memory *get() const { return handle.get(); }
  void *pointer() const { return corbel_memory_pointer(get()); }

  void write(std::span<const std::byte> data, size_t offset = 0) {
    Exception::check(corbel_memory_write(get(), offset, data.data(), data.size()));
  }
  void read(std::span<std::byte> data, size_t offset = 0) const {
    Exception::check(corbel_memory_read(get(), offset, data.data(), data.size()));
  }

private:
  std::unique_ptr<corbel_memory, void (*)(corbel_memory *)> handle{nullptr, corbel_memory_release};
};

class Session {
public:
  explicit Session(const Model &model, corbel_session_options options = {}) {
    options.struct_size = sizeof(options);
    corbel_session *session = nullptr;
    Exception::check(corbel_session_create(model.get(), &options, &session));
    handle.reset(session);
  }

  corbel_session *get() const { return handle.get(); }
  size_t threadCount() const { return corbel_session_thread_count(get()); }

  /// `data` is not copied, and must outlive the runs that read it.
  void setInput(size_t index, corbel_type type, std::span<const int64_t> dims,
                std::span<const std::byte> data) {
    setInput(index,
             {sizeof(corbel_tensor), type, dims.size(), dims.data(), data.data(), data.size()});
  }
  void setInput(size_t index, const corbel_tensor &tensor) {
    Exception::check(corbel_session_set_input(get(), index, &tensor));
  }
  void setInputSequence(size_t index, std::span<const corbel_tensor> tensors) {
    Exception::check(
        corbel_session_set_input_sequence(get(), index, tensors.data(), tensors.size()));
  }
  void setInputNone(size_t index) { Exception::check(corbel_session_set_input_none(get(), index)); }
  void setOutputBuffer(size_t index, std::span<std::byte> buffer) {
    Exception::check(corbel_session_set_output_buffer(get(), index, buffer.data(), buffer.size()));
  }
  void setInputMemory(size_t index, const corbel_tensor &tensor, const Memory &memory) {
    Exception::check(corbel_session_set_input_memory(get(), index, &tensor, memory.get()));
  }
  void setOutputMemory(size_t index, Memory &memory) {
    Exception::check(corbel_session_set_output_memory(get(), index, memory.get()));
  }

  void setWorkspace(Memory &memory) {
    Exception::check(corbel_session_set_workspace(get(), memory.get()));
  }

  void readState(size_t index, std::span<std::byte> data) {
    Exception::check(corbel_session_read_state(get(), index, data.data(), data.size()));
  }
  void writeState(size_t index, std::span<const std::byte> data) {
    Exception::check(corbel_session_write_state(get(), index, data.data(), data.size()));
  }

  void prepare() { Exception::check(corbel_session_prepare(get())); }
  void run() { Exception::check(corbel_session_run(get())); }

  void setStream(void *stream) { Exception::check(corbel_session_set_stream(get(), stream)); }
  void enqueue() { Exception::check(corbel_session_enqueue(get())); }
  void wait() { Exception::check(corbel_session_wait(get())); }

  corbel_tensor output(size_t index) const {
    return detail::query(corbel_session_get_output, get(), index);
  }

  corbel_value_info outputInfo(size_t index) const {
    return detail::query(corbel_session_get_output_info, get(), index);
  }
  corbel_tensor outputElement(size_t index, size_t position) const {
    corbel_tensor tensor{};
    tensor.struct_size = sizeof(tensor);
    Exception::check(corbel_session_get_output_element(get(), index, position, &tensor));
    return tensor;
  }

  size_t profileCount() const { return corbel_session_profile_count(get()); }
  corbel_profile_entry profile(size_t index) const {
    return detail::query(corbel_session_get_profile, get(), index);
  }

  corbel_timing timing() const { return detail::query(corbel_session_get_timing, get()); }

private:
  std::unique_ptr<corbel_session, void (*)(corbel_session *)> handle{nullptr,
                                                                     corbel_session_release};
};

class Generator {
public:
  explicit Generator(const Model &model, corbel_generator_options options = {}) {
    options.struct_size = sizeof(options);
    corbel_generator *generator = nullptr;
    Exception::check(corbel_generator_create(model.get(), &options, &generator));
    handle.reset(generator);
  }

  corbel_generator *get() const { return handle.get(); }

  uint64_t submit(corbel_request request) {
    request.struct_size = sizeof(request);
    uint64_t id = 0;
    Exception::check(corbel_generator_submit(get(), &request, &id));
    return id;
  }
  void cancel(uint64_t id) { Exception::check(corbel_generator_cancel(get(), id)); }

  /// Returns the number of events.
  size_t step() {
    size_t events = 0;
    Exception::check(corbel_generator_step(get(), &events));
    return events;
  }
  corbel_event event(size_t index) const {
    return detail::query(corbel_generator_get_event, get(), index);
  }
  corbel_generator_state state() const { return detail::query(corbel_generator_get_state, get()); }

private:
  std::unique_ptr<corbel_generator, void (*)(corbel_generator *)> handle{nullptr,
                                                                         corbel_generator_release};
};

} // namespace api
} // namespace corbel
