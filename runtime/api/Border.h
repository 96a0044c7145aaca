// What the C API's functions share: they check pointers and struct sizes, and turn exceptions into
// statuses.

#pragma once

#include "runtime/executor/Session.h"
#include "runtime/include/corbel.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <cstring>

struct corbel_model {
  std::shared_ptr<const corbel::runtime::Model> shared;
};

struct corbel_memory {
  std::shared_ptr<corbel::runtime::DeviceMemory> shared;
};

struct corbel_session : corbel::runtime::Session {
  using Session::Session;

  /// The tensors of a sequence that is being set, kept so that a repeat allocates nothing.
  std::vector<corbel_tensor> sequence;
};

namespace corbel::runtime {

/// Leaves the message for corbel_last_error().
corbel_status fail(corbel_status status, const char *message) noexcept;

template <typename Body> corbel_status guarded(Body body) noexcept {
  try {
    body();
    return CORBEL_OK;
  } catch (const Error &error) {
    return fail(error.status, error.what());
  } catch (const std::bad_alloc &) {
    return fail(CORBEL_ERROR_RESOURCES, "out of memory");
  } catch (const std::exception &error) {
    return fail(CORBEL_ERROR_INTERNAL, error.what());
  }
}

template <typename T> T &required(T *pointer, const char *name) {
  if (!pointer)
    throw Error(CORBEL_ERROR_ARGUMENT, "`", name, "` is null");
  return *pointer;
}

inline const Model &unwrap(const corbel_model *model) { return *required(model, "model").shared; }

/// The size of a struct in the first header that had it.
template <typename Struct> constexpr size_t oldestSize = sizeof(Struct);
template <>
inline constexpr size_t oldestSize<corbel_tensor_info> = offsetof(corbel_tensor_info, flags);
template <>
inline constexpr size_t oldestSize<corbel_profile_entry> = offsetof(corbel_profile_entry, calls);

template <typename Struct> void checkStructSize(const Struct *value, const char *name) {
  if (required(value, name).struct_size < oldestSize<Struct>)
    throw Error(CORBEL_ERROR_ARGUMENT, "set `", name, "->struct_size` to the size of the struct");
}

/// A struct from a newer header is fine as long as it leaves the newer fields zero.
template <typename Struct> Struct readStruct(const Struct *value, const char *name) {
  checkStructSize(value, name);
  std::span bytes(reinterpret_cast<const char *>(value), value->struct_size);
  if (std::ranges::any_of(bytes.subspan(sizeof(Struct)), std::identity()))
    throw Error(CORBEL_ERROR_ARGUMENT, "`", name, "` sets a field that Corbel ", corbel_version(),
                " does not have");
  return *value;
}

template <typename Struct> void writeStruct(Struct *result, const char *name, Struct value) {
  checkStructSize(result, name);
  value.struct_size = result->struct_size;
  std::memcpy(result, &value, std::min(sizeof(value), value.struct_size));
}

template <typename Options> Options readOptions(const Options *given, uint64_t knownFlags) {
  Options options = given ? readStruct(given, "options") : Options{};
  if (options.flags & ~knownFlags)
    throw Error(CORBEL_ERROR_ARGUMENT, "`options` sets a flag that Corbel ", corbel_version(),
                " does not have");
  return options;
}

inline void checkIndex(size_t index, size_t count, const char *what) {
  if (index >= count)
    throw Error(CORBEL_ERROR_ARGUMENT, "there is no ", what, " ", index, ": the count is ", count);
}

constexpr uint64_t sessionFlags = CORBEL_SESSION_PROFILE | CORBEL_SESSION_TIMING;

inline SessionOptions sessionOptions(size_t threads, uint64_t flags) {
  if (threads > Session::maxThreads)
    throw Error(CORBEL_ERROR_ARGUMENT, "a session takes at most ", Session::maxThreads,
                " threads, not ", threads);
  return {.threads = static_cast<unsigned>(threads),
          .profile = (flags & CORBEL_SESSION_PROFILE) != 0,
          .timing = (flags & CORBEL_SESSION_TIMING) != 0};
}

} // namespace corbel::runtime
