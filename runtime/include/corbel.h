// Corbel's C API: load a compiled model and run it.
//
// A model is immutable and may be shared by any number of threads. A session holds the memory and
// the threads of one run at a time, and takes one caller at a time.
//
// A function that can fail returns a status and leaves a message for corbel_last_error(). A struct
// starts with its own size, so that later versions can append fields: zero it, then set
// `struct_size`. Zero is every option's default, and so is a null pointer to options.

#pragma once

// NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C.
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CORBEL_API __attribute__((visibility("default")))

typedef enum corbel_status {
  CORBEL_OK = 0,
  /// A null pointer, an index out of range, or an option that this version does not know.
  CORBEL_ERROR_ARGUMENT = 1,
  /// A file cannot be opened, read or written.
  CORBEL_ERROR_FILE = 2,
  /// The file is not an artifact, or is damaged or truncated.
  CORBEL_ERROR_ARTIFACT = 3,
  /// The artifact needs a newer runtime.
  CORBEL_ERROR_VERSION = 4,
  /// The device does not exist, cannot run any variant of the artifact, or its driver fails.
  CORBEL_ERROR_DEVICE = 5,
  /// An input or output is missing, or has the wrong name, type, shape or size.
  CORBEL_ERROR_TENSOR = 6,
  /// The model met a bad value while it ran, such as an index out of range.
  CORBEL_ERROR_FAULT = 7,
  /// The system or the device is out of memory or threads.
  CORBEL_ERROR_RESOURCES = 8,
  /// A bug in Corbel.
  CORBEL_ERROR_INTERNAL = 9
} corbel_status;

/// An element type, numbered as in ONNX. Types narrower than a byte are packed, low bits first.
typedef int32_t corbel_type;
enum {
  CORBEL_FLOAT32 = 1,
  CORBEL_UINT8 = 2,
  CORBEL_INT8 = 3,
  CORBEL_UINT16 = 4,
  CORBEL_INT16 = 5,
  CORBEL_INT32 = 6,
  CORBEL_INT64 = 7,
  CORBEL_STRING = 8,
  CORBEL_BOOL = 9,
  CORBEL_FLOAT16 = 10,
  CORBEL_FLOAT64 = 11,
  CORBEL_UINT32 = 12,
  CORBEL_UINT64 = 13,
  CORBEL_COMPLEX64 = 14,
  CORBEL_COMPLEX128 = 15,
  CORBEL_BFLOAT16 = 16,
  CORBEL_FLOAT8E4M3FN = 17,
  CORBEL_FLOAT8E4M3FNUZ = 18,
  CORBEL_FLOAT8E5M2 = 19,
  CORBEL_FLOAT8E5M2FNUZ = 20,
  CORBEL_UINT4 = 21,
  CORBEL_INT4 = 22,
  CORBEL_FLOAT4E2M1 = 23,
  CORBEL_FLOAT8E8M0 = 24,
  CORBEL_UINT2 = 25,
  CORBEL_INT2 = 26,
  CORBEL_FLOAT6E2M3 = 27,
  CORBEL_FLOAT6E3M2 = 28
};

/// An element of a CORBEL_STRING tensor: any bytes, usually UTF-8. It owns nothing. In an output, a
/// zero byte follows them.
typedef struct corbel_string {
  const char *data;
  size_t length;
} corbel_string;

typedef struct corbel_memory corbel_memory;
typedef struct corbel_model corbel_model;
typedef struct corbel_session corbel_session;
typedef struct corbel_generator corbel_generator;

/// The library's version, as "MAJOR.MINOR.PATCH".
CORBEL_API const char *corbel_version(void);

/// The message of this thread's latest failure. It is valid until the thread's next failure.
CORBEL_API const char *corbel_last_error(void);

/// A type's name, such as "float32", or "unknown".
CORBEL_API const char *corbel_type_name(corbel_type type);

/// The bits in one element; 0 for strings and unknown types.
CORBEL_API size_t corbel_type_bits(corbel_type type);

