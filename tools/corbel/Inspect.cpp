// `corbel inspect`: what an artifact holds. It loads no code, so it works for any target.

#include "runtime/artifact/Steps.h"
#include "runtime/drivers/npu/MachineFile.h"
#include "runtime/executor/Shapes.h"
#include "runtime/platform/AtomicFile.h"
#include "runtime/support/Text.h"
#include "tools/corbel/Diagram.h"
#include "tools/corbel/Footprint.h"
#include "tools/corbel/HostSteps.h"
#include "tools/corbel/Output.h"

#include <filesystem>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

namespace corbel::cli {
namespace {

using artifact::ArtifactFile;
using artifact::LaunchT;
using artifact::VariantT;
using runtime::formatBytes;
using runtime::formatShapeValue;
using runtime::Port;
using runtime::printable;
using runtime::Signature;

uint64_t weightBytes(const ArtifactFile &file) {
  uint64_t bytes = 0;
  for (const artifact::Section &section : file.table().sections)
    if (section.kind() == artifact::SectionKind::Weights)
      bytes += section.extent().size();
  return bytes;
}

/// Weights that the same variants use.
struct WeightGroup {
  /// Their positions.
  std::vector<size_t> variants;
  size_t count = 0;
  uint64_t bytes = 0;
};

/// The most widely shared come first. Variants share a weight by naming the same extent.
std::vector<WeightGroup> groupWeights(const ArtifactFile &file) {
  std::map<std::pair<uint64_t, uint64_t>, std::set<size_t>> users;
  for (size_t index = 0; index < file.table().variants.size(); ++index)
    for (const auto &plan : file.table().variants[index]->plans)
      for (const auto &buffer : plan->buffers)
        if (buffer->kind == artifact::BufferKind::Weight && buffer->extent.size() != 0)
          users[{buffer->extent.offset(), buffer->extent.size()}].insert(index);
  std::map<std::set<size_t>, WeightGroup> byUsers;
  for (const auto &[extent, variants] : users) {
    ++byUsers[variants].count;
    byUsers[variants].bytes += extent.second;
  }
  std::vector<WeightGroup> groups;
  groups.reserve(byUsers.size());
  for (const auto &[variants, sum] : byUsers)
    groups.push_back({{variants.begin(), variants.end()}, sum.count, sum.bytes});
  std::ranges::sort(groups, {}, [](const WeightGroup &group) {
    return std::pair(-std::ssize(group.variants), group.variants);
  });
  return groups;
}

std::vector<std::string> targetsOf(const WeightGroup &group, const ArtifactFile &file) {
  std::vector<std::string> targets;
  targets.reserve(group.variants.size());
  for (size_t index : group.variants)
    targets.push_back(file.table().variants[index]->target);
  return targets;
}

void printWeights(const ArtifactFile &file) {
  std::vector<WeightGroup> groups = groupWeights(file);
  if (groups.empty() || file.table().variants.size() == 1)
    return;
  Table table(">><");
  table.add({"weights", "size", "used by"});
  for (const WeightGroup &group : groups)
    table.add({std::to_string(group.count), formatBytes(group.bytes),
               runtime::join(targetsOf(group, file), printable)});
  std::cout << "\n";
  table.print();
}

size_t countSteps(const VariantT &variant, artifact::Action action) {
  return std::ranges::count_if(variant.plans.front()->steps,
                               [&](const auto &step) { return step->action.type == action; });
}

void printVariant(const ArtifactFile &file, const VariantT &variant, const Signature &signature) {
  std::cout << "\nvariant " << printable(variant.target) << ", for the "
            << printable(variant.driver) << " driver: "
            << formatCount(countSteps(variant, artifact::Action::Launch), "launch", "launches")
            << " of " << formatCount(variant.kernels.size(), "kernel", "kernels") << ", "
            << formatBytes(file.code(variant).size()) << " of code";
  if (variant.binary >= 0)
    std::cout << " and a cubin of " << formatBytes(file.binary(variant).size());
  std::cout << "\n";
  if (!variant.features.empty())
    std::cout << "  needs " << runtime::join(variant.features, printable) << "\n";

  if (variant.devices > 1)
    std::cout << "  runs on " << variant.devices << " devices, each with "
              << formatBytes(weightBytesOnDevice(variant)) << " of weights\n";

  npu::Module module = npuModuleOf(file, variant);
  if (!module.machine.empty()) {
    npu::Machine machine = npu::decodeMachine(module.machine);
    std::cout << "  machine " << printable(machine.name) << ": " << summarize(machine) << "\n";
  }

  constexpr size_t maxFormulaColumns = 32; // --json has the longer ones.
  Table table("><<<<");
  table.add({"step", "kind", "kernel", "work items", "nodes"});
  const auto &steps = variant.plans.front()->steps;
  for (size_t index = 0; index < steps.size(); ++index) {
    std::string number = std::to_string(index);
    if (std::optional<HostStep> host = describeHostStep(variant, module, index, signature.entry)) {
      std::span nodes = nodesOf(*steps[index]);
      table.add({number, printable(host->kind), "(on the host)", "",
                 host->description + (nodes.empty() ? "" : ": " + formatNodes(nodes))});
    } else if (const LaunchT *launch = steps[index]->action.AsLaunch()) {
      const artifact::KernelT &kernel = *variant.kernels[launch->kernel];
      std::string items = formatShapeValue(signature.entry, launch->grid);
      table.add({number, printable(kernel.kind), printable(kernel.symbol),
                 items.size() <= maxFormulaColumns ? items : "(by the sizes)",
                 formatNodes(launch->nodes)});
    } else {
      table.add(
          {number, kindOf(*steps[index], variant), "", "", formatNodes(nodesOf(*steps[index]))});
    }
  }
  table.print("  ");
}

void printText(const Options &options, const ArtifactFile &file, const Signature &signature) {
  std::cout << printable(options.artifact) << ": " << formatBytes(file.size()) << " with "
            << formatBytes(weightBytes(file)) << " of weights, format "
            << file.header().formatVersion << ", compiled by Corbel "
            << printable(file.table().compilerVersion) << "\n\n";
  Table table("<<<");
  for (const auto *ports : {&signature.inputs, &signature.outputs, &signature.states})
    for (const Port &port : *ports)
      if (port.tensor.role != artifact::Role::State)
        table.add({port.role, printable(port.tensor.name), port.formatType()});
  for (const auto &property : file.table().metadata)
    table.add({"metadata", printable(property->key), printable(property->value)});
  table.print();
  printWeights(file);
  if (file.table().decoder)
    printFootprint(file.table(), options);
  for (const auto &variant : file.table().variants)
    printVariant(file, *variant, signature);
}

/// A fixed dimension is a number, and any other is its formula.
Json toJson(const runtime::PortList &ports) {
  Json list = Json::array();
  for (const Port &port : ports) {
    Json dims = Json::array();
    for (size_t axis = 0; axis < port.dims.size(); ++axis)
      dims.push_back(port.dims[axis] >= 0 ? Json(port.dims[axis]) : Json(port.dimNames[axis]));
    list.push_back({{"name", port.tensor.name},
                    {"type", corbel_type_name(port.type())},
                    {"dims", dims},
                    {"sequence", port.isSequence()},
                    {"optional", port.isOptional()}});
  }
  return list;
}

Json toJson(const ArtifactFile &file, const VariantT &variant, const Signature &signature) {
  Json kernels = Json::array();
  for (const auto &kernel : variant.kernels)
    kernels.push_back({{"symbol", kernel->symbol},
                       {"kind", kernel->kind},
                       {"scratch_bytes", kernel->scratchBytes},
                       {"workgroup_size", kernel->workgroupSize}});
  npu::Module module = npuModuleOf(file, variant);
  Json launches = Json::array(), hostSteps = Json::array(), collectives = Json::array();
  const auto &steps = variant.plans.front()->steps;
  for (size_t index = 0; index < steps.size(); ++index)
    if (std::optional<HostStep> host = describeHostStep(variant, module, index, signature.entry))
      hostSteps.push_back({{"step", index},
                           {"kind", host->kind},
                           {"description", host->description},
                           {"nodes", nodesOf(*steps[index])}});
    else if (const LaunchT *launch = steps[index]->action.AsLaunch())
      launches.push_back({{"step", index},
                          {"kind", variant.kernels[launch->kernel]->kind},
                          {"kernel", variant.kernels[launch->kernel]->symbol},
                          {"work_items", formatShapeValue(signature.entry, launch->grid)},
                          {"nodes", launch->nodes}});
    else if (steps[index]->action.AsCollective())
      collectives.push_back({{"step", index},
                             {"kind", kindOf(*steps[index], variant)},
                             {"nodes", nodesOf(*steps[index])}});
  return {
      {"target", variant.target},
      {"driver", variant.driver},
      {"features", variant.features},
      {"machine", module.machine.empty() ? Json() : Json(npu::decodeMachine(module.machine).name)},
      {"code_bytes", file.code(variant).size()},
      {"binary_bytes", file.binary(variant).size()},
      {"kernels", kernels},
      {"launches", launches},
      {"host_steps", hostSteps},
      {"devices", variant.devices},
      {"weight_bytes_per_device", weightBytesOnDevice(variant)},
      {"collectives", collectives},
      {"copies", countSteps(variant, artifact::Action::Copy)}};
}

Json toJson(const Options &options, const ArtifactFile &file, const Signature &signature) {
  Json metadata = Json::object();
  for (const auto &property : file.table().metadata)
    metadata[property->key] = property->value;
  Json requirements = Json::array();
  for (const auto &requirement : signature.entry.requirements)
    requirements.push_back(requirement->message);
  Json variants = Json::array();
  for (const auto &variant : file.table().variants)
    variants.push_back(toJson(file, *variant, signature));
  Json weights = Json::array();
  for (const WeightGroup &group : groupWeights(file))
    weights.push_back(
        {{"targets", targetsOf(group, file)}, {"count", group.count}, {"bytes", group.bytes}});
  return {
      {"format_version", file.header().formatVersion},
      {"compiler_version", file.table().compilerVersion},
      {"file_bytes", file.size()},
      {"weight_bytes", weightBytes(file)},
      {"weights", weights},
      {"metadata", metadata},
      {"inputs", toJson(signature.inputs)},
      {"states", toJson(signature.states)},
      {"outputs", toJson(signature.outputs)},
      {"symbols", signature.entry.symbols},
      {"requirements", requirements},
      {"language_model", file.table().decoder ? footprintAsJson(file.table(), options) : Json()},
      {"variants", variants}};
}

const char *codeExtension(const VariantT &variant) {
  if (variant.driver == "cpu")
    return ".so";
  if (variant.driver == "cuda")
    return ".ptx";
  if (variant.driver == "hip")
    return ".hsaco";
  return variant.driver == "opencl" ? ".cl" : ".bin";
}

void extract(const ArtifactFile &file, const std::string &directory) {
  constexpr size_t maxTargetLength = 64; // Well within a file name's limit.
  createDirectory(directory);
  size_t index = 0;
  for (const auto &variant : file.table().variants) {
    std::string target = variant->target.substr(0, maxTargetLength);
    std::ranges::replace_if(
        target, [](unsigned char c) { return !std::isalnum(c) && c != '-'; }, '_');
    std::string stem = runtime::concat("variant_", index++, "_", target);
    auto write = [&](const char *extension, std::span<const std::byte> bytes) {
      platform::AtomicFile output(std::filesystem::path(directory) / (stem + extension));
      output.append(bytes);
      output.commit();
    };
    write(codeExtension(*variant), file.code(*variant));
    if (variant->binary >= 0)
      write(".cubin", file.binary(*variant));
    if (npu::Module module = npuModuleOf(file, *variant); !module.machine.empty()) {
      std::string program = disassemble(module),
                  machine = printMachine(npu::decodeMachine(module.machine));
      write(".s", std::as_bytes(std::span(program)));
      write(".toml", std::as_bytes(std::span(machine)));
    }
  }
}

} // namespace

void inspect(const Options &options) {
  ArtifactFile file(options.artifact, /*checkWeights=*/true);
  Signature signature(*file.table().entryPoints.front());
  if ((options.length || options.batch) && !file.table().decoder)
    throw runtime::Error(CORBEL_ERROR_ARGUMENT, "--seq-len and --batch are for language models");
  if (options.extractDirectory)
    extract(file, *options.extractDirectory);
  if (options.svg)
    writeDiagram(*options.svg, file, signature, options.dims);
  if (options.json)
    printJson(toJson(options, file, signature));
  else
    printText(options, file, signature);
}

} // namespace corbel::cli
