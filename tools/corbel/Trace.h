// Writes a timeline in the JSON trace format that Perfetto opens.

#pragma once

#include "runtime/platform/AtomicFile.h"
#include "tools/corbel/Output.h"

#include <cmath>
#include <nlohmann/json.hpp>

namespace corbel::cli {

/// Events go to the file as they come, since there may be millions. Times are in seconds.
class Trace {
public:
  /// A row of the timeline, in a group of rows. Both count from 0.
  struct Track {
    int64_t group, row;
  };

  explicit Trace(const std::string &path) : file(path) {}

  void nameGroup(int64_t group, const std::string &name) {
    add("M", "process_name", {group, 0}, {{"args", {{"name", name}}}});
  }
  void nameTrack(Track track, const std::string &name) {
    add("M", "thread_name", track, {{"args", {{"name", name}}}});
  }

  /// Slices of one track must nest or follow each other.
  void addSlice(Track track, const std::string &name, double start, double end,
                const Json &details = {}) {
    Json fields = {{"ts", nanoseconds(start) / 1e3},
                   {"dur", (nanoseconds(end) - nanoseconds(start)) / 1e3}};
    if (!details.is_null())
      fields["args"] = details;
    add("X", name, track, fields);
  }

  /// A curve that has this value from `time` on.
  void setCounter(int64_t group, const std::string &name, const char *unit, double time,
                  double value) {
    add("C", name, {group, 0}, {{"ts", nanoseconds(time) / 1e3}, {"args", {{unit, value}}}});
  }

  void commit() {
    text += "\n]}\n";
    flush();
    file.commit();
  }

private:
  /// Perfetto counts whole nanoseconds, and neighbours must not overlap once it has rounded them.
  static double nanoseconds(double seconds) { return std::round(seconds * 1e9); }

  void add(const char *phase, const std::string &name, Track track, const Json &fields) {
    constexpr size_t chunkBytes = 1 << 20;
    // Perfetto takes ids of 0 for the system's own, and threads of one id for one thread.
    int64_t process = track.group + 1;
    Json event = {
        {"ph", phase}, {"name", name}, {"pid", process}, {"tid", process * 1000 + track.row}};
    event.update(fields);
    text += std::exchange(separator, ",\n") +
            event.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
    if (text.size() > chunkBytes)
      flush();
  }

  void flush() {
    file.append(std::as_bytes(std::span(text)));
    text.clear();
  }

  platform::AtomicFile file;
  std::string text = R"({"displayTimeUnit":"ns","traceEvents":[)";
  const char *separator = "\n";
};

} // namespace corbel::cli
