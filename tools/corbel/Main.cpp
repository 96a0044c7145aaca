// The `corbel` command: parses the command line and turns failures into exit statuses.

#include "runtime/executor/Session.h"
#include "runtime/platform/Process.h"
#include "runtime/support/Error.h"
#include "tools/corbel/Commands.h"

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <iostream>

using namespace corbel;
using cli::Options;

enum ExitStatus : uint8_t { Success = 0, UserError = 1, BadUsage = 2 };

/// Each is a module of tools/python/corbel/commands, which parses its own arguments.
static constexpr struct {
  const char *name, *summary;
} pythonCommands[] = {
    {"generate", "Generate text with a language model, or chat with it"},
    {"serve", "Serve an artifact over HTTP, with OpenAI's API or KServe v2"},
    {"export", "Write a model with the weights of a training checkpoint"},
    {"download", "Fetch a language model from huggingface.co"},
    {"verify", "Compare a model's results with ONNX Runtime's"},
};

/// CLI11 would read "010" as octal, and "0x10" too.
static int64_t parseNumber(const char *flag, std::string_view text, int64_t least, int64_t most) {
  int64_t value = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || value < least || value > most)
    throw CLI::ValidationError(flag,
                               runtime::concat(runtime::quote(text), " is not a whole number ",
                                               "from ", least, " to ", most));
  return value;
}

static std::pair<std::string, int64_t> parseDim(const std::string &text) {
  size_t equals = text.rfind('=');
  if (equals == std::string::npos)
    throw CLI::ValidationError("--dim", "expected NAME=N, got " + runtime::quote(text));
  return {text.substr(0, equals), parseNumber("--dim", text.substr(equals + 1), 0, INT64_MAX)};
}

static void addArtifact(CLI::App &command, Options &options) {
  command.add_option("artifact", options.artifact, "What `corbel compile` wrote")
      ->type_name("FILE")
      ->required();
}

static void addJson(CLI::App &command, Options &options) {
  command.add_flag("--json", options.json, "Print JSON");
}

static CLI::Option *addDims(CLI::App &command, Options &options) {
  auto setDims = [&](const std::vector<std::string> &texts) {
    std::ranges::transform(texts, std::back_inserter(options.dims), parseDim);
  };
  return command
      .add_option_function<std::vector<std::string>>(
          "--dim", setDims, "The size of a symbolic dimension (default: what its name suggests)")
      ->type_name("NAME=N")
      ->allow_extra_args(false);
}

static void addPeak(CLI::App &command, const char *flag, std::optional<double> &peak,
                    const char *help) {
  auto set = [flag, &peak](double value) {
    if (!std::isnormal(value * 1e9) || value < 0)
      throw CLI::ValidationError(flag, "expected a positive number");
    peak = value;
  };
  command.add_option_function<double>(flag, set, help)->type_name("X");
}

static void addCount(CLI::App &command, const char *flag, std::optional<uint64_t> &count,
                     const char *help) {
  constexpr int64_t most = 1 << 20;
  auto set = [flag, &count](const std::string &text) { count = parseNumber(flag, text, 1, most); };
  command.add_option_function<std::string>(flag, set, help)->type_name("N");
}

static void addExecution(CLI::App &command, Options &options) {
  addArtifact(command, options);
  command
      .add_option("--input", options.inputs,
                  "A .npy, .npz or ONNX .pb file; unnamed ones go in the model's order")
      ->type_name("[NAME=]FILE");
  command
      .add_option("--device", options.device,
                  "One of `corbel devices` (default: $CORBEL_DEVICE, or the best)")
      ->type_name("D");
  auto setThreads = [&](const std::string &text) {
    options.threads = parseNumber("--threads", text, 1, runtime::Session::maxThreads);
  };
  command
      .add_option_function<std::string>("--threads", setThreads,
                                        "Threads on the CPU (default: all that are available)")
      ->type_name("N");
}

