// The command line of `corbel compile`.

#include "tools/corbel-compile/Options.h"

#include "dialects/symbolic/Expr.h"
#include "targets/cpu/library/Interface.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/StringSaver.h"

#include <CLI/CLI.hpp>

namespace corbel {
namespace {

constexpr int badUsage = 2;
constexpr int maxDevices = 64;
constexpr int maxAdapterRank = 4096;
constexpr int maxSequenceLength = 1 << 20;

int64_t parseSize(const std::string &flag, llvm::StringRef text) {
  int64_t size = 0;
  if (text.getAsInteger(10, size) || size < 0)
    throw CLI::ValidationError(flag, "\"" + text.str() + "\" is not a size");
  return size;
}

/// A flag that takes NAME=VALUE, any number of times. A name may have a '=' of its own.
void addAssignments(CLI::App &app, const char *flag, const char *form, const char *help,
                    const std::function<void(const std::string &, llvm::StringRef)> &set) {
  auto each = [=](const std::vector<std::string> &assignments) {
    for (const std::string &assignment : assignments) {
      if (!llvm::is_contained(assignment, '='))
        throw CLI::ValidationError(flag, "expected " + std::string(form) + ", got \"" + assignment +
                                             "\"");
      auto [name, value] = llvm::StringRef(assignment).rsplit('=');
      set(name.str(), value);
    }
  };
  app.add_option_function<std::vector<std::string>>(flag, each, help)
      ->type_name(form)
      ->allow_extra_args(false);
}

void setDimension(ImportOptions &options, const std::string &name, llvm::StringRef value) {
  options.dimensions.erase(name);
  options.bounds.erase(name);
  if (!value.contains(':')) {
    options.dimensions[name] = parseSize("--dim", value);
    return;
  }
  auto [first, second] = value.split(':');
  if (first.empty() || second.empty())
    throw CLI::ValidationError("--dim", "expected MIN:MAX, got \"" + value.str() + "\"");
  int64_t least = parseSize("--dim", first), most = parseSize("--dim", second);
  if (least > most || most > Expr::maxSymbolValue)
    throw CLI::ValidationError("--dim", "\"" + value.str() + "\" is not a range within 0:" +
                                            std::to_string(Expr::maxSymbolValue));
  options.bounds[name] = {least, most};
}

void addShapeOptions(CLI::App &app, ImportOptions &options) {
  addAssignments(
      app, "--dim", "NAME=N|MIN:MAX",
      "Fix a symbolic dimension, or bound it; otherwise it may have any size at run time",
      std::bind_front(setDimension, std::ref(options)));
  addAssignments(app, "--shape", "INPUT=1x3x224x224",
                 "Give an input's whole shape; ? is a size that a run binds",
                 [&](const std::string &name, llvm::StringRef value) {
                   std::vector<int64_t> sizes;
                   if (!value.empty())
                     for (llvm::StringRef size : llvm::split(value, 'x'))
                       sizes.push_back(size == "?" ? -1 : parseSize("--shape", size));
                   options.shapes[name] = sizes;
                 });
}

void addTuningOptions(CLI::App &app, CompileOptions &options) {
  CLI::Option *tune =
      app.add_flag("--tune", options.tunes,
                   "Time a few schedules for each kernel on the device, and keep the fastest");
  app.add_option("--tuning", options.tuning,
                 "The schedules that --tune has kept; with --tune, by default OUTPUT.tuning")
      ->type_name("FILE");
  auto split = [&](const std::string &text) {
    llvm::BumpPtrAllocator memory;
    llvm::StringSaver saver(memory);
    llvm::SmallVector<const char *> words;
    llvm::cl::TokenizeGNUCommandLine(text, saver, words);
    options.benchOptions.assign(words.begin(), words.end());
  };
  app.add_option_function<std::string>(
         "--tune-with", split, "Options of `corbel bench`, such as \"--threads 1 --dim seq=64\"")
      ->type_name("OPTIONS")
      ->needs(tune);
}

/// The group, any of whose options asks for a language model.
CLI::App &addDecoderOptions(CLI::App &app, CompileOptions &options) {
  CLI::App &group = *app.add_option_group(
      "Language models", "Any of these compiles an ONNX decoder for `corbel generate` alone");
  group
      .add_option("--max-seq-len", options.decoder.maxLength,
                  "The most tokens in a sequence; by default the model's own limit, up to 8192")
      ->check(CLI::Range(2, maxSequenceLength).description(""))
      ->type_name("N");
  group
      .add_option("--weights", options.weights, "int4, int8 or bf16; by default as they are stored")
      ->check(CLI::IsMember({"int4", "int8", "bf16"}).description(""))
      ->type_name("W");
  group
      .add_option("--cache", options.cache,
                  "fp32, fp16 or bf16; by default fp16 if the weights are quantised, else fp32")
      ->check(CLI::IsMember({"fp32", "fp16", "bf16"}).description(""))
      ->type_name("T");
  group
      .add_option("--tokenizer", options.decoder.tokenizer,
                  "The folder of tokenizer.json, if that is not beside the model")
      ->type_name("DIR");
  return group;
}

void addTrainingOptions(CLI::App &app, CompileOptions &options) {
  CLI::App &group = *app.add_option_group("Training");
  CLI::Option *train =
      group.add_flag("--train", options.import.trains, "Make each run a step of training");
  auto add = [&](const char *name, auto &value, const char *form, const char *help) {
    return group.add_option(name, value, help)
        ->type_name(form)
        ->allow_extra_args(false)
        ->needs(train);
  };
  // CLI11's own ranges let NaN through.
  auto below = [](double limit) {
    return [=](const std::string &text) -> std::string {
      double value = 0;
      if (llvm::to_float(text, value) && value >= 0 && value < limit)
        return "";
      return "\"" + text + "\" is not a number " +
             (limit == 1 ? "from 0 to below 1" : "of at least 0");
    };
  };
  training::AddOptimizerOptions &optimizer = options.step.optimizer;
  add("--loss", options.step.objective.loss, "L",
      "cross_entropy (the default) or mse of the first output, or an output to minimise");
  add("--optimizer", optimizer.optimizer, "O", "sgd, adam (the default) or adamw")
      ->check(CLI::IsMember({"sgd", "adam", "adamw"}).description(""));
  add("--momentum", optimizer.momentum, "X", "Of sgd; by default 0")->check(below(1));
  add("--beta1", optimizer.beta1, "X", "Of Adam; by default 0.9")->check(below(1));
  add("--beta2", optimizer.beta2, "X", "Of Adam; by default 0.999")->check(below(1));
  add("--epsilon", optimizer.epsilon, "X", "Of Adam; by default 1e-8")->check(below(HUGE_VAL));
  add("--weight-decay", optimizer.weightDecay, "X", "By default 0.01 for adamw, and else 0")
      ->check(below(HUGE_VAL));
  add("--clip-norm", optimizer.clipNorm, "X", "Scale the gradients down to at most this norm")
      ->check(below(HUGE_VAL));
  CLI::Option *freeze = add("--freeze", options.import.frozen, "PATTERN",
                            "Do not train the weights or nodes of this name; * is any text");
  CLI::Option *lora =
      group
          .add_option_function<std::vector<std::string>>(
              "--lora",
              [&](const std::vector<std::string> &patterns) {
                options.step.adapters.patterns.assign(patterns.begin(), patterns.end());
                options.import.trainsWeights = false;
              },
              "Train only adapters, beside the matrix products of this name")
          ->type_name("PATTERN")
          ->allow_extra_args(false)
          ->needs(train)
          ->excludes(freeze);
  add("--lora-rank", options.step.adapters.rank, "N", "By default 8")
      ->check(CLI::Range(1, maxAdapterRank).description(""))
      ->needs(lora);
  add("--lora-alpha", options.step.adapters.alpha, "X", "Adapters count alpha / rank; by default 8")
      ->check(below(HUGE_VAL))
      ->needs(lora);
  add("--seed", optimizer.seed, "N", "For Dropout and for the adapters' first values");
}

void checkTraining(const CLI::App &app, CompileOptions &options) {
  if (options.devices > 1 || options.emit == Emit::StaticLibrary || app.count("--cache") ||
      options.precision == "fp16" || options.precision == "bf16")
    throw CLI::ValidationError("--train excludes --tensor-parallel, --cache, --precision fp16 and "
                               "bf16, and --emit static-library");
  training::AddOptimizerOptions &optimizer = options.step.optimizer;
  for (llvm::StringRef flag : {"--momentum", "--beta1", "--beta2", "--epsilon"})
    if (app.count(flag.str()) && (flag == "--momentum") != (optimizer.optimizer == "sgd"))
      throw CLI::ValidationError(flag.str() + " is not a setting of " + optimizer.optimizer);
  if (optimizer.optimizer == "adamw" && !app.count("--weight-decay"))
    optimizer.weightDecay = 0.01;
  options.step.adapters.seed = optimizer.seed;
}

/// Gives the library a name, if it has none, from that of its file.
void checkLibrary(CompileOptions &options) {
  llvm::StringRef file = llvm::sys::path::filename(options.output);
  if (!file.consume_back(".a"))
    throw CLI::ValidationError("--emit static-library needs -o with a file that ends in .a");
  if (options.targets.size() > 1)
    throw CLI::ValidationError("a static library has one target; give each its own --name");
  if (options.devices > 1)
    throw CLI::ValidationError("a static library runs on one device; leave out --tensor-parallel");
  if (options.name.empty()) {
    file.consume_front("lib");
    options.name = cpu::toIdentifier(file);
  }
  auto isWordPart = [](char c) { return llvm::isAlnum(c) || c == '_'; };
  if (options.name.empty() || !llvm::isAlpha(options.name.front()) ||
      !llvm::all_of(options.name, isWordPart))
    throw CLI::ValidationError("\"" + options.name +
                               "\" cannot start the names in a C header; "
                               "give --name a letter, then letters, digits and underscores");
}

} // namespace

std::variant<CompileOptions, int> parseOptions(int argc, char **argv) {
  CompileOptions options;
  int level = 2;
  std::string emit;
  const std::map<std::string, Emit> stages = {
      {"graph", Emit::Graph}, {"tile", Emit::Tile},    {"plan", Emit::Plan},
      {"llvm", Emit::LLVM},   {"asm", Emit::Assembly}, {"static-library", Emit::StaticLibrary}};

  CLI::App app("Compile an ONNX model or a language model into an artifact", "corbel compile");
  app.add_option("MODEL", options.model, "An .onnx file, or a Hugging Face folder or model id")
      ->required()
      ->type_name("");
  app.add_option("-o,--output", options.output, "The artifact, or what --emit asks for")
      ->type_name("FILE");
  app.add_option("--target", options.targets,
                 "What to compile for, by default this machine's CPU: " + targetNames())
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("T[,T...]");
  addShapeOptions(app, options.import);
  app.add_option_function<std::string>(
         "--outputs", [&](const std::string &list) { options.import.outputs.push_back(list); },
         "Cut the graph at these tensors, which become its outputs")
      ->trigger_on_parse()
      ->type_name("NAME[,NAME...]");
  app.add_option("--functions", options.import.functions,
                 "Define operators by the ONNX functions in this file")
      ->allow_extra_args(false)
      ->type_name("FILE");
  app.add_option(
         "--precision", options.precision,
         "What a float32 model's products multiply: fp32 (the default), tf32, bf16 or fp16. "
         "Sums stay in fp32")
      ->check(CLI::IsMember({"fp32", "tf32", "bf16", "fp16"}).description(""))
      ->type_name("P");
  app.add_option("--tensor-parallel", options.devices,
                 "Spread the matrix products and their weights over this many devices")
      ->check(CLI::Range(1, maxDevices).description(""))
      ->type_name("N");
  app.add_option(
         "-O", level,
         "0 runs each operation on its own, as a check on the optimiser; 1 to 3 are the default")
      ->check(CLI::Range(0, 3).description(""))
      ->type_name("N");
  addTuningOptions(app, options);
  app.add_option("--emit", emit,
                 "Write a stage as text, or a static library and its header, and no artifact")
      ->check(CLI::IsMember(stages))
      ->type_name("WHAT");
  app.add_option("--name", options.name,
                 "What a static library's header is called, and its names start with; by default "
                 "NAME for -o libNAME.a")
      ->type_name("NAME");
  app.add_option(
         "--ptxas", options.target.assembler,
         "The ptxas that makes cubins, or \"none\"; by default the CUDA Toolkit's, if found")
      ->type_name("FILE");
  CLI::App &decoder = addDecoderOptions(app, options);
  addTrainingOptions(app, options);
  CLI::Option *plain =
      app.add_flag("--no-generate")
          ->description("Compile an ONNX decoder only as it is, even with a tokenizer beside it");
  app.add_option("--save-ir", options.target.irFolder)->group("");
  app.add_option("--instructions", options.target.instructions)->group("");
  try {
    app.parse(argc, argv);
    if (emit.empty() && options.output.empty())
      throw CLI::RequiredError("-o FILE");
    if (!emit.empty())
      options.emit = stages.at(emit);
    if (decoder.count_all() != 0 && *plain)
      throw CLI::ValidationError("--no-generate excludes the options for language models");
    if (decoder.count_all() != 0 || *plain || options.fixesSignature() ||
        options.emit != Emit::Artifact)
      options.generates = decoder.count_all() != 0;
    if (options.import.trains)
      checkTraining(app, options);
    if (options.tunes && options.tuning.empty() && options.output.empty())
      throw CLI::RequiresError("--tune", "-o or --tuning");
    if (options.tunes && options.tuning.empty())
      options.tuning = options.output + ".tuning";
    if (!options.tuning.empty() && (options.tuning == options.output ||
                                    llvm::sys::fs::equivalent(options.tuning, options.output)))
      throw CLI::ValidationError("-o would overwrite the file of --tuning");
    if (options.emit == Emit::StaticLibrary)
      checkLibrary(options);
    else if (!options.name.empty())
      throw CLI::RequiresError("--name", "--emit static-library");
  } catch (const CLI::ParseError &error) {
    if (error.get_exit_code() == 0)
      return app.exit(error);
    llvm::errs() << "error: " << error.what() << "\nRun `corbel compile --help` for the options.\n";
    return badUsage;
  }
  options.optimize = level > 0;
  return options;
}

} // namespace corbel
