// An artifact loaded on a device. Immutable, and shared by its sessions.

#include "runtime/executor/Model.h"

#include "runtime/support/Error.h"

namespace corbel::runtime {

Model::Model(const std::string &path, std::optional<std::string_view> deviceName, bool checkWeights)
    : file(path, checkWeights), signature(*file.table().entryPoints.front()) {
  const Device &chosen = chooseVariant(path, deviceName);
  program = chosen.load(file, *variant);
  for (const auto &step : plan().steps) {
    std::vector<const char *> &names = nodeNames.emplace_back();
    if (const artifact::LaunchT *launch = step->action.AsLaunch())
      for (const std::string &node : launch->nodes)
        names.push_back(node.c_str());
  }
}

const Device &Model::chooseVariant(const std::string &path,
                                   std::optional<std::string_view> deviceName) {
  std::string refusals;
  for (const Device *candidate : devices()) {
    device = candidate->info();
    if (deviceName && *deviceName != device.name)
      continue;

    refusals +=
        concat(refusals.empty() ? "" : "\n", printable(path), " cannot run on ", device.name, ": ");
    for (const auto &option : file.table().variants) {
      std::optional<std::string> obstacle =
          option->driver == device.driver
              ? candidate->obstacle(file, *option)
              : concat("is for the ", printable(option->driver), " driver");
      if (obstacle)
        refusals += concat("its ", quote(option->target), " variant ", *obstacle, "; ");
      else if (!variant || candidate->rank(*option) > candidate->rank(*variant))
        variant = option.get();
    }
    if (variant)
      return *candidate;
    refusals += concat("compile the model with --target ", device.target);
  }
  if (!refusals.empty())
    throw Error(CORBEL_ERROR_DEVICE, refusals);
  throw Error(CORBEL_ERROR_DEVICE, "there is no device ", quote(deviceName.value_or("")),
              "; this machine has: ",
              join(devices(), [](const Device *known) { return known->info().name; }));
}

} // namespace corbel::runtime
