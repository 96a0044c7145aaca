// Makes the module of a language model, from either source.

#include "compiler/import/decoder/ImportDecoder.h"

#include "compiler/decoder/Decoder.h"
#include "compiler/import/decoder/Architectures.h"
#include "compiler/import/decoder/Companions.h"
#include "compiler/import/decoder/ONNXDecoder.h"

using namespace mlir;
namespace fs = std::filesystem;

namespace corbel::importer {
namespace {

/// Longer contexts are seldom wanted, and their tables and caches are large.
constexpr int64_t defaultMaxLength = 8192;

/// The ONNX file that stands for a folder with no checkpoint, as Optimum and GenAI name it.
std::optional<fs::path> findONNXFile(const fs::path &path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored))
    return path;
  for (const char *name : {"model.onnx", "decoder_model_merged.onnx", "onnx/model.onnx",
                           "onnx/decoder_model_merged.onnx"})
    if (!Checkpoint::isIn(path) && fs::exists(path / name, ignored))
      return path / name;
  return std::nullopt;
}

int64_t chooseLength(const Companions &companions, const DecoderOptions &options) {
  std::optional<int64_t> trained = companions.trainedLength();
  if (options.maxLength == 0)
    return std::min(trained.value_or(defaultMaxLength), defaultMaxLength);
  if (trained && options.maxLength > *trained)
    options.warn(llvm::formatv("--max-seq-len is {0}, and the model was made for {1} tokens",
                               options.maxLength, *trained));
  return options.maxLength;
}

OwningOpRef<ModuleOp> buildModule(MLIRContext &context, Guesses &guesses,
                                  function_ref<Tensor(Tensor tokens, Tensor positions)> logitsOf) {
  Location unknown = UnknownLoc::get(&context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(unknown);
  auto entry =
      func::FuncOp::create(unknown, decoder::entryName, FunctionType::get(&context, {}, {}));
  module->push_back(entry);
  Builder builder(entry.addEntryBlock(), guesses);
  for (Expr symbol : {decoder::tokens(), decoder::past()})
    builder.reserveSymbol(symbol.asAtom()->name);
  auto argument = [&](StringRef name) {
    return Tensor(builder, graph::addArgument(
                               entry, {name},
                               graph::TensorType::get(decoder::tokens(), builder.getI32Type())));
  };
  Tensor tokens = argument("tokens"), positions = argument("positions");

  Value logits = logitsOf(tokens, positions).cast(builder.getF32Type());
  func::ReturnOp::create(builder, unknown, logits);
  entry.setType(builder.getFunctionType(entry.front().getArgumentTypes(), logits.getType()));
  entry.setResultAttrs(0, graph::Port{"logits"}.attributes(&context));
  graph::eraseUnused(entry.front());
  return module;
}

OwningOpRef<ModuleOp> importFrom(MLIRContext &context, const fs::path &path,
                                 const DecoderOptions &options, const ImportOptions &onnxOptions) {
  std::optional<fs::path> file = findONNXFile(path);
  Companions companions(file ? folderOfONNXFile(*file) : path, options.tokenizer);
  int64_t length = chooseLength(companions, options);
  Guesses guesses;
  OwningOpRef<ModuleOp> module;
  if (file) {
    ONNXDecoder model(file->string(), onnxOptions);
    module = guesses.search([&] {
      return buildModule(context, guesses, [&](Tensor ids, Tensor) { return model.logitsOf(ids); });
    });
  } else {
    check(companions.config.has_value(), "the folder has no config.json, and no model.onnx");
    Architecture architecture = findArchitecture(*companions.config);
    Checkpoint checkpoint(path);
    module = buildModule(context, guesses, [&](Tensor tokens, Tensor positions) {
      return architecture({*companions.config, checkpoint, tokens, positions, length});
    });
  }
  if (!companions.includeTokenizer())
    options.warn("there is no tokenizer.json, so the artifact takes only token ids; --tokenizer "
                 "can say where one is");
  OpBuilder b(&context);
  (*module)->setAttr(decoder::maxLengthAttribute, b.getI64IntegerAttr(length));
  (*module)->setAttr(decoder::stopTokensAttribute, b.getDenseI32ArrayAttr(companions.stopTokens()));
  (*module)->setAttr(decoder::attachmentsAttribute, companions.readTokenizer(b));
  return module;
}

} // namespace
} // namespace corbel::importer

namespace corbel {

llvm::Expected<OwningOpRef<ModuleOp>> importDecoder(MLIRContext &context, StringRef path,
                                                    const DecoderOptions &options,
                                                    const ImportOptions &onnxOptions) {
  context.loadDialect<graph::GraphDialect, func::FuncDialect>();
  try {
    return importer::importFrom(context, path.str(), options, onnxOptions);
  } catch (const importer::ImportError &error) {
    return llvm::createStringError(runtime::printable(path) + ": " + error.what());
  }
}

bool hasOwnCache(ModuleOp decoder) {
  return decoder.lookupSymbol<func::FuncOp>(decoder::entryName).getNumArguments() >
         decoder::positionsArgument + 1;
}

bool looksLikeDecoder(ModuleOp model, StringRef path) {
  auto main = *model.getOps<func::FuncOp>().begin();
  auto names = llvm::map_to_vector(llvm::seq(main.getNumArguments()), [&](unsigned number) {
    return graph::Port::ofArgument(main, number).name;
  });
  return importer::ONNXDecoder::takes(names) &&
         importer::hasTokenizer(importer::folderOfONNXFile(path.str()));
}

} // namespace corbel
