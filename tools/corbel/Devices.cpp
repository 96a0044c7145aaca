// `corbel devices`: what this machine can run on, and what to compile for.

#include "runtime/support/Text.h"
#include "tools/corbel/Commands.h"
#include "tools/corbel/Output.h"

#include <iostream>
#include <nlohmann/json.hpp>

namespace corbel::cli {

void listDevices(const Options &options) {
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
  Json unavailable = Json::array();
  std::string notes;
  for (const runtime::Driver &driver : runtime::drivers())
    if (const auto &[devices, problem] = driver.discover(); devices.empty()) {
      unavailable.push_back({{"driver", driver.name}, {"reason", problem}});
      notes += runtime::concat("\n", driver.name, " is unavailable: ", problem, "\n");
    }

  if (options.json) {
    printJson({{"devices", list}, {"unavailable", unavailable}});
  } else {
    table.print();
    std::cout << notes;
  }
}

} // namespace corbel::cli
