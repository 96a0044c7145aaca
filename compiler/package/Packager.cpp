// Writes planned modules, one for each target, as the variants of an artifact.

#include "compiler/package/Packager.h"

#include "compiler/constants/Evaluate.h"
#include "compiler/fusion/Calls.h"
#include "compiler/import/Import.h"
#include "dialects/tile/Tile.h"

#include <atomic>

using namespace mlir;

namespace corbel {
namespace {

template <typename T> T &append(std::vector<std::unique_ptr<T>> &list) {
  return *list.emplace_back(std::make_unique<T>());
}

artifact::ElementType convert(Type type) {
  using enum artifact::ElementType;
  unsigned width = type.getIntOrFloatBitWidth();
  if (width == 1)
    return Bool;
  if (type.isBF16())
    return BFloat16;
  constexpr std::array floats = {Undefined, Float16, Float32, Float64};
  constexpr std::array signedIntegers = {Int8, Int16, Int32, Int64};
  constexpr std::array unsignedIntegers = {UInt8, UInt16, UInt32, UInt64};
  size_t size = llvm::Log2_32(width / 8);
  if (isa<FloatType>(type))
    return floats.at(size);
  return (type.isUnsignedInteger() ? unsignedIntegers : signedIntegers).at(size);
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
    : writer(path), progress(std::move(progress)), signature(append(table.entryPoints)),
      shapes(signature) {
  table.compilerVersion = CORBEL_VERSION;
}

llvm::Error Packager::status() const {
  return writer.failed() ? llvm::createStringError(writer.error()) : llvm::Error::success();
}

void Packager::describe(ModuleOp module, plan::EntryOp entry) {
  if (auto metadata = module->getAttrOfType<DictionaryAttr>(metadataAttribute))
    for (NamedAttribute named : metadata) {
      artifact::PropertyT &property = append(table.metadata);
      property.key = named.getName().str();
      property.value = cast<StringAttr>(named.getValue()).str();
    }

  signature.name = entry.getName().str();
  auto declare = [&](artifact::TensorT &tensor, auto op) {
    graph::TensorType type = plan::tensorIn(op);
    tensor.name = op.getTensorName().str();
    tensor.type = convert(type.getElementType());
    for (Expr size : type.getShape())
      tensor.dims.push_back(shapes.add(size));
  };
  for (auto input : entry.getOps<plan::InputOp>())
    declare(append(signature.inputs), input);
  // Ahead of the outputs' sizes, which may mean nothing unless these hold.
  for (auto require : entry.getOps<plan::RequireOp>()) {
    artifact::RequirementT &requirement = append(signature.requirements);
    requirement.value = shapes.add(require.getValue());
    requirement.message = require.getMessage().str();
  }
  for (auto output : entry.getOps<plan::OutputOp>())
    declare(append(signature.outputs), output);
}

llvm::Error Packager::addBuffers(plan::EntryOp entry, artifact::PlanT &plan,
                                 DenseMap<Value, uint32_t> &numbers) {
  using artifact::BufferKind;
  uint32_t inputs = 0, outputs = 0;
  size_t weights = 0, total = llvm::range_size(entry.getOps<plan::WeightOp>());
  for (Operation &op : *entry.getBody()) {
    if (op.getNumResults() != 1 || !isa<plan::BufferType>(op.getResult(0).getType()))
      continue;
    numbers[op.getResult(0)] = plan.buffers.size();
    artifact::BufferT &buffer = append(plan.buffers);
    if (isa<plan::InputOp, plan::OutputOp>(op)) {
      buffer.kind = isa<plan::InputOp>(op) ? BufferKind::Input : BufferKind::Output;
      buffer.index = isa<plan::InputOp>(op) ? inputs++ : outputs++;
    } else if (auto weight = dyn_cast<plan::WeightOp>(op)) {
      std::optional<HostTensor> tensor = evaluate(weight.getTensor());
      // Only a gather can make the evaluation of a weight fail.
      if (!tensor)
        return llvm::createStringError("node \"" + llvm::join(nodeNames(op.getLoc()), ", ") +
                                       "\" reads a constant at an index that is out of range");
      buffer.kind = BufferKind::Weight;
      buffer.extent = writer.addWeight(std::as_bytes(std::span(tensor->bytes)));
      progress("packing weights", ++weights, total);
    } else {
      buffer.kind = BufferKind::Temporary;
      buffer.bytes = shapes.add(plan::tensorIn(op.getResult(0)).getNumBytes());
    }
  }
  return status();
}

artifact::LaunchT Packager::convertLaunch(plan::LaunchOp op, func::FuncOp kernel) {
  artifact::LaunchT launch;
  Expr bytes = 0;
  for (Value buffer : op.getBuffers())
    bytes += plan::tensorIn(buffer).getNumBytes();
  for (Expr symbol : tile::symbolsOf(kernel))
    launch.sizes.push_back(shapes.add(symbol));
  launch.grid = shapes.add(product(tile::gridOf(kernel).getExtents()));
  launch.flops =
      shapes.add(kernel->getAttrOfType<graph::ExprAttr>(tile::flopsAttribute).getValue());
  launch.bytes = shapes.add(bytes);
  for (StringRef node : nodeNames(op.getLoc()))
    launch.nodes.push_back(node.str());
  if (auto faults = op->getAttrOfType<ArrayAttr>(faultsAttribute))
    for (StringRef message : faults.getAsValueRange<StringAttr>())
      launch.faults.push_back(message.str());
  return launch;
}

llvm::Error Packager::addVariant(ModuleOp module, const Target &target) {
  plan::EntryOp entry = *module.getOps<plan::EntryOp>().begin();
  if (table.variants.empty())
    describe(module, entry);
  artifact::VariantT &variant = append(table.variants);
  variant.target = target.name().str();
  variant.driver = target.driver().str();

  llvm::Expected<Code> code = generateCode(module, target, CodeForm::Loadable, progress);
  if (!code)
    return code.takeError();
  variant.features = code->features;
  variant.code = writer.addCode(std::as_bytes(std::span(code->bytes)));
  llvm::StringMap<std::pair<uint32_t, func::FuncOp>> kernels;
  for (auto function : module.getOps<func::FuncOp>()) {
    kernels[function.getName()] = {variant.kernels.size(), function};
    artifact::KernelT &kernel = append(variant.kernels);
    kernel.symbol = function.getName().str();
    kernel.kind = function->getAttrOfType<StringAttr>(tile::kindAttribute).str();
    kernel.scratchBytes = tile::ScratchLayout(function).bytes;
    kernel.workgroupSize = code->workgroupSizes.lookup(kernel.symbol);
  }

  artifact::PlanT &plan = append(variant.plans);
  DenseMap<Value, uint32_t> numbers;
  if (llvm::Error error = addBuffers(entry, plan, numbers))
    return error;
  for (Operation &op : *entry.getBody()) {
    if (auto launchOp = dyn_cast<plan::LaunchOp>(op)) {
      auto [number, function] = kernels.at(launchOp.getKernel());
      artifact::LaunchT launch = convertLaunch(launchOp, function);
      launch.kernel = number;
      for (Value buffer : launchOp.getBuffers())
        launch.buffers.push_back(numbers.at(buffer));
      append(plan.steps).action.Set(std::move(launch));
    } else if (auto copyOp = dyn_cast<plan::CopyOp>(op)) {
      artifact::CopyT copy;
      copy.source = numbers.at(copyOp.getSource());
      copy.destination = numbers.at(copyOp.getDestination());
      copy.bytes = shapes.add(plan::tensorIn(copyOp.getSource()).getNumBytes());
      append(plan.steps).action.Set(copy);
    }
  }
  return status();
}

llvm::Error Packager::finish() {
  return writer.finish(std::move(table)) ? llvm::Error::success() : status();
}

} // namespace corbel
