// Any model folder is refused, or becomes a valid module. An input is the folder's config.json, a
// zero byte, and its model.safetensors.

#include "compiler/import/decoder/ImportDecoder.h"
#include "test/fuzz/Fuzz.h"

#include "mlir/IR/Verifier.h"

#include <filesystem>
#include <fstream>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  using namespace corbel;
  namespace fs = std::filesystem;
  fs::path folder = fs::temp_directory_path() / ("corbel-fuzz-" + std::to_string(getpid()));
  fs::create_directory(folder);
  auto [config, weights] = llvm::StringRef(fuzz::asText(data, size)).split('\0');
  std::ofstream(folder / "config.json") << std::string_view(config);
  std::ofstream(folder / "model.safetensors") << std::string_view(weights);

  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  auto module = importDecoder(context, folder.string(), {});
  fs::remove_all(folder);
  if (!module)
    llvm::consumeError(module.takeError());
  else if (failed(mlir::verify(**module)))
    std::abort();
  return 0;
}
