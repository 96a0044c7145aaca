// Writes planned modules, one for each target, as the variants of an artifact.

#include "compiler/package/Packager.h"

#include "compiler/constants/Evaluate.h"
#include "compiler/constants/MappedFile.h"
#include "compiler/decoder/Decoder.h"
#include "compiler/fusion/Calls.h"
#include "compiler/import/Import.h"
#include "compiler/package/SplitWeights.h"
#include "compiler/training/Attributes.h"
#include "dialects/tile/Tile.h"

#include <atomic>

using namespace mlir;

namespace corbel {
namespace {

int64_t devicesOf(ModuleOp module) {
  auto devices = module->getAttrOfType<IntegerAttr>(graph::devicesAttribute);
  return devices ? devices.getInt() : 1;
}

artifact::Role convertRole(std::optional<StringRef> role) {
  return llvm::StringSwitch<artifact::Role>(role.value_or(""))
      .Case("presence", artifact::Role::Presence)
      .Case("elements", artifact::Role::Elements)
      .Case("layout", artifact::Role::Layout)
      .Case(decoder::stateRole, artifact::Role::State)
      .Case(training::ownedRole, artifact::Role::Owned)
      .Default(artifact::Role::Whole);
}

void copyProperties(ModuleOp module, StringRef name,
                    std::vector<std::unique_ptr<artifact::PropertyT>> &properties) {
  for (NamedAttribute named : NamedAttrList(module->getAttrOfType<DictionaryAttr>(name))) {
    artifact::PropertyT &property = appendTo(properties);
    property.key = named.getName().str();
    property.value = cast<StringAttr>(named.getValue()).str();
  }
}

} // namespace

llvm::Expected<Code> generateCode(ModuleOp module, const Target &target, CodeForm form,
                                  const ProgressReport &progress) {
  OwningOpRef<ModuleOp> kernels = ModuleOp::create(module.getLoc());
  for (auto kernel : module.getOps<func::FuncOp>())
    kernels->push_back(kernel.clone());
  size_t total = kernels->getBody()->getOperations().size();
  std::atomic<size_t> done = 0;
  return target.generate(*kernels, form, [&] { progress("compiling kernels", ++done, total); });
}

Packager::Packager(const std::string &path, ProgressReport progress)
    : writer(path), progress(std::move(progress)) {
  table.compilerVersion = CORBEL_VERSION;
}

llvm::Error Packager::status() const {
  return writer.failed() ? llvm::createStringError(writer.error()) : llvm::Error::success();
}

void Packager::describe(ModuleOp module) {
  copyProperties(module, metadataAttribute, table.metadata);
  copyProperties(module, decoder::attachmentsAttribute, table.attachments);
  for (auto op : module.getOps<plan::EntryOp>()) {
    if (decoder::isEntry(op))
      table.decoder = std::make_unique<artifact::DecoderT>(artifact::DecoderT{
          .entryPoint = uint32_t(entries.size()),
          .maxLength =
              uint32_t(module->getAttrOfType<IntegerAttr>(decoder::maxLengthAttribute).getInt()),
          .maxBatch = decoder::maxBatch,
          .pageTokens = decoder::pageTokens,
          .stopTokens =
              module->getAttrOfType<DenseI32ArrayAttr>(decoder::stopTokensAttribute).asArrayRef()});
    describe(op);
  }
}

void Packager::describe(plan::EntryOp entry) {
  auto &[signature, shapes] = entries.emplace_back(appendTo(table.entryPoints));
  auto module = entry->getParentOfType<ModuleOp>();
  if (auto strings = module->getAttrOfType<ArrayAttr>(graph::stringsAttribute))
    for (StringRef text : strings.getAsValueRange<StringAttr>())
      signature.strings.push_back(text.str());
  signature.name = entry.getName().str();
  auto declare = [&](artifact::TensorT &tensor, auto op) {
    graph::TensorType type = plan::tensorIn(op);
    tensor.name = op.getTensorName().str();
    tensor.type = artifact::ElementType(numberOfType(type.getElementType()));
    tensor.dims = shapes.add(type.getShape());
    tensor.role = convertRole(op.getRole());
  };
  auto addRequirement = [&](Expr value, std::string message) {
    appendTo(signature.requirements) = {.value = shapes.add(value), .message = std::move(message)};
  };
  llvm::SetVector<Expr> sizes;
  for (auto input : entry.getOps<plan::InputOp>()) {
    declare(appendTo(signature.inputs), input);
    if (auto initial = input->getAttrOfType<ElementsAttr>(training::initialAttribute)) {
      OpBuilder b(entry.getContext());
      OwningOpRef constant =
          graph::ConstantOp::create(b, input.getLoc(), plan::tensorIn(input), initial);
      signature.inputs.back()->initial =
          writer.addWeight(std::as_bytes(std::span(evaluate(*constant)->bytes)));
    }
    sizes.insert_range(plan::tensorIn(input).getShape());
  }
  for (Expr size : sizes)
    if (auto [least, most] = size.range(); size.isSymbol() && size.range() != Expr::anySize)
      for (Expr slack : {size - least, most - size})
        addRequirement(slack, llvm::formatv("{0} must be from {1} to {2}", size, least, most));
  // Ahead of the outputs' sizes, which may mean nothing unless these hold.
  for (auto require : llvm::make_filter_range(entry.getOps<plan::RequireOp>(), isCheckedFirst))
    addRequirement(require.getValue(), require.getMessage().str());
  for (auto output : entry.getOps<plan::OutputOp>())
    declare(appendTo(signature.outputs), output);
}

llvm::Error Packager::addPlan(plan::EntryOp entry, ShapeProgram &shapes, artifact::PlanT &plan) {
  auto weights = PlanWriter(entry, shapes, plan).write();
  SplitWeights split(entry);
  int64_t devices = devicesOf(entry->getParentOfType<ModuleOp>());
  size_t done = 0;
  for (auto [weight, buffer] : weights) {
    buffer->isSplit = split.contains(weight.getTensor());
    std::vector<std::byte> parts;
    for (int64_t device = 0; device < (buffer->isSplit ? devices : 1); ++device) {
      split.choose(device);
      std::optional<HostTensor> tensor = evaluate(weight.getTensor());
      // Only an index or an allocation can make the evaluation of a weight fail.
      if (!tensor)
        return llvm::createStringError(nodeLabel(weight.getLoc()) +
                                       " reads a constant at an index that is out of range, or "
                                       "there is too little memory to compute it");
      std::span bytes = std::as_bytes(std::span(tensor->bytes));
      if (buffer->isSplit)
        llvm::append_range(parts, bytes);
      else
        buffer->extent = writer.addWeight(bytes);
    }
    if (buffer->isSplit)
      buffer->extent = writer.addWeight(parts);
    releaseMappedPages();
    progress("packing weights", ++done, weights.size());
  }
  return status();
}

llvm::Error Packager::addVariant(ModuleOp module, const Target &target, CodeForm form) {
  if (table.variants.empty())
    describe(module);
  artifact::VariantT &variant = appendTo(table.variants);
  variant.target = target.name().str();
  variant.driver = target.driver().str();
  variant.devices = devicesOf(module);

  llvm::Expected<Code> code = generateCode(module, target, form, progress);
  if (!code)
    return code.takeError();
  variant.features = code->features;
  variant.code = writer.addCode(std::as_bytes(std::span(code->bytes)));
  if (!code->binary.empty())
    variant.binary = int32_t(writer.addCode(std::as_bytes(std::span(code->binary))));
  for (auto function : module.getOps<func::FuncOp>()) {
    artifact::KernelT &kernel = appendTo(variant.kernels);
    kernel.symbol = function.getName().str();
    kernel.kind = function->getAttrOfType<StringAttr>(tile::kindAttribute).str();
    auto workgroup = code->workgroups.find(kernel.symbol);
    bool hasWorkgroup = workgroup != code->workgroups.end();
    kernel.scratchBytes =
        hasWorkgroup ? workgroup->second.localBytes : tile::ScratchLayout(function).bytes;
    kernel.workgroupSize = hasWorkgroup ? workgroup->second.threads : 0;
  }

  for (auto [op, entry] : llvm::zip(module.getOps<plan::EntryOp>(), entries))
    if (llvm::Error error = addPlan(op, entry.shapes, appendTo(variant.plans)))
      return error;
  return llvm::Error::success();
}

llvm::Error Packager::finish() {
  return writer.finish(std::move(table)) ? llvm::Error::success() : status();
}

} // namespace corbel
