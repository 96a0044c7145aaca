// One emulated GPU, with the rules on which CUDA and HIP agree. A member that finds one broken
// throws a Refusal.

#pragma once

#include "test/emulator/api/Image.h"

#include <deque>
#include <functional>
#include <thread>

namespace corbel::emulator {

/// The live objects of one kind, by the handles that callers hold. No handle is used twice.
template <typename T> class Handles {
public:
  explicit Handles(const char *kind) : kind(kind) {}

  void *add(T object) {
    static uintptr_t next = 0x1000;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a handle is never followed.
    return objects.emplace(reinterpret_cast<void *>(++next), std::move(object)).first->first;
  }
  T &operator[](void *handle) {
    auto found = objects.find(handle);
    require(found != objects.end(), Status::InvalidHandle, "not a live ", kind, " of this device");
    return found->second;
  }
  void erase(void *handle) {
    (*this)[handle];
    objects.erase(handle);
  }
  auto begin() { return objects.begin(); }
  auto end() { return objects.end(); }

private:
  const char *kind;
  std::map<void *, T> objects;
};

/// Work is only queued, and is done when something waits for it: a caller that reads a result
/// early, or changes pinned memory that a copy has yet to read, sees the wrong bytes.
class Device {
public:
  enum class Direction { ToDevice, ToHost, OnDevice };
  enum class CaptureMode { Global, ThreadLocal, Relaxed };

  struct Dimensions {
    unsigned x, y, z;
  };

  /// The vendor's chips in CORBEL_EMULATOR_DEVICES that `isKnown` accepts.
  static std::deque<Device> list(Vendor vendor, llvm::function_ref<bool(const Chip &)> isKnown);

  /// One that has been listed.
  static Device &find(Vendor vendor, int ordinal);

  Device(Chip chip, int ordinal);

  std::string getName() const { return concat("emulated ", chip.name); }
  uint64_t getFreeBytes() const { return totalBytes - usedBytes; }

  uint64_t allocate(uint64_t size);
  void free(uint64_t address);
  void *allocatePinned(uint64_t size);
  void freePinned(void *bytes);
  void copy(Direction direction, uint64_t to, uint64_t from, uint64_t size, void *stream);

  /// A null stream is the default one, which takes turns with all that are not `nonBlocking`.
  void *createStream(unsigned flags);
  void destroyStream(void *stream);
  void synchronizeStream(void *stream);
  void synchronize();

  void *createEvent(unsigned flags);
  void destroyEvent(void *event) { events.erase(event); }
  void recordEvent(void *event, void *stream);
  void synchronizeEvent(void *event);
  /// In milliseconds of the host's time, which says nothing about a GPU's.
  float timeBetween(void *start, void *end);

  void beginCapture(void *stream, CaptureMode mode);
  void *endCapture(void *stream);
  void destroyGraph(void *graph) { graphs.erase(graph); }
  void *instantiate(void *graph) { return executables.add(graphs[graph]); }
  void destroyExecutable(void *executable) { executables.erase(executable); }
  void launchGraph(void *executable, void *stream);

  void *loadModule(Image image);
  void unloadModule(void *module);
  void *getFunction(void *module, const std::string &name);
  void allowSharedBytes(void *function, int bytes);
  /// With `bypassesCapture`, a launch on a capturing stream is run and not recorded.
  void launch(void *function, Dimensions grid, Dimensions block, unsigned sharedBytes, void *stream,
              void **arguments, bool bypassesCapture = false);

  const Chip chip;
  const int ordinal;
  const uint64_t totalBytes;
  /// One figure for all chips, since nothing here depends on it.
  static constexpr int processors = 32;

private:
  using Work = std::function<void()>;
  using Graph = std::vector<Work>;

  struct Capture {
    CaptureMode mode;
    std::thread::id thread;
    Graph graph;
    bool isInvalidated = false;
  };
  struct Stream {
    bool isBlocking = true;
    std::optional<Capture> capture;
  };
  struct Queued {
    /// Counts up through all of the device's streams.
    uint64_t number;
    void *stream;
    bool isBlocking;
    Work work;
  };
  struct Event {
    bool hasTiming;
    void *stream = nullptr;
    uint64_t number = 0;
    /// Null until the event is recorded, and empty until its stream reaches it.
    std::shared_ptr<std::optional<std::chrono::steady_clock::time_point>> time;
  };
  struct Function {
    std::string name, folder;
    std::optional<Image::Metadata> metadata;
    unsigned allowedSharedBytes;
    /// Compiled at the first launch.
    std::unique_ptr<Kernel> kernel;
  };
  struct Module {
    Image image;
    std::map<std::string, void *> functions;
  };

  Stream &streamOf(void *handle);
  void submit(void *stream, Work work);
  void enqueue(void *stream, Work work);
  /// Does the stream's work up to a number, and no other work than that must wait for.
  void finish(void *stream, uint64_t last = UINT64_MAX);
  void finishAll();
  void perform(const Work &work);
  void requireHealthy() const { require(!hasFaulted, Status::LaunchFailed); }
  /// For a call that might synchronise, and so spoils a capture that is not relaxed.
  void forbidDuringCapture();
  void forbidCaptureOn(void *stream);
  Kernel &kernelOf(Function &function);

  uint64_t usedBytes = 0;
  std::deque<Queued> queue;
  uint64_t submitted = 0;
  /// As on a GPU, a kernel's fault fails all later work.
  bool hasFaulted = false;

  Stream defaultStream;
  Handles<Stream> streams{"stream"};
  Handles<Event> events{"event"};
  Handles<Graph> graphs{"graph"}, executables{"executable graph"};
  Handles<Module> modules{"module"};
  Handles<Function> functions{"function"};
};

/// The attributes of a pointer that both APIs number alike.
enum class PointerAttribute { BufferId = 7, DeviceOrdinal = 9 };
uint64_t getPointerAttribute(PointerAttribute attribute, uint64_t address);

} // namespace corbel::emulator