//===--- Devices --------------------------------------------------------------------------===//

/// The strings live as long as the library.
typedef struct corbel_device_info {
  size_t struct_size;
  /// What to pass as corbel_model_options::device.
  const char *name;
  const char *driver;
  /// The maker's name for it.
  const char *description;
  /// The best portable `--target` that it runs.
  const char *target;
  uint64_t memory_bytes;
  /// For a CPU, the default number of threads.
  uint32_t compute_units;
} corbel_device_info;

/// The devices come best first. Listing them opens every driver that is installed.
CORBEL_API size_t corbel_device_count(void);
CORBEL_API corbel_status corbel_device_get_info(size_t index, corbel_device_info *info);

//===--- Models ---------------------------------------------------------------------------===//

/// Do not read the weights to check them at load. The table and the code are always checked.
#define CORBEL_MODEL_SKIP_WEIGHT_CHECKSUMS UINT64_C(1)
/// Load a language model for a generator. It matters where the artifact can also run as an ONNX
/// model.
#define CORBEL_MODEL_GENERATE UINT64_C(2)

typedef struct corbel_model_options {
  size_t struct_size;
  /// A device's name, such as "cpu" or "cuda:1", or a driver's, for the best of its devices.
  /// Null takes the environment's CORBEL_DEVICE, or else the best that can run the artifact.
  const char *device;
  /// CORBEL_MODEL_* bits.
  uint64_t flags;
} corbel_model_options;

/// Maps an artifact and loads the best variant that the device can run. An artifact holds native
/// code: trust it as you would a shared library. While it is loaded, its file may be deleted or
/// replaced by a rename, but not overwritten in place.
CORBEL_API corbel_status corbel_model_load(const char *path, const corbel_model_options *options,
                                           corbel_model **model);

/// Gives up the handle, which may be null. Sessions keep their model alive.
CORBEL_API void corbel_model_release(corbel_model *model);

/// The device that the model was loaded on, and the target of the variant that was chosen.
CORBEL_API const char *corbel_model_device(const corbel_model *model);
CORBEL_API const char *corbel_model_target(const corbel_model *model);

/// The metadata of the ONNX model, as pairs of strings that live as long as the model.
CORBEL_API size_t corbel_model_metadata_count(const corbel_model *model);
CORBEL_API corbel_status corbel_model_get_metadata(const corbel_model *model, size_t index,
                                                   const char **key, const char **value);

/// An input or output is a sequence of tensors, whose shapes may differ.
#define CORBEL_VALUE_SEQUENCE UINT64_C(1)
/// An input or output may have no value.
#define CORBEL_VALUE_OPTIONAL UINT64_C(2)

/// An input or output as the model declares it. The pointers live as long as the model.
typedef struct corbel_tensor_info {
  size_t struct_size;
  /// Ends with a zero byte; `name_length` is for names that also contain one.
  const char *name;
  size_t name_length;
  corbel_type type;
  size_t rank;
  /// Each dimension's size, or -1 where it depends on the inputs.
  const int64_t *dims;
  /// Each dimension as text: "224", "batch" or "past + seq".
  const char *const *dim_names;
  /// CORBEL_VALUE_* bits. For a sequence, `type` is that of its tensors, and `rank` is 0.
  uint64_t flags;
} corbel_tensor_info;

CORBEL_API size_t corbel_model_input_count(const corbel_model *model);
CORBEL_API size_t corbel_model_output_count(const corbel_model *model);
CORBEL_API corbel_status corbel_model_get_input(const corbel_model *model, size_t index,
                                                corbel_tensor_info *info);
CORBEL_API corbel_status corbel_model_get_output(const corbel_model *model, size_t index,
                                                 corbel_tensor_info *info);

/// Finds the index of an input or output by its name.
CORBEL_API corbel_status corbel_model_find_input(const corbel_model *model, const char *name,
                                                 size_t *index);
CORBEL_API corbel_status corbel_model_find_output(const corbel_model *model, const char *name,
                                                  size_t *index);

