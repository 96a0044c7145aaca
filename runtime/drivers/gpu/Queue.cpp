// The queue of a CUDA or HIP device. It holds work back until the host needs a result, and then
// issues all of it at once: as one graph, if it has seen the same work before.

#include "runtime/drivers/gpu/Queue.h"

#include "runtime/drivers/FaultWords.h"
#include "runtime/drivers/gpu/Batch.h"
#include "runtime/drivers/gpu/GraphCache.h"
#include "runtime/support/Stopwatch.h"

#include <algorithm>
#include <utility>

namespace corbel::runtime::gpu {
namespace {

using Operations = Batch::Operations;

/// A loop that reads nothing back would otherwise be held back without limit. The device takes
/// some milliseconds for this many, beside which the wait that follows is small.
constexpr size_t maxHeldOperations = 4096;

/// Another thread can spoil a capture, by waiting for the whole device. After this many failures
/// in a row, the cause is taken to be the driver.
constexpr unsigned maxFailedCaptures = 3;

class GPUQueue final : public StreamQueue {
public:
  GPUQueue(const GPU &gpu, const artifact::VariantT &variant, std::span<const Function> functions,
           const QueueOptions &options)
      : gpu(gpu), library(gpu.library), options(options), ownStream(gpu.createStream()),
        stream(ownStream.get()), batch(gpu, variant, functions),
        faults(*variant.plans.front(), [&](uint64_t bytes) { return gpu.allocate(bytes); }) {}

  unsigned threadCount() const override { return 1; }

  void setStream(void *given) override {
    if (given == stream)
      return;
    if (isBusy)
      finish();
    stream = static_cast<Stream>(given);
  }

  Stream lendStream() override {
    isBusy = true;
    return stream;
  }

  std::optional<Fault> submit(const Work &work) override {
    if (!work.commands.empty() && batch.operations().size() >= maxHeldOperations)
      finish();
    for (const Transfer &transfer : work.uploads)
      batch.addTransfer(Batch::Kind::Upload, transfer);
    for (const Command &command : work.commands) {
      if (command.kind == Command::Kind::Copy)
        batch.addCopy(command);
      else
        batch.addLaunch(command, faults.wordFor(command.step));
    }
    for (const Transfer &transfer : work.downloads)
      batch.addTransfer(Batch::Kind::Download, transfer);
    return std::nullopt;
  }

  std::optional<Fault> flush() override {
    if (batch.hasTransfers() || isTimed())
      return wait();
    send(/*waits=*/false);
    return std::nullopt;
  }

  std::optional<Fault> wait() override {
    return faults.collect([&](std::span<const Transfer> downloads) {
      submit({.downloads = downloads});
      finish();
    });
  }

  void discard(std::unique_ptr<Allocation> memory) override {
    if (memory)
      finish();
  }

private:
  bool isProfiled() const { return !options.stepSeconds.empty(); }
  bool isTimed() const { return options.isTimed(); }

  void finish() { send(/*waits=*/true); }

  /// Issues the batch and empties it. If that fails, nothing is left in flight.
  void send(bool waits) {
    if (batch.operations().empty() && !isBusy)
      return;
    std::optional<GPU::Scope> scope;
    try {
      scope.emplace(gpu);
      issueBatch();
      if (waits)
        completeBatch();
    } catch (...) {
      library.synchronize(stream);
      isBusy = false;
      batch.clear();
      throw;
    }
    batch.clear();
  }

  void synchronize() {
    if (std::exchange(isBusy, false))
      library.check(library.synchronize(stream), "run the model");
  }

  //===--- Batches ------------------------------------------------------------------------===//

  /// The start of `rest` that is issued, and timed, as a whole.
  Operations nextPart(Operations rest) const {
    if (!isTimed())
      return rest;
    if (isProfiled())
      return rest.first(1);
    return {rest.begin(),
            std::ranges::find(rest, !rest.front().isTransfer(), &Batch::Operation::isTransfer)};
  }

  double *copySeconds() const { return options.timing ? &options.timing->copy_seconds : nullptr; }