static void addCommands(CLI::App &app, Options &options) {
  auto add = [&](const char *name, const char *summary, void (*action)(const Options &)) {
    return app.add_subcommand(name, summary)->callback([&options, action] { action(options); });
  };
  app.add_subcommand("compile", "Compile an ONNX model or a language model to an artifact");

  CLI::App &run = *add("run", "Run an artifact on tensor files", cli::run);
  addExecution(run, options);
  run.add_option("--output-dir", options.outputDirectory, "Where to write output_K.npy")
      ->type_name("DIR")
      ->required();
  CLI::Option *generate =
      run.add_flag("--generate", options.generate, "Make up the inputs that are not given");
  addDims(run, options)->needs(generate);
  run.add_option("--save-inputs", options.savedInputs, "Where to write input_K.npy")
      ->type_name("DIR");

  CLI::App &bench = *add("bench", "Time an artifact, on given or generated inputs", cli::bench);
  addExecution(bench, options);
  addDims(bench, options);
  bench.add_flag("--profile", options.profile,
                 "Time each kernel, and compare it with the roofline");
  addPeak(bench, "--peak-gflops", options.peakGflops,
          "The roofline's GFLOP/s (default: measured, on a CPU)");
  addPeak(bench, "--peak-gbps", options.peakGbps, "The roofline's GB/s (default: measured)");
  bench.add_flag("--timing-only", options.timingOnly,
                 "On npu-sim, count cycles and compute no values");
  bench.add_option("--timeline", options.timeline, "Write a trace for Perfetto")->type_name("FILE");
  addJson(bench, options);

  CLI::App &inspect = *add("inspect", "Show what an artifact holds", cli::inspect);
  addArtifact(inspect, options);
  addJson(inspect, options);
  inspect.add_option("--extract", options.extractDirectory, "Write each variant's code there")
      ->type_name("DIR");
  CLI::Option *svg =
      inspect.add_option("--svg", options.svg, "Draw the fused graph and the memory plan there");
  addDims(inspect, options)->needs(svg->type_name("FILE"));
  addCount(inspect, "--seq-len", options.length,
           "The length for which to show a language model's cache (default: its greatest)");
  addCount(inspect, "--batch", options.batch, "The sequences in that cache (default: 1)");

  CLI::App &devices = *add("devices", "List the devices of this machine", cli::listDevices);
  addJson(devices, options);
  devices
      .add_option(
          "--machine", options.machine,
          "Print the description of an NPU instead: atom, xdna, gemmini, or a file to check")
      ->type_name("M")
      ->excludes("--json");

  for (auto [name, summary] : pythonCommands)
    app.add_subcommand(name, summary);
}

static ExitStatus dispatch(int argc, char **argv) {
  // The compiler is a program of its own, so that this one needs no LLVM.
  if (argc > 1 && argv[1] == std::string_view("compile"))
    platform::replaceProcess(platform::executablePath().replace_filename("corbel-compile"),
                             {argv + 2, argv + argc});
  for (auto [name, summary] : pythonCommands)
    if (argc > 1 && argv[1] == std::string_view(name))
      cli::runInPython({argv + 1, argv + argc});

  CLI::App app("Corbel compiles ONNX models ahead of time, and runs them.", "corbel");
  app.set_version_flag("--version", runtime::concat("corbel ", corbel_version()));
  app.require_subcommand(0, 1);
  Options options;
  addCommands(app, options);
  app.footer("Run `corbel SUBCOMMAND --help` for a subcommand's options.");

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success &request) {
    app.exit(request); // Prints the help or the version.
    return Success;
  } catch (const CLI::ParseError &error) {
    std::string command = app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name();
    std::cerr << "error: " << runtime::printable(error.what()) << "\nRun `corbel " << command
              << (command.empty() ? "" : " ") << "--help` for usage.\n";
    return BadUsage;
  }
  if (app.get_subcommands().empty() || app.got_subcommand("compile")) {
    std::cerr << app.help();
    return BadUsage;
  }
  return Success;
}

int main(int argc, char **argv) {
  platform::ignoreWriteSignals();
  try {
    ExitStatus status = dispatch(argc, argv);
    if (!std::cout.flush())
      throw runtime::Error(CORBEL_ERROR_FILE, "cannot write to standard output");
    return status;
  } catch (const std::bad_alloc &) {
    std::cerr << "error: out of memory\n";
  } catch (const std::exception &error) {
    std::cerr << "error: " << error.what() << "\n";
  }
  return UserError;
}