//===--- Sessions -------------------------------------------------------------------------===//

/// Time every step of every run, for corbel_session_get_profile().
#define CORBEL_SESSION_PROFILE UINT64_C(1)
/// Time the parts of every run, for corbel_session_get_timing().
#define CORBEL_SESSION_TIMING UINT64_C(2)

typedef struct corbel_session_options {
  size_t struct_size;
  /// Threads that compute, counting the caller's; at most 1024. Zero takes as many as the
  /// process's CPU affinity and cgroup quota allow. Results do not depend on it, and only the
  /// device "cpu" uses it.
  size_t threads;
  /// CORBEL_SESSION_* bits.
  uint64_t flags;
} corbel_session_options;

CORBEL_API corbel_status corbel_session_create(const corbel_model *model,
                                               const corbel_session_options *options,
                                               corbel_session **session);

/// Frees the session, which may be null, and its outputs.
CORBEL_API void corbel_session_release(corbel_session *session);

/// The number of threads that compute, counting the caller's.
CORBEL_API size_t corbel_session_thread_count(const corbel_session *session);

/// A dense, row-major tensor in host memory, aligned to its element. It owns nothing.
typedef struct corbel_tensor {
  size_t struct_size;
  corbel_type type;
  size_t rank;
  const int64_t *dims;
  /// May be null when the tensor has no elements. A string is a corbel_string.
  const void *data;
  /// The size of `data`, which must be exactly what the type and the dimensions need.
  size_t bytes;
} corbel_tensor;

/// Sets an input for all later runs; a tensor that does not fit unsets it. The dimensions are
/// copied, and so are strings. Other data is not: each run reads it. It may be an output of this
/// session's latest run.
CORBEL_API corbel_status corbel_session_set_input(corbel_session *session, size_t index,
                                                  const corbel_tensor *tensor);

/// The same for a sequence, from an array of `count` tensors of rank 8 at most. All is copied.
CORBEL_API corbel_status corbel_session_set_input_sequence(corbel_session *session, size_t index,
                                                           const corbel_tensor *tensors,
                                                           size_t count);

/// Leaves an optional input with no value, as it is in a new session.
CORBEL_API corbel_status corbel_session_set_input_none(corbel_session *session, size_t index);

/// Makes later runs write an output to the caller's memory, which must be aligned to the element
/// and overlap no other input or output. Null `data` goes back to the session's own memory.
/// Only a tensor of numbers can be written there.
CORBEL_API corbel_status corbel_session_set_output_buffer(corbel_session *session, size_t index,
                                                          void *data, size_t capacity);

/// Checks the inputs against each other and works out the outputs' shapes, without running.
/// Calling it is optional: it lets corbel_session_get_output() tell how large a buffer must be.
/// A dimension that depends on data is -1 until the run, and then `bytes` is 0.
CORBEL_API corbel_status corbel_session_prepare(corbel_session *session);

/// Runs the model, and waits for it. A call with input shapes that the session has seen recently
/// allocates nothing, once a GPU's graph for them is built. The session remains usable after a
/// failure.
CORBEL_API corbel_status corbel_session_run(corbel_session *session);

/// Makes later runs use the caller's CUstream (a cudaStream_t) or hipStream_t, so that they follow
/// the work that is on it. Null is the default stream; a new session has a stream of its own. It
/// must be of the model's device, not be capturing, and last as long as runs use it. Runs that were
/// enqueued on another stream are waited for. Devices other than cuda and hip refuse.
CORBEL_API corbel_status corbel_session_set_stream(corbel_session *session, void *stream);

/// Like corbel_session_run(), but on cuda and hip it returns without waiting if all inputs and
/// outputs lie in device memory. The outputs' shapes are known at once, and later work on the
/// stream sees their elements. Keep that memory allocated until the run is over.
CORBEL_API corbel_status corbel_session_enqueue(corbel_session *session);

