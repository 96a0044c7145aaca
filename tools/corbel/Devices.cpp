// `corbel devices`: what this machine can run on, and what to compile for.

#include "runtime/drivers/npu/MachineFile.h"
#include "runtime/support/Text.h"
#include "tools/corbel/Commands.h"
#include "tools/corbel/Output.h"

#include <iostream>
#include <nlohmann/json.hpp>

namespace corbel::cli {

/// A paragraph, if there is anything to say.
static std::string describe(const char *driver, const runtime::Discovery &found) {
  using runtime::concat;
  std::string text;
  if (!found.library.empty())
    text += concat(driver, " uses ", found.library, found.version.empty() ? "" : ", of ",
                   found.version, "\n");
  if (found.devices.empty())
    text += concat(driver, " is unavailable: ", found.problem, "\n");
  for (const std::string &note : found.notes)
    text += concat(driver, ": ", note, "\n");
  return text.empty() ? "" : "\n" + text;
}

void listDevices(const Options &options) {
  if (options.machine) {
    std::cout << printMachine(npu::loadMachine(*options.machine));
    return;
  }
  Json list = Json::array();
  Table table("<<<>><");
  table.add({"device", "driver", "--target", "units", "memory", "description"});
  for (const runtime::Device *device : runtime::devices()) {
    corbel_device_info info = device->info();
    list.push_back({{"name", info.name},
                    {"driver", info.driver},
                    {"target", info.target},
                    {"compute_units", info.compute_units},
                    {"memory_bytes", info.memory_bytes},
                    {"description", info.description}});
    table.add({info.name, info.driver, info.target, std::to_string(info.compute_units),
               runtime::formatBytes(info.memory_bytes), runtime::printable(info.description)});
  }
  Json drivers = Json::array(), unavailable = Json::array();
  std::string notes;
  for (const runtime::Driver &driver : runtime::drivers()) {
    const runtime::Discovery &found = driver.discover();
    auto orNull = [](const std::string &text) { return text.empty() ? Json() : Json(text); };
    drivers.push_back({{"driver", driver.name},
                       {"library", orNull(found.library)},
                       {"version", orNull(found.version)},
                       {"notes", found.notes}});
    if (found.devices.empty())
      unavailable.push_back({{"driver", driver.name}, {"reason", found.problem}});
    notes += describe(driver.name, found);
  }

  if (options.json) {
    printJson({{"devices", list}, {"drivers", drivers}, {"unavailable", unavailable}});
  } else {
    table.print();
    std::cout << notes;
  }
}

} // namespace corbel::cli
