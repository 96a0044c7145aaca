// A device's streams, events and graphs.

#include "test/emulator/api/Device.h"

#include "llvm/ADT/STLExtras.h"

#include <cstdio>
#include <set>
#include <utility>

namespace corbel::emulator {

void *Device::createStream(unsigned flags) {
  constexpr unsigned nonBlocking = 1;
  require(flags <= nonBlocking, Status::InvalidValue, "unknown flags");
  return streams.add({flags != nonBlocking});
}

void Device::destroyStream(void *stream) {
  require(!streams[stream].capture, Status::IllegalState, "the stream is capturing");
  streams.erase(stream);
}

Device::Stream &Device::streamOf(void *handle) {
  if (handle)
    return streams[handle];
  for (auto &[other, stream] : streams) {
    if (stream.isBlocking && stream.capture) {
      stream.capture->isInvalidated = true;
      throw Refusal{Status::CaptureImplicit, "the default stream would wait for a capturing one"};
    }
  }
  return defaultStream;
}

void Device::submit(void *stream, Work work) {
  auto &capture = streamOf(stream).capture;
  if (!capture)
    return enqueue(stream, std::move(work));
  require(!capture->isInvalidated, Status::CaptureInvalidated);
  capture->graph.push_back(std::move(work));
}

void Device::enqueue(void *stream, Work work) {
  requireHealthy();
  queue.push_back({++submitted, stream, streamOf(stream).isBlocking, std::move(work)});
}

void Device::perform(const Work &work) {
  if (hasFaulted)
    return;
  try {
    return work();
  } catch (const Fault &fault) {
    std::fprintf(stderr, "emulator: %s\n", fault.what());
  } catch (const Refusal &refusal) {
    std::fprintf(stderr, "emulator: in queued work: %s\n", refusal.rule.c_str());
  }
  hasFaulted = true;
}

void Device::finish(void *stream, uint64_t last) {
  // From the newest back, since what is needed in turn needs what it was queued behind.
  std::set<void *> needed = {stream};
  bool needsDefault = !stream;
  std::deque<Queued> due, rest;
  for (Queued &item : llvm::reverse(queue)) {
    bool isDue = item.number <= last &&
                 (needed.contains(item.stream) || (item.isBlocking && needed.contains(nullptr)) ||
                  (!item.stream && needsDefault));
    if (isDue) {
      needed.insert(item.stream);
      needsDefault |= item.isBlocking;
    }
    (isDue ? due : rest).push_front(std::move(item));
  }
  queue = std::move(rest);
  for (const Queued &item : due)
    perform(item.work);
}

void Device::finishAll() {
  for (; !queue.empty(); queue.pop_front())
    perform(queue.front().work);
}

void Device::synchronizeStream(void *stream) {
  forbidCaptureOn(stream);
  finish(stream);
  requireHealthy();
}

void Device::synchronize() {
  for (auto &[handle, stream] : streams)
    forbidCaptureOn(handle);
  finishAll();
  requireHealthy();
}

void *Device::createEvent(unsigned flags) {
  constexpr unsigned disableTiming = 2;
  return events.add({!(flags & disableTiming)});
}

void Device::recordEvent(void *handle, void *stream) {
  Event &event = events[handle];
  require(!streamOf(stream).capture, Status::NotSupported, "the emulator captures no events");
  auto time = std::make_shared<decltype(event.time)::element_type>();
  enqueue(stream, [time] { *time = std::chrono::steady_clock::now(); });
  event = {event.hasTiming, stream, submitted, time};
}

void Device::synchronizeEvent(void *handle) {
  const Event &event = events[handle];
  finish(event.stream, event.number);
  requireHealthy();
}

float Device::timeBetween(void *start, void *end) {
  auto timeOf = [](const Event &event) {
    require(event.hasTiming && event.time, Status::InvalidHandle,
            "the event has no timing, or was never recorded");
    require(event.time->has_value(), Status::NotReady, "nothing has waited for the event");
    return **event.time;
  };
  return std::chrono::duration<float, std::milli>(timeOf(events[end]) - timeOf(events[start]))
      .count();
}

void Device::forbidCaptureOn(void *stream) {
  if (auto &capture = streamOf(stream).capture) {
    capture->isInvalidated = true;
    throw Refusal{Status::CaptureUnsupported, "not allowed during a capture"};
  }
}

void Device::forbidDuringCapture() {
  for (auto &[handle, stream] : streams) {
    if (!stream.capture || stream.capture->mode == CaptureMode::Relaxed)
      continue;
    if (stream.capture->mode == CaptureMode::Global ||
        stream.capture->thread == std::this_thread::get_id())
      forbidCaptureOn(handle);
  }
}

void Device::beginCapture(void *stream, CaptureMode mode) {
  require(stream, Status::CaptureUnsupported, "the default stream cannot capture");
  require(mode >= CaptureMode::Global && mode <= CaptureMode::Relaxed, Status::InvalidValue,
          "an unknown mode");
  require(!streams[stream].capture, Status::IllegalState, "the stream is capturing already");
  streams[stream].capture = {mode, std::this_thread::get_id()};
}

void *Device::endCapture(void *stream) {
  auto &open = streamOf(stream).capture;
  require(open.has_value(), Status::IllegalState, "the stream is not capturing");
  require(open->mode == CaptureMode::Relaxed || open->thread == std::this_thread::get_id(),
          Status::IllegalState, "another thread began the capture");
  Capture capture = *std::exchange(open, std::nullopt);
  require(!capture.isInvalidated, Status::CaptureInvalidated);
  return graphs.add(std::move(capture.graph));
}

void Device::launchGraph(void *executable, void *stream) {
  forbidCaptureOn(stream);
  for (const Work &work : executables[executable])
    enqueue(stream, work);
}

} // namespace corbel::emulator