/// Waits for the runs that were enqueued, and reports a fault of theirs. So does the next run that
/// waits.
CORBEL_API corbel_status corbel_session_wait(corbel_session *session);

/// Describes an output of the latest run; after corbel_session_prepare(), its `data` is null.
/// `dims` is valid until the next prepare or run. So is `data`, unless it is made an input of this
/// session: then it lasts until that input is replaced.
CORBEL_API corbel_status corbel_session_get_output(const corbel_session *session, size_t index,
                                                   corbel_tensor *tensor);

/// What an output of the latest run holds.
typedef struct corbel_value_info {
  size_t struct_size;
  /// 0 for an optional with no value, and otherwise 1.
  int32_t has_value;
  /// The length of a sequence; 1 for a tensor; 0 if there is no value.
  size_t tensor_count;
} corbel_value_info;

CORBEL_API corbel_status corbel_session_get_output_info(const corbel_session *session, size_t index,
                                                        corbel_value_info *info);

/// Describes one of an output's `tensor_count` tensors, as corbel_session_get_output() does. That
/// function fails for a sequence, and for an optional with no value.
CORBEL_API corbel_status corbel_session_get_output_element(const corbel_session *session,
                                                           size_t index, size_t position,
                                                           corbel_tensor *tensor);

/// One step of the latest run, summed over the times that it was taken. The strings live as long as
/// the model.
typedef struct corbel_profile_entry {
  size_t struct_size;
  /// The kernel's symbol and kind. A step of the kind "host" has its function's name, and those of
  /// the kinds "copy", "check", "read", "move" and "jump" have "".
  const char *kernel;
  const char *kind;
  /// The ONNX nodes that it computes.
  size_t node_count;
  const char *const *nodes;
  int64_t work_items;
  int64_t flops;
  int64_t bytes;
  double seconds;
  /// How often it was taken: 0 in a branch that was not, and more than 1 in a loop.
  int64_t calls;
} corbel_profile_entry;

/// The number of steps timed in the latest run: 0 without CORBEL_SESSION_PROFILE.
CORBEL_API size_t corbel_session_profile_count(const corbel_session *session);
CORBEL_API corbel_status corbel_session_get_profile(const corbel_session *session, size_t index,
                                                    corbel_profile_entry *entry);

/// Where the time of the latest run went. The four parts add up to the total.
typedef struct corbel_timing {
  size_t struct_size;
  /// From the call to its return, by the host's clock.
  double total_seconds;
  /// Launches and copies within the device, by its own clock. On cuda and hip, this includes the
  /// gaps between them.
  double kernel_seconds;
  /// Copies between the host and the device, with those to and from pinned memory.
  double copy_seconds;
  /// Operators that run on the host, whatever the device.
  double host_seconds;
  /// The rest: working out sizes, launching, and learning that the device is done.
  double overhead_seconds;
  /// The calls that started the kernels. A graph is one.
  int64_t launches;
} corbel_timing;

/// Needs CORBEL_SESSION_TIMING, which keeps the copies out of a GPU's graph and makes every run
/// wait.
CORBEL_API corbel_status corbel_session_get_timing(const corbel_session *session,
                                                   corbel_timing *timing);

//===--- Device memory --------------------------------------------------------------------===//

/// Allocates uninitialised memory on the model's device, so that inputs and outputs can stay there.
/// It serves any model on that device, and may outlive this one.
CORBEL_API corbel_status corbel_memory_allocate(const corbel_model *model, size_t bytes,
                                                corbel_memory **memory);

/// Makes a handle for memory that stays the caller's, and must outlive the runs that use it: a
/// device pointer on cuda and hip, and a host pointer on the CPU. OpenCL refuses. It is aligned to
/// 16 bytes.
CORBEL_API corbel_status corbel_memory_wrap(const corbel_model *model, void *pointer, size_t bytes,
                                            corbel_memory **memory);

/// The start of the memory as such a pointer; null on OpenCL.
CORBEL_API void *corbel_memory_pointer(const corbel_memory *memory);

