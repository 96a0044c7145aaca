// `corbel bench --profile`: where the time of a run goes, step by step.

#include "tools/corbel/Profile.h"

#include "runtime/artifact/Steps.h"
#include "tools/corbel/Trace.h"

#include <iostream>

namespace corbel::cli {

using runtime::concat;
using runtime::printable;

template <typename Type> static Json orNull(const Type &value) {
  if constexpr (std::is_pointer_v<Type>)
    return value ? Json(value) : Json();
  else
    return value ? Json(*value) : Json();
}

void Profile::Cost::operator+=(const Cost &other) {
  *this = {seconds + other.seconds, flops + other.flops, bytes + other.bytes, bound + other.bound};
}

Profile::Profile(const runtime::Model &model, const runtime::Session &session,
                 std::span<const double> seconds, const Options &options)
    : roofline(model, session.threadCount(), options) {
  for (size_t step = 0; step < seconds.size(); ++step) {
    corbel_profile_entry entry = session.profile(step);
    steps.push_back(
        {entry,
         {entry.nodes, entry.nodes + entry.node_count},
         {seconds[step], static_cast<double>(entry.flops), static_cast<double>(entry.bytes)}});
  }
  if (roofline.isComplete())
    findBounds(model);
  for (const Step &step : steps)
    total += step.cost;
}

/// A step's tensors may well be in a cache that holds just them. But since it last read its
/// weights, all the others have been read too: those of the run, or in a loop those of the loops.
void Profile::findBounds(const runtime::Model &model) {
  std::vector<uint64_t> weightBytes(steps.size());
  std::map<uint64_t, uint64_t> weightsOfRun, weightsOfLoops; // Sizes, by their place in the file.
  for (size_t step = 0; step < steps.size(); ++step) {
    const corbel_profile_entry &entry = steps[step].entry;
    artifact::forEachBuffer(*model.plan().steps[step], [&](uint32_t index) {
      const artifact::BufferT &buffer = *model.plan().buffers[index];
      uint64_t bytes = bytesOnDevice(buffer, *model.variant);
      // Of a table that is larger than all that the step moves, it reads only some rows.
      if (bytes == 0 || entry.calls == 0 || std::cmp_greater(bytes, entry.bytes / entry.calls))
        return;
      weightBytes[step] += bytes;
      weightsOfRun[buffer.extent.offset()] = bytes;
      if (entry.calls > 1)
        weightsOfLoops[buffer.extent.offset()] = bytes;
    });
  }
  auto sum = [](const std::map<uint64_t, uint64_t> &weights) {
    uint64_t all = 0;
    for (auto [offset, bytes] : weights)
      all += bytes;
    return all;
  };
  uint64_t runBytes = sum(weightsOfRun), loopBytes = sum(weightsOfLoops);

  for (size_t index = 0; index < steps.size(); ++index) {
    auto &[entry, nodes, cost, limit] = steps[index];
    if (entry.bytes <= 0)
      continue;
    double compute = cost.flops / roofline.flops.perSecond;
    double memory = cost.bytes / roofline.bandwidth(entry.bytes / entry.calls);
    if (weightBytes[index] != 0)
      memory = std::max(memory, static_cast<double>(weightBytes[index] * entry.calls) /
                                    roofline.bandwidth(entry.calls > 1 ? loopBytes : runBytes));
    cost.bound = std::max(compute, memory);
    limit = compute >= memory ? "compute" : "memory";
  }
}

void Profile::printRoofline() const {
  auto billions = [](double rate) { return formatFixed(rate / 1e9, 1); };
  std::string peak = "is not known (give it with --peak-gflops)";
  if (roofline.flops.source)
    peak = concat(billions(roofline.flops.perSecond), " GFLOP/s (", roofline.flops.source, ")");
  std::string bandwidth = "is not known (give it with --peak-gbps)";
  if (!roofline.bandwidths.empty()) {
    auto format = [&](std::pair<uint64_t, double> entry) {
      return concat(billions(entry.second), " GB/s",
                    entry.first == 0 ? "" : " over " + runtime::formatBytes(entry.first));
    };
    bandwidth = format(*roofline.bandwidths.begin());
    if (roofline.bandwidths.size() > 1)
      bandwidth += " to " + format(*roofline.bandwidths.rbegin());
    bandwidth += concat(" (", roofline.bandwidthSource, ")");
  }
  std::cout << "roofline: the peak " << peak;
  if (!roofline.bandwidths.empty() || !roofline.bandwidthSource)
    std::cout << "; the bandwidth " << bandwidth;
  std::cout << "\n";
}

void Profile::print() const {
  auto row = [&](size_t number, const std::string &kind, const Cost &cost) {
    std::optional<double> share = cost.rooflineShare();
    return std::vector{std::to_string(number),
                       printable(kind),
                       formatFixed(cost.seconds * 1e3, 4),
                       formatFixed(total.seconds > 0 ? 100 * cost.seconds / total.seconds : 0, 1),
                       formatFixed(cost.rate(cost.flops), 1),
                       formatFixed(cost.rate(cost.bytes), 1),
                       share ? formatFixed(100 * *share, 0) : "-"};
  };

  Table byStep("><>>>>><>><");
  byStep.add({"step", "kind", "ms", "%", "GFLOP/s", "GB/s", "roofline %", "limit", "calls", "items",
              "nodes"});
  std::map<std::string, std::pair<size_t, Cost>> kinds;
  for (size_t step = 0; step < steps.size(); ++step) {
    const auto &[entry, nodes, cost, limit] = steps[step];
    std::vector<std::string> cells = row(step, entry.kind, cost);
    cells.insert(cells.end(), {limit ? limit : "-", std::to_string(entry.calls),
                               std::to_string(entry.work_items), formatNodes(nodes)});
    byStep.add(cells);
    ++kinds[entry.kind].first;
    kinds[entry.kind].second += cost;
  }
  Table byKind("><>>>>>");
  byKind.add({"steps", "kind", "ms", "%", "GFLOP/s", "GB/s", "roofline %"});
  for (const auto &[kind, sum] : kinds)
    byKind.add(row(sum.first, kind, sum.second));
  byKind.add(row(steps.size(), "(all)", total));

  for (const Table *table : {&byStep, &byKind}) {
    std::cout << "\n";
    table->print();
  }
  std::cout << "\n";
  printRoofline();
}

Json Profile::toJson(const Step &step) {
  const auto &[entry, nodes, cost, limit] = step;
  return {{"kind", entry.kind},
          {"kernel", entry.kernel},
          {"nodes", nodes},
          {"calls", entry.calls},
          {"work_items", entry.work_items},
          {"flops", entry.flops},
          {"bytes", entry.bytes},
          {"median_ms", cost.seconds * 1e3},
          {"gflops", cost.rate(cost.flops)},
          {"gbps", cost.rate(cost.bytes)},
          {"roofline_share", orNull(cost.rooflineShare())},
          {"limit", orNull(limit)}};
}

Json Profile::toJson() const {
  Json list = Json::array(), bandwidths = Json::array();
  for (const Step &step : steps)
    list.push_back(toJson(step));
  for (auto [bytes, rate] : roofline.bandwidths)
    bandwidths.push_back({{"bytes", bytes == 0 ? Json() : Json(bytes)}, {"gbps", rate / 1e9}});
  return {{"profile", list},
          {"roofline",
           {{"gflops", roofline.flops.source ? Json(roofline.flops.perSecond / 1e9) : Json()},
            {"gflops_source", orNull(roofline.flops.source)},
            {"bandwidths", bandwidths},
            {"bandwidth_source", orNull(roofline.bandwidthSource)},
            {"share", orNull(total.rooflineShare())}}}};
}

void Profile::writeTimeline(const std::string &path, const std::string &title) const {
  constexpr Trace::Track track = {0, 0};
  Trace trace(path);
  trace.nameGroup(track.group, title);
  trace.nameTrack(track, "steps (median times)");
  double time = 0;
  auto setCounters = [&](const Cost &cost) {
    trace.setCounter(track.group, "arithmetic", "GFLOP/s", time, cost.rate(cost.flops));
    trace.setCounter(track.group, "memory", "GB/s", time, cost.rate(cost.bytes));
    if (roofline.isComplete())
      trace.setCounter(track.group, "roofline", "%", time, 100 * cost.rooflineShare().value_or(0));
  };
  for (size_t index = 0; index < steps.size(); ++index) {
    const Step &step = steps[index];
    if (step.cost.seconds <= 0)
      continue;
    trace.addSlice(track, concat(index, " ", step.entry.kind), time, time + step.cost.seconds,
                   toJson(step));
    setCounters(step.cost);
    time += step.cost.seconds;
  }
  setCounters({});
  trace.commit();
}

} // namespace corbel::cli
