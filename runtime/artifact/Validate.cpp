// Checks every index and range in an artifact's table, so that no later code has to.

#include "runtime/artifact/Validate.h"

#include "runtime/support/Alignment.h"
#include "runtime/support/Error.h"

#include <algorithm>

namespace corbel::artifact {

/// Far above any kernel's need, and small enough to multiply by a thread count.
static constexpr uint64_t maxScratchBytes = uint64_t{1} << 40;

static void require(bool condition, const char *problem) {
  if (!condition)
    throw runtime::Error(CORBEL_ERROR_ARTIFACT, problem);
}

template <typename T> static void requireIndex(uint64_t index, const T &list, const char *what) {
  if (index >= list.size())
    throw runtime::Error(CORBEL_ERROR_ARTIFACT, "there is no ", what, " ", index);
}

static void requireValue(uint32_t value, const EntryPointT &entry) {
  requireIndex(value, entry.shapeProgram, "shape value");
}

static bool liesWithin(const Extent &extent, uint64_t begin, uint64_t end) {
  return extent.offset() >= begin && extent.offset() <= end &&
         extent.size() <= end - extent.offset();
}

static void validateSections(const std::vector<Section> &sections, uint64_t tableOffset) {
  uint64_t begin = sizeof(Header);
  for (const Section &section : sections) {
    const Extent &extent = section.extent();
    require(section.kind() <= SectionKind::MAX, "a section is of an unknown kind");
    require(extent.offset() % sectionAlignment == 0, "a section is misaligned");
    require(liesWithin(extent, begin, tableOffset), "a section is out of place");
    begin = extent.offset() + extent.size();
  }
}

static void validateShapeProgram(const EntryPointT &entry) {
  for (size_t index = 0; index < entry.shapeProgram.size(); ++index) {
    const ShapeValue &value = entry.shapeProgram[index];
    require(value.op() <= ShapeOp::MAX, "a shape operation is unknown");
    if (value.op() == ShapeOp::Symbol)
      requireIndex(value.immediate(), entry.symbols, "symbol");
    else if (value.op() != ShapeOp::Constant)
      require(value.lhs() < index && value.rhs() < index, "a shape value is used before it is set");
  }
}

static void validateTensor(const TensorT &tensor, const EntryPointT &entry) {
  require(tensor.type > ElementType::Undefined && tensor.type <= ElementType::MAX,
          "an element type is unknown");
  for (uint32_t dim : tensor.dims) {
    requireValue(dim, entry);
    const ShapeValue &value = entry.shapeProgram[dim];
    require(value.op() != ShapeOp::Constant || value.immediate() >= 0, "a dimension is negative");
  }
}

static void validateEntryPoint(const EntryPointT &entry) {
  validateShapeProgram(entry);
  std::vector<bool> bound(entry.symbols.size());
  for (const auto &input : entry.inputs) {
    validateTensor(*input, entry);
    for (uint32_t dim : input->dims)
      if (entry.shapeProgram[dim].op() == ShapeOp::Symbol)
        bound[entry.shapeProgram[dim].immediate()] = true;
  }
  require(std::ranges::count(bound, false) == 0, "a symbol is not a dimension of any input");
  for (const auto &output : entry.outputs)
    validateTensor(*output, entry);
  for (const auto &requirement : entry.requirements)
    requireValue(requirement->value, entry);
}

static void validateWeight(const Extent &extent, const std::vector<Section> &sections) {
  require(extent.offset() % runtime::bufferAlignment == 0, "a weight is misaligned");
  if (extent.offset() == 0 && extent.size() == 0)
    return;
  auto start = [](const Section &section) { return section.extent().offset(); };
  auto next = std::ranges::upper_bound(sections, extent.offset(), {}, start);
  require(next != sections.begin(), "a weight lies outside the weights");
  const Section &section = *std::prev(next);
  require(section.kind() == SectionKind::Weights &&
              liesWithin(extent, start(section), start(section) + section.extent().size()),
          "a weight lies outside the weights");
}

static void validateBuffer(const BufferT &buffer, const EntryPointT &entry,
                           const ArtifactT &table) {
  switch (buffer.kind) {
  case BufferKind::Input:
    return requireIndex(buffer.index, entry.inputs, "input");
  case BufferKind::Output:
    return requireIndex(buffer.index, entry.outputs, "output");
  case BufferKind::Weight:
    return validateWeight(buffer.extent, table.sections);
  case BufferKind::Temporary:
    return requireValue(buffer.bytes, entry);
  }
  require(false, "a buffer is of an unknown kind");
}

static void validateStep(const StepT &step, const PlanT &plan, const VariantT &variant,
                         const EntryPointT &entry) {
  if (const LaunchT *launch = step.action.AsLaunch()) {
    requireIndex(launch->kernel, variant.kernels, "kernel");
    for (uint32_t buffer : launch->buffers)
      requireIndex(buffer, plan.buffers, "buffer");
    for (uint32_t value : launch->sizes)
      requireValue(value, entry);
    for (uint32_t value : {launch->grid, launch->flops, launch->bytes})
      requireValue(value, entry);
  } else if (const CopyT *copy = step.action.AsCopy()) {
    requireIndex(copy->source, plan.buffers, "buffer");
    requireIndex(copy->destination, plan.buffers, "buffer");
    requireValue(copy->bytes, entry);
    BufferKind kind = plan.buffers[copy->destination]->kind;
    require(kind == BufferKind::Output || kind == BufferKind::Temporary,
            "a copy writes to an input or a weight");
  } else {
    require(false, "a step is of an unknown kind");
  }
}

static void validateVariant(const VariantT &variant, const ArtifactT &table) {
  requireIndex(variant.code, table.sections, "section");
  require(table.sections[variant.code].kind() == SectionKind::Code,
          "a variant's code is not a code section");
  for (const auto &kernel : variant.kernels)
    require(kernel->scratchBytes <= maxScratchBytes, "a kernel's scratch memory is too large");

  require(variant.plans.size() == table.entryPoints.size(),
          "a variant does not have one plan for each entry point");
  for (size_t index = 0; index < variant.plans.size(); ++index) {
    const PlanT &plan = *variant.plans[index];
    const EntryPointT &entry = *table.entryPoints[index];
    for (const auto &buffer : plan.buffers)
      validateBuffer(*buffer, entry, table);
    for (const auto &step : plan.steps)
      validateStep(*step, plan, variant, entry);
  }
}

void validate(const ArtifactT &table, uint64_t tableOffset) {
  validateSections(table.sections, tableOffset);
  require(!table.entryPoints.empty(), "there is no entry point");
  for (const auto &entry : table.entryPoints)
    validateEntryPoint(*entry);
  require(!table.variants.empty(), "there is no variant");
  for (const auto &variant : table.variants)
    validateVariant(*variant, table);
}

} // namespace corbel::artifact
