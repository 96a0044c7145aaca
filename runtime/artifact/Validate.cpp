// Checks every index and range in an artifact's table, so that no later code has to.

#include "runtime/artifact/Validate.h"

#include "runtime/artifact/Steps.h"
#include "runtime/support/Alignment.h"
#include "runtime/support/Error.h"

#include <algorithm>

namespace corbel::artifact {

/// Far above any kernel's need, and small enough to multiply by a thread count.
static constexpr uint64_t maxScratchBytes = uint64_t{1} << 40;

static constexpr uint32_t maxDevices = 1024;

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

template <typename T> static bool areDistinct(std::vector<T> items) {
  std::ranges::sort(items);
  return std::ranges::adjacent_find(items) == items.end();
}

static void validateType(ElementType type, std::span<const uint32_t> dims,
                         const EntryPointT &entry) {
  require(type > ElementType::Undefined && type <= ElementType::MAX, "an element type is unknown");
  for (uint32_t dim : dims) {
    requireValue(dim, entry);
    const ShapeValue &value = entry.shapeProgram[dim];
    require(value.op() != ShapeOp::Constant || value.immediate() >= 0, "a dimension is negative");
  }
}

static void validatePorts(const std::vector<std::unique_ptr<TensorT>> &tensors,
                          const EntryPointT &entry) {
  for (const auto &tensor : tensors)
    validateType(tensor->type, tensor->dims, entry);
  for (size_t next = 0; next < tensors.size();) {
    const std::string &name = tensors[next]->name;
    auto take = [&](Role role) {
      bool isNext =
          next < tensors.size() && tensors[next]->role == role && tensors[next]->name == name;
      return isNext ? tensors[next++].get() : nullptr;
    };
    if (const TensorT *presence = take(Role::Presence))
      require(presence->type == ElementType::Bool && presence->dims.empty(),
              "an optional's presence is not one bool");
    if (take(Role::Whole) || take(Role::State) || take(Role::Owned))
      continue;
    const TensorT *elements = take(Role::Elements);
    const TensorT *layout = take(Role::Layout);
    require(elements && layout, "the tensors of an input or output do not make one value");
    auto isRow = [](const ShapeValue &width) {
      return width.op() == ShapeOp::Constant &&
             width.immediate() == sizeof(SequenceEntry) / sizeof(int64_t);
    };
    require(elements->dims.size() == 1 && layout->type == ElementType::Int64 &&
                layout->dims.size() == 2 && isRow(entry.shapeProgram[layout->dims[1]]),
            "a sequence's tensors have the wrong types");
  }
}

static void validateEntryPoint(const EntryPointT &entry) {
  validateShapeProgram(entry);
  validatePorts(entry.inputs, entry);
  validatePorts(entry.outputs, entry);
  std::vector<bool> isLate = findLateValues(entry);
  for (const auto &input : entry.inputs)
    for (uint32_t dim : input->dims)
      require(!isLate[dim], "an input's shape uses a symbol that no input binds");
  for (const auto &requirement : entry.requirements) {
    requireValue(requirement->value, entry);
    require(!isLate[requirement->value], "a requirement uses a symbol that no input binds");
  }
  require(entry.strings.empty() || entry.strings.front().empty(), "the first string is not empty");
  require(areDistinct<std::string_view>({entry.strings.begin(), entry.strings.end()}),
          "two strings are the same");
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

static void validateOwned(const EntryPointT &entry, const std::vector<Section> &sections) {
  auto isOwned = [](const auto &tensor) { return tensor->role == Role::Owned; };
  auto first = std::ranges::find_if(entry.inputs, isOwned);
  require(std::all_of(first, entry.inputs.end(), isOwned) &&
              std::ranges::none_of(entry.outputs, isOwned) &&
              (first == entry.inputs.begin() || first[-1]->role != Role::Presence),
          "a state is out of place");
  for (const auto &state : std::span(first, entry.inputs.end())) {
    validateWeight(state->initial, sections);
    for (uint32_t dim : state->dims)
      require(entry.shapeProgram[dim].op() == ShapeOp::Constant, "a state's shape is not fixed");
  }
}

static void requireWritable(uint32_t index, const PlanT &plan, const EntryPointT &entry) {
  const BufferT &buffer = *plan.buffers[index];
  require(buffer.kind == BufferKind::Output || buffer.kind == BufferKind::Temporary ||
              (buffer.kind == BufferKind::Input && entry.inputs[buffer.index]->role == Role::Owned),
          "a step writes to an input or a weight");
}

static void validateMove(const MoveT &move, const PlanT &plan, const EntryPointT &entry) {
  require(move.symbols.size() == move.values.size() &&
              move.sources.size() == move.destinations.size(),
          "a move's lists differ in length");
  for (uint32_t value : move.values)
    requireValue(value, entry);
  for (const auto *buffers : {&move.sources, &move.destinations}) {
    require(areDistinct(*buffers), "a move names a buffer twice");
    for (uint32_t buffer : *buffers)
      require(plan.buffers[buffer]->kind == BufferKind::Temporary, "only a temporary can move");
  }
}

static void validateHost(const HostT &host, const PlanT &plan, const EntryPointT &entry) {
  for (const auto &input : host.inputs)
    validateType(input->type, input->dims, entry);
  std::vector<std::optional<uint32_t>> dims;
  for (const auto &output : host.outputs) {
    validateType(output->type, output->dims, entry);
    requireWritable(output->buffer, plan, entry);
    for (uint32_t dim : output->dims)
      dims.push_back(asSymbol(entry, dim));
  }
  for (uint32_t symbol : host.symbols)
    require(std::ranges::count(dims, symbol) != 0,
            "a host function binds a symbol that is not a dimension of an output");
}

static void validateStep(const StepT &step, const PlanT &plan, const VariantT &variant,
                         const EntryPointT &entry) {
  require(step.action.type != Action::NONE && step.action.type <= Action::MAX && step.action.value,
          "a step is of an unknown kind");
  forEachBuffer(step, [&](uint32_t buffer) { requireIndex(buffer, plan.buffers, "buffer"); });
  if (const LaunchT *launch = step.action.AsLaunch()) {
    requireIndex(launch->kernel, variant.kernels, "kernel");
    for (uint32_t value : launch->sizes)
      requireValue(value, entry);
    for (uint32_t value : {launch->grid, launch->flops, launch->bytes})
      requireValue(value, entry);
  } else if (const CopyT *copy = step.action.AsCopy()) {
    requireValue(copy->bytes, entry);
    if (copy->offset >= 0)
      requireIndex(copy->offset, entry.shapeProgram, "shape value");
    requireWritable(copy->destination, plan, entry);
  } else if (const CollectiveT *collective = step.action.AsCollective()) {
    using enum ElementType;
    bool isSummable =
        collective->type == Float32 || collective->type == Float64 || collective->type == Int32;
    require(variant.devices > 1, "a collective is in a plan for one device");
    require(collective->kind == CollectiveKind::Gather ||
                (collective->kind == CollectiveKind::Sum && isSummable),
            "a collective is of an unknown kind");
    requireValue(collective->bytes, entry);
    requireWritable(collective->destination, plan, entry);
  } else if (const RequirementT *requirement = step.action.AsRequirement()) {
    requireValue(requirement->value, entry);
  } else if (const JumpT *jump = step.action.AsJump()) {
    requireValue(jump->condition, entry);
    require(jump->target <= plan.steps.size(), "a jump leaves the plan");
  } else if (const MoveT *move = step.action.AsMove()) {
    validateMove(*move, plan, entry);
  } else if (const HostT *host = step.action.AsHost()) {
    validateHost(*host, plan, entry);
  }
}

/// The lifetimes of temporaries rest on this: a loop is entered only at its first step.
static void validateLoops(const PlanT &plan) {
  std::vector<std::pair<size_t, size_t>> jumps;
  for (size_t step = 0; step < plan.steps.size(); ++step)
    if (const JumpT *jump = plan.steps[step]->action.AsJump())
      jumps.emplace_back(step, jump->target);
  for (auto [last, first] : jumps)
    if (first <= last)
      for (auto [from, to] : jumps)
        require(to <= first || to > last || (from >= first && from <= last),
                "a jump enters the middle of a loop");
}

/// Each symbol is bound by inputs or by steps, and not by both.
static void validateSymbols(const ArtifactT &table, size_t entryIndex) {
  const EntryPointT &entry = *table.entryPoints[entryIndex];
  std::vector<bool> isInputSymbol = findInputSymbols(entry);
  std::vector<bool> isBound = isInputSymbol;
  for (const auto &variant : table.variants)
    for (const auto &step : variant->plans[entryIndex]->steps)
      for (uint32_t symbol : symbolsBoundBy(*step)) {
        requireIndex(symbol, entry.symbols, "symbol");
        require(!isInputSymbol[symbol], "a step binds the symbol of an input's dimension");
        isBound[symbol] = true;
      }
  require(std::ranges::count(isBound, false) == 0,
          "a symbol is not a dimension of any input, and no step binds it");
}

static void validateVariant(const VariantT &variant, const ArtifactT &table) {
  auto requireCode = [&](uint64_t section) {
    requireIndex(section, table.sections, "section");
    require(table.sections[section].kind() == SectionKind::Code,
            "a variant's code is not a code section");
  };
  require(variant.devices >= 1 && variant.devices <= maxDevices,
          "a variant has an impossible number of devices");
  requireCode(variant.code);
  if (variant.binary != -1)
    requireCode(variant.binary);
  for (const auto &kernel : variant.kernels)
    require(kernel->scratchBytes <= maxScratchBytes, "a kernel's scratch memory is too large");

  require(variant.plans.size() == table.entryPoints.size(),
          "a variant does not have one plan for each entry point");
  for (size_t index = 0; index < variant.plans.size(); ++index) {
    const PlanT &plan = *variant.plans[index];
    const EntryPointT &entry = *table.entryPoints[index];
    for (const auto &buffer : plan.buffers) {
      validateBuffer(*buffer, entry, table);
      require(!buffer->isSplit || buffer->extent.size() % variant.devices == 0,
              "a weight's parts differ in size");
    }
    for (const auto &step : plan.steps)
      validateStep(*step, plan, variant, entry);
    validateLoops(plan);
  }
}

void validate(const ArtifactT &table, uint64_t tableOffset) {
  validateSections(table.sections, tableOffset);
  require(!table.entryPoints.empty(), "there is no entry point");
  for (const auto &entry : table.entryPoints) {
    validateEntryPoint(*entry);
    validateOwned(*entry, table.sections);
  }
  if (const DecoderT *decoder = table.decoder.get()) {
    requireIndex(decoder->entryPoint, table.entryPoints, "entry point");
    require(decoder->maxLength > 1 && decoder->maxBatch > 2 && decoder->pageTokens > 0,
            "the decoder has impossible limits");
  }
  require(!table.variants.empty(), "there is no variant");
  for (const auto &variant : table.variants)
    validateVariant(*variant, table);
  for (size_t entry = 0; entry < table.entryPoints.size(); ++entry)
    validateSymbols(table, entry);
}

} // namespace corbel::artifact
