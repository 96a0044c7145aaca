// The list of the runtime's own functions, and the operands that they are called with.

#include "runtime/host/Function.h"

#include "runtime/host/Families.h"
#include "runtime/platform/Resources.h"
#include "runtime/support/ElementType.h"

namespace corbel::runtime::host {

Factory *findFunction(std::string_view name) {
  static constexpr auto functions = std::to_array<std::pair<std::string_view, Factory *>>({
      {"concatenate_strings", createConcatenator},
      {"count_ngrams", createNGramCounter},
      {"draw_key", createKeyDrawer},
      {"format_numbers", createFormatter},
      {"match_regex", createRegexMatcher},
      {"non_max_suppression", createNonMaxSuppression},
      {"normalize_strings", createNormalizer},
      {"parse_numbers", createParser},
      {"rank_rows", createRowRanker},
      {"split_strings", createSplitter},
  });
  for (auto [known, factory] : functions)
    if (known == name)
      return factory;
  throw Error(CORBEL_ERROR_VERSION, "the artifact calls the function ", quote(name),
              ", which this runtime lacks; upgrade the runtime");
}

void expect(bool condition) {
  if (!condition)
    throw Error(CORBEL_ERROR_ARTIFACT,
                "the artifact is damaged: a host function gets operands that it does not take");
}

Call::Call(const artifact::HostT &step, StringTable &strings)
    : strings(strings), step(step), function(findFunction(step.function)(step)) {
  for (const auto &operand : step.inputs)
    inputs.push_back({static_cast<corbel_type>(operand->type)});
  for (const auto &operand : step.outputs)
    outputs.push_back({static_cast<corbel_type>(operand->type)});
}

Error Call::fault(const std::string &cause) const {
  return Error(CORBEL_ERROR_FAULT,
               step.nodes.empty() ? "" : concat("node ", quote(step.nodes.front()), ": "), cause);
}

void Call::checkElementSize(const Tensor &tensor, size_t size) {
  expect(typeInfo(kernelType(tensor.type)).bits == 8 * size);
}

std::span<std::byte> Call::allocate(size_t index, std::span<const int64_t> dims,
                                    size_t elementSize) {
  expect(index < outputs.size());
  Tensor &tensor = outputs[index];
  checkElementSize(tensor, elementSize);
  std::optional<uint64_t> bytes = tensorBytes(kernelType(tensor.type), dims);
  if (!bytes || (*bytes > tensor.storage.capacity() && *bytes > platform::memoryLimit()))
    throw Error(CORBEL_ERROR_RESOURCES, "out of memory: a result would be ",
                formatTensorType(tensor.type, dims));
  tensor.dims.assign(dims.begin(), dims.end());
  tensor.storage.assign(*bytes, std::byte());
  tensor.bytes = tensor.storage;
  return tensor.storage;
}

} // namespace corbel::runtime::host
