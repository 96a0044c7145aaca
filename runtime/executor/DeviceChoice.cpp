// Picks the device that runs an artifact, and the variant that it runs.

#include "runtime/executor/DeviceChoice.h"

#include "runtime/drivers/Group.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>

namespace corbel::runtime {

using artifact::ArtifactFile;
using artifact::VariantT;

/// The device's best variant, or else null, with the reasons and the way out in `refusal`.
static const VariantT *chooseVariant(const Device &device, const ArtifactFile &file,
                                     std::string &refusal) {
  corbel_device_info info = device.info();
  const VariantT *best = nullptr;
  for (const auto &variant : file.table().variants) {
    std::optional<std::string> obstacle =
        variant->driver == info.driver
            ? device.obstacle(file, *variant)
            : concat("is for the ", printable(variant->driver), " driver");
    if (obstacle)
      refusal += concat("its ", quote(variant->target), " variant ", *obstacle, "; ");
    else if (!best || device.rank(*variant) > device.rank(*best))
      best = variant.get();
  }
  if (!best)
    refusal += device.remedy(file);
  return best;
}

/// The CPU is free to look at, and tells the user of an artifact that runs nowhere what would.
static bool isWanted(const Driver &driver, const ArtifactFile &file,
                     std::optional<std::string_view> request) {
  if (request)
    return request->substr(0, request->find(':')) == driver.name;
  return driver.name == std::string_view("cpu") ||
         std::ranges::any_of(file.table().variants,
                             [&](const auto &variant) { return variant->driver == driver.name; });
}

/// The devices that run `variant` together with `first`: those in the list `others`, if it is
/// given, and else the next of its driver's that can. Nothing, with the reason in `refusal`, if
/// they cannot.
static const Device *gatherGroup(const Device &first, std::optional<std::string_view> others,
                                 std::span<const Device *const> candidates,
                                 const ArtifactFile &file, const VariantT &variant,
                                 std::string &refusal) {
  auto canJoin = [&](const Device *device) {
    return variant.driver == device->info().driver && !device->obstacle(file, variant);
  };
  std::vector<const Device *> members = {&first};
  if (others) {
    for (auto part : std::views::split(*others, ',')) {
      std::string_view name(part.begin(), part.end());
      auto named = std::ranges::find_if(
          candidates, [&](const Device *device) { return name == device->info().name; });
      if (named == candidates.end() || !canJoin(*named)) {
        refusal = concat(quote(name), " is not a device that can run its ", quote(variant.target),
                         " variant too");
        return nullptr;
      }
      members.push_back(*named);
    }
  } else if (first.kind() == DeviceKind::NativeCPU || first.kind() == DeviceKind::Simulated) {
    members.resize(variant.devices, &first);
  } else {
    for (const Device *device :
         std::span(std::ranges::find(candidates, &first) + 1, candidates.end()))
      if (members.size() < variant.devices && canJoin(device))
        members.push_back(device);
  }
  if (members.size() == variant.devices)
    return members.size() == 1 ? &first : &groupOf(members);
  refusal =
      concat("it was compiled for ", variant.devices, variant.devices == 1 ? " device" : " devices",
             ", and has ", members.size(), "; compile with --tensor-parallel ", members.size(),
             ", or name ", variant.devices, " with --device");
  return nullptr;
}

DeviceChoice chooseDevice(const std::string &path, const ArtifactFile &file,
                          std::optional<std::string_view> request) {
  const char *origin = "";
  if (const char *variable = std::getenv("CORBEL_DEVICE"); !request && variable && *variable) {
    request = variable;
    origin = " (named by CORBEL_DEVICE)";
  }
  std::optional<std::string_view> others;
  if (size_t comma = request.value_or("").find(','); comma != std::string_view::npos) {
    others = request->substr(comma + 1);
    request = request->substr(0, comma);
  }
  std::string refusals;
  auto refuse = [&](const char *name, const std::string &reason) {
    refusals += concat(refusals.empty() ? "" : "\n", printable(path), " cannot run on ", name,
                       origin, ": ", reason);
  };

  std::vector<Driver> wanted;
  for (const Driver &driver : drivers()) {
    if (!isWanted(driver, file, request))
      continue;
    wanted.push_back(driver);
    if (const Discovery &found = driver.discover(); found.devices.empty()) {
      std::string reason = found.problem;
      for (const std::string &note : found.notes)
        reason += "; " + note;
      refuse(driver.name, reason);
    }
  }
  std::vector<const Device *> candidates = devices(wanted);
  for (const Device *device : candidates) {
    corbel_device_info info = device->info();
    if (request && *request != info.name && *request != info.driver)
      continue;
    std::string refusal;
    if (const VariantT *variant = chooseVariant(*device, file, refusal))
      if (const Device *group = gatherGroup(*device, others, candidates, file, *variant, refusal))
        return {group, variant};
    refuse(info.name, refusal);
  }
  if (!refusals.empty())
    throw Error(CORBEL_ERROR_DEVICE, refusals);
  throw Error(CORBEL_ERROR_DEVICE, "there is no device ", quote(request.value_or("")), origin,
              "; this machine has: ",
              join(devices(), [](const Device *known) { return known->info().name; }));
}

} // namespace corbel::runtime
