// `corbel inspect`: what an artifact holds. It loads no code, so it works for any target.

#include "runtime/executor/Shapes.h"
#include "runtime/platform/AtomicFile.h"
#include "runtime/support/Text.h"
#include "tools/corbel/Commands.h"
#include "tools/corbel/Output.h"

#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>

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

size_t countLaunches(const VariantT &variant) {
  return std::ranges::count_if(variant.plans.front()->steps,
                               [](const auto &step) { return step->action.AsLaunch() != nullptr; });
}

void printVariant(const ArtifactFile &file, const VariantT &variant, const Signature &signature) {
  std::cout << "\nvariant " << printable(variant.target) << ", for the "
            << printable(variant.driver)
            << " driver: " << formatCount(countLaunches(variant), "launch", "launches") << " of "
            << formatCount(variant.kernels.size(), "kernel", "kernels") << ", "
            << formatBytes(file.code(variant).size()) << " of code\n";
  if (!variant.features.empty())
    std::cout << "  needs " << runtime::join(variant.features, printable) << "\n";

  Table table("><<<<");
  table.add({"step", "kind", "kernel", "work items", "nodes"});
  size_t index = 0;
  for (const auto &step : variant.plans.front()->steps) {
    std::string number = std::to_string(index++);
    if (const LaunchT *launch = step->action.AsLaunch()) {
      const artifact::KernelT &kernel = *variant.kernels[launch->kernel];
      table.add({number, printable(kernel.kind), printable(kernel.symbol),
                 formatShapeValue(signature.entry, launch->grid), formatNodes(launch->nodes)});
    } else {
      table.add({number, "copy"});
    }
  }
  table.print("  ");
}

void printText(const std::string &path, const ArtifactFile &file, const Signature &signature) {
  std::cout << printable(path) << ": " << formatBytes(file.size()) << " with "
            << formatBytes(weightBytes(file)) << " of weights, format "
            << file.header().formatVersion << ", compiled by Corbel "
            << printable(file.table().compilerVersion) << "\n\n";
  Table table("<<<");
  for (const auto *ports : {&signature.inputs, &signature.outputs})
    for (const Port &port : *ports)
      table.add({port.role, printable(port.tensor.name), port.formatType()});
  for (const auto &property : file.table().metadata)
    table.add({"metadata", printable(property->key), printable(property->value)});
  table.print();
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
    list.push_back(
        {{"name", port.tensor.name}, {"type", corbel_type_name(port.type())}, {"dims", dims}});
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
  Json launches = Json::array();
  const auto &steps = variant.plans.front()->steps;
  for (size_t index = 0; index < steps.size(); ++index)
    if (const LaunchT *launch = steps[index]->action.AsLaunch())
      launches.push_back({{"step", index},
                          {"kind", variant.kernels[launch->kernel]->kind},
                          {"kernel", variant.kernels[launch->kernel]->symbol},
                          {"work_items", formatShapeValue(signature.entry, launch->grid)},
                          {"nodes", launch->nodes}});
  return {{"target", variant.target},
          {"driver", variant.driver},
          {"features", variant.features},
          {"code_bytes", file.code(variant).size()},
          {"kernels", kernels},
          {"launches", launches},
          {"copies", steps.size() - launches.size()}};
}

Json toJson(const ArtifactFile &file, const Signature &signature) {
  Json metadata = Json::object();
  for (const auto &property : file.table().metadata)
    metadata[property->key] = property->value;
  Json requirements = Json::array();
  for (const auto &requirement : signature.entry.requirements)
    requirements.push_back(requirement->message);
  Json variants = Json::array();
  for (const auto &variant : file.table().variants)
    variants.push_back(toJson(file, *variant, signature));
  return {{"format_version", file.header().formatVersion},
          {"compiler_version", file.table().compilerVersion},
          {"file_bytes", file.size()},
          {"weight_bytes", weightBytes(file)},
          {"metadata", metadata},
          {"inputs", toJson(signature.inputs)},
          {"outputs", toJson(signature.outputs)},
          {"symbols", signature.entry.symbols},
          {"requirements", requirements},
          {"variants", variants}};
}

const char *codeExtension(const VariantT &variant) {
  if (variant.driver == "cpu")
    return ".so";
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
    std::string name = runtime::concat("variant_", index++, "_", target, codeExtension(*variant));
    platform::AtomicFile output(std::filesystem::path(directory) / name);
    output.append(file.code(*variant));
    output.commit();
  }
}

} // namespace

void inspect(const Options &options) {
  ArtifactFile file(options.artifact, /*checkWeights=*/true);
  Signature signature(*file.table().entryPoints.front());
  if (options.extractDirectory)
    extract(file, *options.extractDirectory);
  if (options.json)
    printJson(toJson(file, signature));
  else
    printText(options.artifact, file, signature);
}

} // namespace corbel::cli
