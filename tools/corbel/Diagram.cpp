// `corbel inspect --svg`: each variant's fused graph, beside its memory plan.
//
// Time runs down the page, a row for each step, so a model of any size needs no graph layout. A
// tensor is a line in a lane, as a branch is in a commit graph, and a block of the same colour.
//
//     ●      0  convolution  /conv1, /relu1    ▐██▌
//     ├─●    1  convolution  /conv2, /relu2    ▐██▌▐▒▒▌
//     ●─┘    2  convolution  /conv3, /add      ▐██▌▐▒▒▌▐░░▌

#include "tools/corbel/Diagram.h"

#include "runtime/artifact/Steps.h"
#include "tools/corbel/HostSteps.h"
#include "tools/corbel/MemoryMap.h"
#include "tools/corbel/Output.h"
#include "tools/corbel/Sizes.h"
#include "tools/corbel/Svg.h"

#include <map>
#include <set>

namespace corbel::cli {
namespace {

using artifact::BufferKind;
using runtime::concat;
using runtime::formatBytes;
using runtime::printable;
using runtime::Signature;

constexpr std::string_view styleSheet = R"(
text { font: 12px "DejaVu Sans Mono", Menlo, Consolas, monospace; fill: #1f2430 }
.title { font-size: 15px } .title, .bold { font-weight: bold } .right { text-anchor: end }
.faint { fill: #667085 } .small { font-size: 10px }
.stripe { fill: #f3f5f8 } .rule { stroke: #d0d5dd }
.kernel { fill: #1f2430 } .port, .host { fill: white }
circle.kernel, circle.port { stroke: #1f2430; stroke-width: 1.5 } circle.host { stroke: #667085 }
.edge { fill: none; stroke: currentColor; stroke-width: 2 }
.block { fill: currentColor; fill-opacity: .45; stroke: currentColor }
.c0 { color: #4477aa } .c1 { color: #ee6677 } .c2 { color: #228833 } .c3 { color: #ccaa22 }
.c4 { color: #44aacc } .c5 { color: #aa3377 } .c6 { color: #ee7733 }
)";
constexpr size_t colourCount = 7;

// In pixels. A column is a character of the style sheet's font.
constexpr double margin = 20, column = 7.25, lineHeight = 15, rowPadding = 11, baseline = 17;
constexpr double laneWidth = 14, memoryWidth = 400, regionGap = 24;
/// Room for two of the names that exporters give. The rest of a large kernel's are in its tip.
constexpr size_t maxColumns = 96, maxLines = 4, maxKindColumns = 36;

/// A step, an input or an output.
struct Row {
  std::string step, kind;
  const char *style;
  std::vector<std::string> names, lines;
  /// Buffers other than weights.
  std::set<uint32_t> reads, writes;
  uint64_t weightBytes = 0;
  double top = 0;
  size_t lane = 0;

  double middle() const { return top + (rowPadding + lineHeight) / 2; }
  double bottom() const {
    return top + rowPadding + lineHeight * static_cast<double>(std::max<size_t>(lines.size(), 1));
  }
};

/// A buffer, from the first row that names it to the last.
struct Edge {
  size_t firstRow, lastRow, colour, lane = 0;
};

std::vector<std::string> wrap(std::span<const std::string> names) {
  constexpr size_t noteColumns = 16; // For "and 123 more".
  std::vector<std::string> lines;
  for (size_t index = 0; index < names.size(); ++index) {
    std::string name = shorten(names[index], maxColumns - noteColumns);
    size_t room = maxColumns - (lines.size() == maxLines ? noteColumns : 0);
    if (!lines.empty() && columnsOf(lines.back()) + columnsOf(name) + 3 <= room) {
      lines.back() += ", " + name;
    } else if (lines.size() == maxLines) {
      lines.back() += concat(" and ", names.size() - index, " more");
      break;
    } else {
      if (!lines.empty())
        lines.back() += ",";
      lines.push_back(name);
    }
  }
  return lines;
}

/// How many of the buffers that a step names, counted from the last, it writes.
size_t countResults(const artifact::ActionUnion &action) {
  if (const artifact::MoveT *move = action.AsMove())
    return move->destinations.size();
  if (const artifact::HostT *host = action.AsHost())
    return host->outputs.size();
  return action.AsRead() ? 0 : 1;
}

/// One variant.
class Diagram {
public:
  Diagram(const artifact::ArtifactFile &file, const artifact::VariantT &variant,
          const Signature &signature, runtime::Shapes &shapes)
      : variant(variant), plan(*variant.plans.front()), signature(signature), shapes(shapes),
        memory(signature.entry, plan, shapes) {
    addRows(npuModuleOf(file, variant));
    assignLanes();
  }

  /// Returns the lower right corner.
  Svg::Point draw(Svg &svg, double top) {
    double right = drawHeading(svg, top);
    svg.text({margin, top += 3 * lineHeight}, "bold", "Fused graph");
    double y = top + lineHeight + rowPadding;
    for (Row &row : rows) {
      row.top = y;
      y = row.bottom();
    }
    double left = drawRows(svg, top + lineHeight);
    drawEdges(svg);
    svg.text({left, top}, "bold", "Memory plan");
    drawMemory(svg, left, top + lineHeight);
    return {std::max(right, left + memoryWidth + regionGap) + margin, y + margin};
  }

private:
  Row rowOfStep(size_t index, const npu::Module &module) const {
    const artifact::StepT &step = *plan.steps[index];
    Row row = {std::to_string(index), printable(kindOf(step, variant)), "kernel"};
    if (std::optional<HostStep> host = describeHostStep(variant, module, index, signature.entry)) {
      row = {row.step, printable(host->kind), "host"};
      if (!host->description.empty())
        row.names.push_back(host->description);
    }
    std::ranges::transform(nodesOf(step), std::back_inserter(row.names), printable);
    std::vector<uint32_t> buffers;
    forEachBuffer(step, [&](uint32_t buffer) { buffers.push_back(buffer); });
    for (size_t position = 0; position < buffers.size(); ++position) {
      const artifact::BufferT &buffer = *plan.buffers[buffers[position]];
      bool isResult = buffers.size() - position <= countResults(step.action);
      if (buffer.kind == BufferKind::Weight)
        row.weightBytes += bytesOnDevice(buffer, variant);
      else
        (isResult ? row.writes : row.reads).insert(buffers[position]);
    }
    return row;
  }

  Row rowOfPort(uint32_t index) const {
    const artifact::BufferT &buffer = *plan.buffers[index];
    bool isInput = buffer.kind == BufferKind::Input;
    bool isState = isInput && signature.entry.inputs[buffer.index]->role == artifact::Role::Owned;
    const runtime::Port &port = *std::ranges::find_if(
        isState   ? signature.states
        : isInput ? signature.inputs
                  : signature.outputs,
        [&](auto &each) { return buffer.index <= each.layout.value_or(each.position); });
    Row row = {"", port.role, "port", {printable(port.tensor.name) + ": " + port.formatType()}};
    (isInput ? row.writes : row.reads).insert(index);
    return row;
  }

  /// An input comes just before its first use, and an output just after its last.
  void addRows(const npu::Module &module) {
    std::map<uint32_t, size_t> stepOfPort;
    for (size_t step = 0; step < plan.steps.size(); ++step)
      forEachBuffer(*plan.steps[step], [&](uint32_t buffer) {
        if (plan.buffers[buffer]->kind == BufferKind::Input)
          stepOfPort.try_emplace(buffer, step);
        else if (plan.buffers[buffer]->kind == BufferKind::Output)
          stepOfPort[buffer] = step;
      });
    for (size_t step = 0; step < plan.steps.size(); ++step) {
      auto addPorts = [&](BufferKind kind) {
        for (auto [buffer, own] : stepOfPort)
          if (own == step && plan.buffers[buffer]->kind == kind)
            rows.push_back(rowOfPort(buffer));
      };
      addPorts(BufferKind::Input);
      rowsOfSteps.push_back(rows.size());
      rows.push_back(rowOfStep(step, module));
      addPorts(BufferKind::Output);
    }
    for (size_t index = 0; index < rows.size(); ++index) {
      Row &row = rows[index];
      row.lines = wrap(row.names);
      for (const auto *buffers : {&row.reads, &row.writes})
        for (uint32_t buffer : *buffers)
          edges.try_emplace(buffer, Edge{index, index, edges.size() % colourCount})
              .first->second.lastRow = index;
    }
  }

  /// A row takes the leftmost lane that nothing passes through, and its result stays in that lane.
  void assignLanes() {
    std::vector<size_t> busyUntil; // For each lane, a row.
    for (size_t index = 0; index < rows.size(); ++index) {
      auto freeLane = [&]() -> size_t {
        auto found = std::ranges::find_if(busyUntil, [&](size_t row) { return row <= index; });
        if (found == busyUntil.end())
          found = busyUntil.insert(found, index);
        return found - busyUntil.begin();
      };
      rows[index].lane = freeLane();
      for (const auto *buffers : {&rows[index].writes, &rows[index].reads})
        for (uint32_t buffer : *buffers)
          if (Edge &edge = edges.at(buffer); edge.firstRow == index) {
            edge.lane = freeLane();
            busyUntil[edge.lane] = edge.lastRow;
          }
    }
    laneCount = busyUntil.size();
  }

  /// Moves `top` to the last line, and returns where the longest ends.
  double drawHeading(Svg &svg, double &top) const {
    size_t launches =
        std::ranges::count_if(plan.steps, [](auto &step) { return step->action.AsLaunch(); });
    svg.text({margin, top += lineHeight}, "title",
             concat(shorten(printable(variant.target), maxKindColumns), ": ",
                    formatCount(launches, "launch", "launches"), " of ",
                    formatCount(variant.kernels.size(), "kernel", "kernels")));
    std::vector<std::string> lines = {concat("temporaries", shapes.formatSymbols(), ": ",
                                             formatBytes(memory.totalBytes), " in all, at most ",
                                             formatBytes(memory.peakBytes), " at once")};
    std::vector<std::string> unbound;
    for (uint32_t symbol = 0; symbol < signature.entry.symbols.size(); ++symbol)
      if (!shapes.symbol(symbol))
        unbound.push_back(signature.entry.symbols[symbol]);
    if (memory.unknownCount != 0)
      lines.push_back(concat("left out: ", formatCount(memory.unknownCount, "size", "sizes"),
                             " that the data decide; --dim can give ", formatNodes(unbound)));
    size_t columns = 0;
    top += rowPadding / 2;
    for (const std::string &line : lines) {
      std::string shown = shorten(line, 2 * maxColumns);
      svg.text({margin, top += lineHeight}, "faint", shown);
      columns = std::max(columns, columnsOf(shown));
    }
    return margin + column * static_cast<double>(columns);
  }

  std::string formatResults(const Row &row) const {
    uint64_t sum = 0;
    for (uint32_t buffer : row.writes) {
      std::optional<uint64_t> bytes = bytesOf(*plan.buffers[buffer], signature.entry, shapes);
      if (!bytes)
        return "?";
      sum += *bytes;
    }
    return row.writes.empty() ? "" : formatBytes(sum);
  }

  /// Returns where the memory plan starts.
  double drawRows(Svg &svg, double heading) const {
    size_t kindColumns = 4, nameColumns = 10;
    for (const Row &row : rows) {
      kindColumns = std::max(kindColumns, std::min(columnsOf(row.kind), maxKindColumns));
      for (const std::string &line : row.lines)
        nameColumns = std::max(nameColumns, columnsOf(line));
    }
    auto after = [](double x, size_t columns) { return x + column * static_cast<double>(columns); };
    double step = after(laneX(laneCount), 4), kind = after(step, 2),
           names = after(kind, kindColumns + 2), weights = after(names, nameColumns + 12),
           result = after(weights, 12), end = after(result, 4);

    svg.text({step, heading}, "faint right", "step");
    svg.text({kind, heading}, "faint", "kind");
    svg.text({names, heading}, "faint", "ONNX nodes");
    svg.text({weights, heading}, "faint right", "weights");
    svg.text({result, heading}, "faint right", "result");
    for (size_t index = 0; index < rows.size(); ++index) {
      const Row &row = rows[index];
      if (index % 2 == 0)
        svg.rectangle({margin, row.top},
                      {end + memoryWidth + regionGap - margin, row.bottom() - row.top}, "stripe");
      double y = row.top + baseline;
      svg.text({step, y}, "faint right", row.step);
      svg.text({kind, y}, row.style == std::string_view("kernel") ? "bold" : "faint",
               shorten(row.kind, maxKindColumns), runtime::join(row.names));
      svg.text({weights, y}, "faint right", row.weightBytes ? formatBytes(row.weightBytes) : "");
      svg.text({result, y}, "right", formatResults(row));
      for (const std::string &line : row.lines)
        svg.text({names, std::exchange(y, y + lineHeight)}, "name", line);
    }
    return end;
  }

  static double laneX(size_t lane) {
    return margin + laneWidth * (static_cast<double>(lane) + 0.75);
  }

  void drawEdges(Svg &svg) const {
    auto dot = [](const Row &row) { return Svg::Point{laneX(row.lane), row.middle()}; };
    auto styleOf = [](const Edge &edge) { return concat("edge c", edge.colour); };
    for (const auto &[buffer, edge] : edges)
      if (edge.lastRow > edge.firstRow + 1)
        svg.curve({laneX(edge.lane), rows[edge.firstRow].bottom()},
                  {laneX(edge.lane), rows[edge.lastRow].top}, styleOf(edge));
    for (size_t index = 0; index < rows.size(); ++index) {
      const Row &row = rows[index];
      std::set<uint32_t> named = row.reads;
      named.insert(row.writes.begin(), row.writes.end());
      for (uint32_t buffer : named) {
        const Edge &edge = edges.at(buffer);
        if (index > edge.firstRow && (row.reads.contains(buffer) || index == edge.lastRow))
          svg.curve({laneX(edge.lane), row.top}, dot(row), styleOf(edge));
        if (index < edge.lastRow && (row.writes.contains(buffer) || index == edge.firstRow))
          svg.curve(dot(row), {laneX(edge.lane), row.bottom()}, styleOf(edge));
      }
      svg.circle(dot(row), 4, row.style);
    }
  }

  void drawMemory(Svg &svg, double left, double heading) const {
    if (memory.totalBytes == 0)
      return svg.text({left, heading}, "faint", "no temporaries of a known size");
    double scale = memoryWidth / static_cast<double>(memory.arena.bytes + memory.pool.bytes);
    auto widthOf = [&](uint64_t bytes) { return scale * static_cast<double>(bytes); };
    std::vector<std::string> labels;
    double x = left;
    for (auto [name, region] : {std::pair("arena", &memory.arena), {"pool", &memory.pool}}) {
      if (region->bytes == 0)
        continue;
      labels.push_back(concat(name, " of ", formatBytes(region->bytes)));
      for (double edge : {x, x + widthOf(region->bytes)})
        svg.curve({edge, heading + rowPadding / 2}, {edge, rows.back().bottom()}, "rule");
      for (const MemoryMap::Place &place : region->places) {
        double top = rows[rowsOfSteps[place.firstStep]].top + 1;
        Svg::Point size = {std::max(widthOf(place.bytes), 1.0),
                           rows[rowsOfSteps[place.lastStep]].bottom() - 1 - top};
        std::string bytes = formatBytes(place.bytes);
        svg.rectangle({x + widthOf(place.offset), top}, size,
                      concat("block c", edges.at(place.buffer).colour),
                      concat(place.bytes, " bytes at ", place.offset, " in the ", name, ", steps ",
                             place.firstStep, " to ", place.lastStep));
        if (size.x > column * static_cast<double>(bytes.size()))
          svg.text({x + widthOf(place.offset) + 4, top + baseline - 2}, "small", bytes);
      }
      x += widthOf(region->bytes) + regionGap;
    }
    svg.text({left, heading}, "faint", "offset in the " + runtime::join(labels));
  }

  const artifact::VariantT &variant;
  const artifact::PlanT &plan;
  const Signature &signature;
  runtime::Shapes &shapes;
  MemoryMap memory;
  std::vector<Row> rows;
  std::vector<size_t> rowsOfSteps;
  /// By buffer.
  std::map<uint32_t, Edge> edges;
  size_t laneCount = 0;
};

runtime::Shapes bindSizes(const Signature &signature, const Dims &dims) {
  const std::vector<std::string> &symbols = signature.entry.symbols;
  std::vector<bool> isInputSymbol = artifact::findInputSymbols(signature.entry);
  Dims ofInputs;
  std::map<uint32_t, int64_t> ofData;
  for (const auto &[name, size] : dims) {
    size_t symbol = std::ranges::find(symbols, name) - symbols.begin();
    if (symbol < symbols.size() && !isInputSymbol[symbol])
      ofData[symbol] = size;
    else
      ofInputs.emplace_back(name, size);
  }
  runtime::Shapes shapes = chooseSizes(signature, ofInputs).shapes;
  for (const auto &requirement : signature.entry.requirements)
    shapes.check(*requirement);
  for (auto [symbol, size] : ofData)
    shapes.bind(symbol, size);
  return shapes;
}

} // namespace

void writeDiagram(const std::string &path, const artifact::ArtifactFile &file,
                  const Signature &signature, const Dims &dims) {
  runtime::Shapes shapes = bindSizes(signature, dims);
  Svg svg;
  Svg::Point size = {0, margin};
  for (const auto &variant : file.table().variants) {
    Svg::Point corner = Diagram(file, *variant, signature, shapes).draw(svg, size.y);
    size = {std::max(size.x, corner.x), corner.y};
  }
  svg.write(path, size, styleSheet);
}

} // namespace corbel::cli
