// corbel-import: prints the graph that the importer makes of an ONNX file, for tests and debugging.

#include "compiler/import/Import.h"
#include "compiler/import/Registry.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/CommandLine.h"

using namespace llvm;

int main(int argc, char **argv) {
  cl::opt<std::string> path(cl::Positional, cl::desc("MODEL.onnx"));
  cl::list<std::string> dimensions("dim", cl::desc("Fix a dimension"), cl::value_desc("NAME=N"));
  cl::list<std::string> shapes("shape", cl::desc("Fix a shape"), cl::value_desc("INPUT=1x3x8"));
  cl::opt<bool> listOperators("operators", cl::desc("Print the table of operators instead"));
  mlir::registerAsmPrinterCLOptions();
  cl::ParseCommandLineOptions(argc, argv, "Corbel's ONNX importer\n");
  if (listOperators) {
    corbel::importer::Registry::get().printTable(outs());
    return 0;
  }

  corbel::ImportOptions options;
  bool malformed = false;
  for (StringRef setting : dimensions) {
    auto [name, size] = setting.rsplit('=');
    malformed |= size.getAsInteger(10, options.dimensions[name.str()]);
  }
  for (StringRef setting : shapes) {
    auto [name, sizes] = setting.rsplit('=');
    for (StringRef size : split(sizes, 'x'))
      malformed |= size.getAsInteger(10, options.shapes[name.str()].emplace_back());
  }
  if (malformed) {
    errs() << "error: expected --dim NAME=N or --shape INPUT=1x3x8\n";
    return 2;
  }

  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  auto module = corbel::importModel(context, path, options);
  if (!module) {
    errs() << "error: " << toString(module.takeError()) << '\n';
    return 1;
  }
  if (failed(mlir::verify(**module)))
    return 1;
  // Weights are left out: in hexadecimal they would be twice the size of the file.
  (*module)->print(outs(), mlir::OpPrintingFlags().elideLargeResourceString(0));
  return 0;
}
