// Everything about a plan that follows from the input shapes, worked out once.

#include "runtime/executor/Binding.h"

#include "runtime/executor/ShapeProgram.h"
#include "runtime/support/ElementType.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <utility>

namespace corbel::runtime {

using artifact::BufferKind;

namespace {

/// Reads sizes off the shape program, and blames the input shapes for those that make no sense.
class Sizer {
public:
  Sizer(const Signature &signature, std::span<const int64_t> symbols)
      : signature(signature), symbols(symbols) {
    ShapeResults results = evaluateShapes(signature.entry, symbols);
    for (const auto &requirement : signature.entry.requirements)
      if (results.values[requirement->value].value_or(0) < 0)
        throw failure(printable(requirement->message));
    if (results.problem)
      throw failure(concat("computing a size ", results.problem));
    values.reserve(results.values.size());
    for (std::optional<int64_t> value : results.values)
      values.push_back(value.value_or(0));
  }

  uint64_t count(uint32_t value) const {
    if (values[value] < 0)
      throw failure(concat("the size ", formatShapeValue(signature.entry, value), " is negative"));
    return values[value];
  }

  Binding::Output tensor(const Port &port) const {
    std::vector<int64_t> dims;
    dims.reserve(port.dims.size());
    for (uint32_t dim : port.tensor.dims)
      dims.push_back(values[dim]);
    std::optional<uint64_t> bytes = tensorBytes(port.type(), dims);
    if (!bytes)
      throw failure(concat(port.label(), " would be ", formatTensorType(port.type(), dims)));
    return {std::move(dims), *bytes};
  }

  uint64_t bytes(const artifact::BufferT &buffer) const {
    switch (buffer.kind) {
    case BufferKind::Input:
      return tensor(signature.inputs[buffer.index]).bytes;
    case BufferKind::Output:
      return tensor(signature.outputs[buffer.index]).bytes;
    case BufferKind::Weight:
      return buffer.extent.size();
    default:
      return count(buffer.bytes);
    }
  }

  std::vector<int64_t> values;

private:
  Error failure(const std::string &cause) const {
    return Error(CORBEL_ERROR_TENSOR, "the input shapes do not fit the model: ", cause,
                 formatSymbols(signature.entry, symbols));
  }

  const Signature &signature;
  std::span<const int64_t> symbols;
};

} // namespace

/// Buffers that need no room in the arena come out empty.
static std::vector<LiveBuffer> findLifetimes(const artifact::PlanT &plan, const Sizer &sizer) {
  std::vector<LiveBuffer> buffers(plan.buffers.size(), {0, SIZE_MAX, 0});
  for (size_t step = 0; step < plan.steps.size(); ++step)
    forEachBuffer(*plan.steps[step], [&](uint32_t index) {
      if (const auto &buffer = *plan.buffers[index]; buffer.kind == BufferKind::Temporary)
        buffers[index] = {sizer.bytes(buffer), std::min(buffers[index].firstStep, step), step};
    });
  return buffers;
}

/// Throws unless the device's kernels can index all that the launch gives them.
static void checkIndexRange(const Model &model, const artifact::LaunchT &launch, const Sizer &sizer,
                            std::span<const int64_t> symbols) {
  int64_t limit = model.limits.maxIndex;
  auto check = [&](const char *what, auto value, const char *unit) {
    if (std::cmp_greater(value, limit) || std::cmp_less(value, -limit - 1))
      throw Error(CORBEL_ERROR_TENSOR, "the tensors are too large for ", model.deviceInfo.name,
                  ": kernel ", quote(model.variant->kernels[launch.kernel]->symbol),
                  " would get a ", what, " of ", value, unit, ", and the limit is ", limit,
                  formatSymbols(model.signature.entry, symbols),
                  "; use smaller inputs, or run on the CPU");
  };
  for (uint32_t buffer : launch.buffers)
    check("buffer", sizer.bytes(*model.plan().buffers[buffer]), " bytes");
  for (uint32_t size : launch.sizes)
    check("size", sizer.values[size], "");
  check("grid", sizer.count(launch.grid), " work items");
}

Binding::Binding(const Model &model, std::span<const int64_t> symbolValues)
    : symbols(symbolValues.begin(), symbolValues.end()) {
  const Signature &signature = model.signature;
  const artifact::PlanT &plan = model.plan();
  Sizer sizer(signature, symbols);

  std::vector<LiveBuffer> outputBuffers;
  for (const Port &port : signature.outputs) {
    outputs.push_back(sizer.tensor(port));
    outputBuffers.push_back({outputs.back().bytes, 0, 0});
  }
  outputLayout = planArena(outputBuffers);
  arena = planArena(findLifetimes(plan, sizer), model.limits.blockBytes);

  for (const auto &step : plan.steps) {
    if (const artifact::LaunchT *launch = step->action.AsLaunch()) {
      checkIndexRange(model, *launch, sizer, symbols);
      for (uint32_t size : launch->sizes)
        sizes.push_back(sizer.values[size]);
      continue;
    }
    forEachBuffer(*step, [&](uint32_t buffer) {
      if (sizer.count(step->action.AsCopy()->bytes) > sizer.bytes(*plan.buffers[buffer]))
        throw Error(CORBEL_ERROR_ARTIFACT, "the artifact is damaged: a copy overruns its buffer");
    });
  }
  values = std::move(sizer.values);
}

void Binding::checkInputs(const Signature &signature, InputShapes shapes) const {
  for (size_t input = 0; input < shapes.size(); ++input) {
    const Port &port = signature.inputs[input];
    for (size_t axis = 0; axis < port.dims.size(); ++axis)
      if (int64_t expected = values[port.tensor.dims[axis]]; shapes[input][axis] != expected)
        throw Error(CORBEL_ERROR_TENSOR, port.label(), ": expected ", port.formatType(), ", got ",
                    formatTensorType(port.type(), shapes[input]), "; ", port.dimNames[axis], " is ",
                    expected, formatSymbols(signature.entry, symbols));
  }
}

const Binding &BindingCache::get(std::span<const int64_t> symbols) {
  auto found = std::ranges::find_if(
      bindings, [&](const Binding &known) { return std::ranges::equal(known.symbols, symbols); });
  if (found != bindings.end())
    bindings.splice(bindings.begin(), bindings, found);
  else
    bindings.emplace_front(model, symbols);
  if (bindings.size() > capacity)
    bindings.pop_back();
  return bindings.front();
}

} // namespace corbel::runtime
