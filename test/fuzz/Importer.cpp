// Any file is refused, or becomes a valid module.

#include "compiler/import/Import.h"
#include "test/fuzz/Fuzz.h"

#include "mlir/IR/Verifier.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  using namespace corbel;
  platform::Descriptor file = fuzz::fileOf(fuzz::asText(data, size));
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  auto module = importModel(context, file.path());
  if (!module)
    llvm::consumeError(module.takeError());
  else if (failed(mlir::verify(**module)))
    std::abort();
  return 0;
}
