// `corbel run`: one inference, from files to files.

#include "tools/corbel/Commands.h"
#include "tools/corbel/Generate.h"
#include "tools/corbel/Output.h"

#include <filesystem>
#include <iostream>

namespace corbel::cli {

/// Writes DIRECTORY/ROLE_K for each port, and lists the files.
static void writeFiles(const std::string &directory, const runtime::PortList &ports,
                       const std::function<ValueView(size_t)> &valueAt, Table &table) {
  createDirectory(directory);
  for (size_t index = 0; index < ports.size(); ++index) {
    const runtime::Port &port = ports[index];
    ValueView value = valueAt(index);
    auto stem = std::filesystem::path(directory) / runtime::concat(port.role, "_", index);
    table.add({runtime::printable(writeValueFile(stem, port.tensor.name, typeOf(port), value)),
               runtime::printable(port.tensor.name), formatValue(port, value)});
  }
}

void run(const Options &options) {
  auto model = std::make_shared<runtime::Model>(options.artifact, options.device,
                                                /*checkWeights=*/true);
  const runtime::Signature &signature = model->signature;
  Inputs inputs = readInputs(signature, options.inputs);
  if (options.generate)
    generateInputs(signature, inputs, options.dims, runOnce(model, options.threads));
  runtime::Session session(model, {options.threads});
  setInputs(session, inputs);
  session.prepare();

  Table table("<<<");
  // First, so that they are there to look at if the run fails.
  if (options.savedInputs)
    writeFiles(
        *options.savedInputs, signature.inputs, [&](size_t index) { return viewOf(inputs[index]); },
        table);
  session.run();
  writeFiles(
      options.outputDirectory, signature.outputs,
      [&](size_t index) { return viewOf(session.outputs(), index); }, table);
  std::cout << "ran on " << formatDevice(*model, session.threadCount()) << "\n";
  table.print();
}

} // namespace corbel::cli
