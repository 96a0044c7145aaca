// Any description is refused, or gives a machine that survives being encoded and printed.

#include "runtime/drivers/npu/MachineFile.h"
#include "runtime/support/Error.h"
#include "test/fuzz/Fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  using namespace corbel;
  npu::Machine machine;
  try {
    machine = npu::parseMachine(fuzz::asText(data, size), "machine.toml");
  } catch (const runtime::Error &) {
    return 0;
  }
  std::string encoded = npu::encode(machine);
  if (npu::encode(npu::decodeMachine(encoded)) != encoded)
    std::abort();
  npu::parseMachine(npu::printMachine(machine), "machine.toml");
  return 0;
}
