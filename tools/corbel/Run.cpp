// `corbel run`: one inference, from files to files.

#include "tools/corbel/Commands.h"
#include "tools/corbel/Inputs.h"
#include "tools/corbel/Output.h"

#include <filesystem>
#include <iostream>

namespace corbel::cli {

static ValueView viewOf(const runtime::Outputs &outputs, size_t index) {
  corbel_value_info info = outputs.describe(index);
  if (!info.has_value)
    return std::nullopt;
  std::vector<corbel_tensor> tensors(info.tensor_count);
  for (size_t position = 0; position < tensors.size(); ++position)
    tensors[position] = outputs.element(index, position);
  return tensors;
}

void run(const Options &options) {
  auto model = std::make_shared<runtime::Model>(options.artifact, options.device,
                                                /*checkWeights=*/true);
  Inputs inputs = readInputs(model->signature, options.inputs);
  runtime::Session session(model, {options.threads});
  setInputs(session, inputs);
  session.run();

  createDirectory(options.outputDirectory);
  Table table("<<<");
  for (size_t index = 0; index < model->signature.outputs.size(); ++index) {
    const runtime::Port &port = model->signature.outputs[index];
    ValueView value = viewOf(session.outputs(), index);
    auto stem = std::filesystem::path(options.outputDirectory) / runtime::concat("output_", index);
    table.add({runtime::printable(writeValueFile(stem, port.tensor.name, typeOf(port), value)),
               runtime::printable(port.tensor.name), formatValue(port, value)});
  }
  std::cout << "ran on " << formatDevice(*model, session.threadCount()) << "\n";
  table.print();
}

} // namespace corbel::cli