  void issueBatch() {
    if (batch.reserveStaging()) {
      synchronize();
      graphs.clear();
    }
    timed(copySeconds(), [&] { batch.stageUploads(); });

    parts.clear();
    for (Operations rest = batch.operations(); !rest.empty();
         rest = rest.subspan(parts.back().size())) {
      Operations part = nextPart(rest);
      GraphExec graph = graphFor(part);
      isBusy = true;
      if (parts.empty() && isTimed())
        mark(0);
      parts.push_back(part);
      library.check(graph ? library.launchGraph(graph, stream) : batch.issue(part, stream),
                    "start the model's work");
      if (isTimed())
        mark(parts.size());
      if (options.timing && !part.front().isTransfer())
        options.timing->launches += graph ? 1 : std::ssize(part);
    }
  }

  void completeBatch() {
    synchronize();
    timed(copySeconds(), [&] { batch.deliverDownloads(); });
    for (size_t index = 0; isTimed() && index < parts.size(); ++index) {
      float milliseconds = 0;
      library.check(
          library.getElapsedTime(&milliseconds, events[index].get(), events[index + 1].get()),
          "time the model");
      const Batch::Operation &first = parts[index].front();
      double seconds = 1e-3 * milliseconds;
      if (first.isTransfer())
        options.countCopy(seconds);
      else
        options.countStep(first.step, seconds);
    }
  }

  /// Records the event that precedes a part.
  void mark(size_t part) {
    if (part == events.size()) {
      Event event = nullptr;
      library.check(library.createEvent(&event, 0), "create an event");
      events.push_back(gpu.own(event));
    }
    library.check(library.recordEvent(events[part].get(), stream), "record an event");
  }

  //===--- Graphs -------------------------------------------------------------------------===//

  /// Null if the part is to be issued piece by piece.
  GraphExec graphFor(Operations part) {
    if (!gpu.properties.hasGraphs || isProfiled() || (isTimed() && part.front().isTransfer()))
      return nullptr;
    auto [known, isRepeated] = graphs.find(batch.keyOf(part));
    if (!isRepeated || failedCaptures == maxFailedCaptures)
      return known;
    Owned<GraphExec> graph = capture(part);
    failedCaptures = graph ? 0 : failedCaptures + 1;
    GraphExec handle = graph.get();
    if (graph) {
      if (graphs.isFull())
        synchronize(); // Only CUDA lets a graph be destroyed while it runs.
      graphs.insert(batch.keyOf(part), std::move(graph));
    }
    return handle;
  }

  /// Runs nothing, and returns null if it fails. It leaves the caller's stream alone, which may be
  /// the default one, and that cannot capture.
  Owned<GraphExec> capture(Operations part) {
    if (library.beginCapture(ownStream.get(), CaptureMode::ThreadLocal) != Status::Success)
      return nullptr;
    Status issued = batch.issue(part, ownStream.get());
    Graph captured = nullptr;
    if (library.endCapture(ownStream.get(), &captured) != Status::Success)
      return nullptr;
    Owned<Graph> graph = gpu.own(captured);
    GraphExec executable = nullptr;
    if (issued != Status::Success ||
        library.instantiate(&executable, graph.get(), 0) != Status::Success)
      return nullptr;
    return gpu.own(executable);
  }

  const GPU &gpu;
  const Library &library;
  QueueOptions options;

  Owned<Stream> ownStream;
  /// That one, or the caller's.
  Stream stream;
  /// Whether the stream has work from here that has not been waited for.
  bool isBusy = false;

  Batch batch;
  std::vector<Operations> parts;
  /// When timing, part k lies between events k and k + 1.
  std::vector<Owned<Event>> events;

  FaultWords faults;

  GraphCache graphs;
  unsigned failedCaptures = 0;
};

} // namespace

std::unique_ptr<Queue> createQueue(const GPU &gpu, const artifact::VariantT &variant,
                                   std::span<const Function> functions,
                                   const QueueOptions &options) {
  GPU::Scope scope(gpu);
  return std::make_unique<GPUQueue>(gpu, variant, functions, options);
}

} // namespace corbel::runtime::gpu