/// Gives up the handle, which may be null. A session keeps alive the memory that is set on it.
CORBEL_API void corbel_memory_release(corbel_memory *memory);

/// Copy to and from the host, and return when that is done. No run may be using the memory.
CORBEL_API corbel_status corbel_memory_write(corbel_memory *memory, size_t offset, const void *data,
                                             size_t bytes);
CORBEL_API corbel_status corbel_memory_read(const corbel_memory *memory, size_t offset, void *data,
                                            size_t bytes);

/// Like corbel_session_set_input(), for a tensor at the start of `memory`. Its `data` is ignored.
CORBEL_API corbel_status corbel_session_set_input_memory(corbel_session *session, size_t index,
                                                         const corbel_tensor *tensor,
                                                         const corbel_memory *memory);

/// Makes later runs write an output to the start of `memory`, which no other input or output may
/// use. corbel_session_get_output() then gives null `data`. Null goes back to the session's own.
CORBEL_API corbel_status corbel_session_set_output_memory(corbel_session *session, size_t index,
                                                          corbel_memory *memory);

/// The bytes that hold the temporaries of any run that the model accepts. It fails with
/// CORBEL_ERROR_TENSOR if they have no bound, as for a dimension that `--dim` has not bounded.
CORBEL_API corbel_status corbel_model_get_workspace_size(const corbel_model *model, size_t *bytes);

/// Makes later runs keep all their temporaries in `memory`, which has at least that size, is
/// aligned to 64 bytes, and holds no input or output. Nothing in it lasts from run to run, so
/// sessions that never run at the same time may share it. Null goes back to the session's own.
CORBEL_API corbel_status corbel_session_set_workspace(corbel_session *session,
                                                      corbel_memory *memory);

//===--- Training -------------------------------------------------------------------------===//

/// An artifact from `corbel compile --train` takes one step in each run. Its states are the
/// parameters, BatchNorm's statistics and the optimiser's moments. Each session has its own on the
/// device, which start as the model's file had them. Any other artifact has none.
CORBEL_API size_t corbel_model_state_count(const corbel_model *model);
CORBEL_API corbel_status corbel_model_get_state(const corbel_model *model, size_t index,
                                                corbel_tensor_info *info);

/// These copy a whole state, and `bytes` must be its size. They first wait for any run in flight.
CORBEL_API corbel_status corbel_session_read_state(corbel_session *session, size_t index,
                                                   void *data, size_t bytes);
CORBEL_API corbel_status corbel_session_write_state(corbel_session *session, size_t index,
                                                    const void *data, size_t bytes);

//===--- Language models ------------------------------------------------------------------===//

/// 1 if the artifact has a language model, and otherwise 0.
CORBEL_API int32_t corbel_model_can_generate(const corbel_model *model);

typedef struct corbel_decoder_info {
  size_t struct_size;
  /// Token ids are below this.
  size_t vocabulary;
  /// The most tokens in a sequence: its prompt, and what is generated.
  size_t max_length;
  /// The cache is made of pages, each of which takes so many bytes on every device.
  size_t page_tokens;
  uint64_t page_bytes;
  /// The tokens that end a sequence. They live as long as the model.
  const int32_t *stop_tokens;
  size_t stop_token_count;
} corbel_decoder_info;

CORBEL_API corbel_status corbel_model_get_decoder(const corbel_model *model,
                                                  corbel_decoder_info *info);

/// A file that came with the model, such as "tokenizer.json", or null if there is none. It lives as
/// long as the model, and a zero byte follows it. `bytes` may be null.
CORBEL_API const char *corbel_model_attachment(const corbel_model *model, const char *name,
                                               size_t *bytes);

typedef struct corbel_generator_options {
  size_t struct_size;
  /// As for a session.
  size_t threads;
  uint64_t flags;
  /// The most requests that generate at once; by default 32. Others wait.
  size_t max_sequences;
  /// What the cache holds. By default that is eight sequences of the greatest length, or as few as
  /// one if memory is short.
  size_t cache_tokens;
  /// The most tokens of a prompt in one step; by default 256.
  size_t chunk_tokens;
} corbel_generator_options;

