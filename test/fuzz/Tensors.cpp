// Any input file is refused or read, whatever the model says that it holds.

#include "test/fuzz/Fuzz.h"
#include "tools/corbel/tensors/Files.h"

using namespace corbel;

static bool isReadAs(const cli::InputFile &file, cli::ValueType type) try {
  if (file.isArchive())
    file.entries();
  else
    file.value(type);
  return true;
} catch (const runtime::Error &) {
  return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  platform::Descriptor file = fuzz::fileOf(fuzz::asText(data, size));
  cli::InputFile input(file.path());
  for (bool isSequence : {false, true})
    for (bool isOptional : {false, true})
      isReadAs(input, {isSequence, isOptional});
  return 0;
}
