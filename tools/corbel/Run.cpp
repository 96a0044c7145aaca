// `corbel run`: one inference, from files to files.

#include "runtime/support/ElementType.h"
#include "tools/corbel/Commands.h"
#include "tools/corbel/Inputs.h"
#include "tools/corbel/Output.h"

#include <filesystem>
#include <iostream>

namespace corbel::cli {

void run(const Options &options) {
  auto model = std::make_shared<runtime::Model>(options.artifact, options.device,
                                                /*checkWeights=*/true);
  Inputs inputs = readInputs(model->signature, options.inputs);
  runtime::Session session(model, options.threads, /*profile=*/false);
  setInputs(session, inputs);
  session.run();

  createDirectory(options.outputDirectory);
  Table table("<<<");
  for (size_t index = 0; index < model->signature.outputs.size(); ++index) {
    const std::string &name = model->signature.outputs[index].tensor.name;
    corbel_tensor tensor = session.outputs().get(index);
    auto stem = std::filesystem::path(options.outputDirectory) / runtime::concat("output_", index);
    table.add({runtime::printable(writeTensorFile(stem, name, tensor)), runtime::printable(name),
               runtime::formatTensorType(tensor.type, {tensor.dims, tensor.rank})});
  }
  std::cout << "ran on " << formatDevice(*model, session.threadCount()) << "\n";
  table.print();
}

} // namespace corbel::cli