/// A generator serves many requests, which share its cache and its steps. It takes one caller at a
/// time, and keeps its model alive.
CORBEL_API corbel_status corbel_generator_create(const corbel_model *model,
                                                 const corbel_generator_options *options,
                                                 corbel_generator **generator);
CORBEL_API void corbel_generator_release(corbel_generator *generator);

/// Go on past the model's own stop tokens.
#define CORBEL_REQUEST_IGNORE_END UINT64_C(1)
/// Give each token's log-probability, after the penalties and before the temperature.
#define CORBEL_REQUEST_LOG_PROBABILITIES UINT64_C(2)
/// Generate nothing. Give an event, with its log-probability, for each of the prompt's tokens but
/// the first.
#define CORBEL_REQUEST_SCORE UINT64_C(4)

/// Its tokens depend on these fields alone, and not on other requests or on the generator's
/// options.
typedef struct corbel_request {
  size_t struct_size;
  const int32_t *prompt;
  size_t prompt_length;
  /// CORBEL_REQUEST_* bits.
  uint64_t flags;
  /// The most new tokens. The maximum length, and the size of the cache, limit them too.
  size_t max_tokens;
  /// More tokens that end it.
  const int32_t *stop_tokens;
  size_t stop_token_count;
  /// Zero takes the likeliest token. Otherwise one is drawn from the `top_k` likeliest, and of
  /// those from the fewest whose probabilities reach `top_p`.
  double temperature;
  size_t top_k;
  double top_p;
  uint64_t seed;
  /// Subtracted from a token's logit if it has been generated, and for each time that it has.
  double presence_penalty;
  double frequency_penalty;
} corbel_request;

/// Copies a request into the queue, and gives it a number above 0.
CORBEL_API corbel_status corbel_generator_submit(corbel_generator *generator,
                                                 const corbel_request *request, uint64_t *id);

/// Frees a request's pages. It has no more events. One that has finished is no error.
CORBEL_API corbel_status corbel_generator_cancel(corbel_generator *generator, uint64_t id);

/// Runs the model once, if any request is unfinished: on a chunk of one prompt, or on the last
/// token of each running request. The latter allocates nothing, once a batch of that size has been
/// seen, unless a request ends. After a failure the requests are as they were.
CORBEL_API corbel_status corbel_generator_step(corbel_generator *generator, size_t *events);

typedef int32_t corbel_finish;
enum {
  CORBEL_FINISH_NONE = 0,
  /// The token is a stop token.
  CORBEL_FINISH_STOP = 1,
  CORBEL_FINISH_LENGTH = 2,
  /// The logits are NaN or infinite. There is no token.
  CORBEL_FINISH_NOT_FINITE = 3
};

/// A request's next token.
typedef struct corbel_event {
  size_t struct_size;
  uint64_t request;
  int32_t token;
  /// Why this is the request's last event, if it is.
  corbel_finish finish;
  double log_probability;
} corbel_event;

/// One of the latest step's.
CORBEL_API corbel_status corbel_generator_get_event(const corbel_generator *generator, size_t index,
                                                    corbel_event *event);

typedef struct corbel_generator_state {
  size_t struct_size;
  /// Requests.
  size_t waiting;
  size_t running;
  /// The cache's pages, and those that requests hold.
  size_t pages;
  size_t used_pages;
  /// Since it was created: tokens of prompts that were computed, those that were found in the
  /// cache, and new ones.
  uint64_t prompt_tokens;
  uint64_t reused_tokens;
  uint64_t generated_tokens;
} corbel_generator_state;

CORBEL_API corbel_status corbel_generator_get_state(const corbel_generator *generator,
                                                    corbel_generator_state *state);

/// The generator's own session, for the profile and the timing of the latest step.
CORBEL_API const corbel_session *corbel_generator_session(const corbel_generator *generator);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*,readability-identifier-naming)
