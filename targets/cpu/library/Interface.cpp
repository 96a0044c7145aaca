// What a static library shows to C: its header, and the layout of the struct that a run takes.

#include "targets/cpu/library/Interface.h"

#include "runtime/artifact/Steps.h"
#include "runtime/executor/Shapes.h"
#include "runtime/support/Alignment.h"
#include "runtime/support/ElementType.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace corbel::cpu {
namespace {

using artifact::ElementType;
using runtime::concat;
using runtime::printable;
using runtime::quote;

constexpr const char *headerForm =
    R"(// {2}, compiled by Corbel for {3}.{4}
//
// Zero a {0}_call, fill it in, and pass it to {0}_run. The library allocates nothing and has no
// state, so any number of calls may run at once, each in a workspace of its own.

#ifndef {1}_CORBEL_H
#define {1}_CORBEL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

// Enough for any call. A workspace and a scratch must have this alignment; a tensor needs only its
// element's.
#define {1}_ALIGNMENT {5}
#define {1}_WORKSPACE_BYTES {6}
#define {1}_SCRATCH_BYTES {7}
{8}
// Computes items [first, last) of some work, of which there must be at least one.
typedef void {0}_task(const void *work, int64_t first, int64_t last, void *scratch);

typedef struct {0}_call {{
  // Nothing in it lasts from call to call.
  void *workspace;
  // Null to compute on the calling thread. Otherwise it must run each item of [0, count) once, on
  // any threads, each with a scratch of its own, and then return.
  void (*parallel)(void *context, {0}_task *task, const void *work, int64_t count);
  void *context;

  // Tensors are dense and row-major, and no output may overlap another tensor. A call sets `dims`.
{9}} {0}_call;

// Returns null, or a message that says why the call failed.
const char *{0}_run({0}_call *call);

#ifdef __cplusplus
}
#endif

#endif
)";

[[noreturn]] void refuse(const std::string &cause) {
  throw runtime::Error(CORBEL_ERROR_ARGUMENT, cause,
                       ", which a static library lacks; compile an artifact, and link libcorbel");
}

const artifact::PlanT &planOfKernels(const artifact::EntryPointT &entry,
                                     const artifact::VariantT &variant) {
  for (const auto &tensor :
       llvm::concat<const std::unique_ptr<artifact::TensorT>>(entry.inputs, entry.outputs))
    if (tensor->role != artifact::Role::Whole || tensor->type == ElementType::String)
      refuse(quote(tensor->name) + " needs the runtime's strings, sequences or optionals");
  for (const auto &step : variant.plans.front()->steps)
    if (const artifact::HostT *host = step->action.AsHost())
      refuse(concat("node ", runtime::join(host->nodes, quote), " needs the runtime's function ",
                    quote(host->function)));
  return *variant.plans.front();
}

/// What C has no type for is given as unsigned integers of its size, or as bytes.
std::string elementInC(ElementType type) {
  const runtime::TypeInfo &info = runtime::typeInfo(corbel_type(type));
  if (type == ElementType::Float32 || type == ElementType::Float64)
    return info.bits == 32 ? "float" : "double";
  bool isSigned = llvm::StringRef(info.name).starts_with("int") && info.bits >= 8;
  return concat(isSigned ? "int" : "uint", std::max(info.bits, 8U), "_t");
}

/// Users' names, made into identifiers that differ even in upper case.
class Names {
public:
  std::string take(llvm::StringRef prefix, llvm::StringRef text) {
    std::string stem = prefix.str() + toIdentifier(text), name = stem;
    for (int number = 2; !taken.insert(llvm::StringRef(name).upper()).second; ++number)
      name = concat(stem, "_", number);
    return name;
  }

private:
  llvm::StringSet<> taken;
};

} // namespace

std::string toIdentifier(llvm::StringRef text) {
  std::string name = text.str();
  std::ranges::replace_if(name, std::not_fn(llvm::isAlnum), '_');
  return name;
}

Interface::Interface(std::string name, const artifact::EntryPointT &entry,
                     const artifact::VariantT &variant)
    : name(std::move(name)), entry(entry), variant(variant), plan(planOfKernels(entry, variant)),
      temporaries(entry, plan),
      scratchOffset(runtime::alignUp(temporaries.bytes, runtime::bufferAlignment)),
      scratchBytes(runtime::bufferAlignment) {
  for (const auto &kernel : variant.kernels)
    scratchBytes =
        std::max(scratchBytes, runtime::alignUp(kernel->scratchBytes, runtime::bufferAlignment));

  size_t field = FixedFieldCount;
  std::vector<bool> isInputSymbol = artifact::findInputSymbols(entry),
                    isLate = artifact::findLateValues(entry);
  for (uint32_t symbol = 0; symbol < isInputSymbol.size(); ++symbol)
    if (isInputSymbol[symbol])
      sizes.push_back({symbol, field++});
  while (inputs.size() < entry.inputs.size())
    inputs.push_back(field++);
  for (auto [output, most] : llvm::zip(entry.outputs, temporaries.outputBytes)) {
    // The caller could not know how much memory to give it.
    if (!most && llvm::any_of(output->dims, [&](uint32_t dim) -> bool { return isLate[dim]; }))
      throw runtime::Error(
          CORBEL_ERROR_TENSOR,
          runtime::explainUnbounded(entry, "output " + quote(output->name), output->dims));
    outputs.push_back(field);
    field += 1 + output->dims.size();
  }
}

std::string Interface::header(llvm::StringRef modelFile) const {
  std::string upper = llvm::StringRef(name).upper(), limits, fields;
  Names names;
  auto addLimit = [&](llvm::StringRef field, const char *what, uint64_t value) {
    limits += concat("#define ", upper, "_", field.upper(), "_", what, " ", value, "\n");
  };
  // A comment ends with a quote, a bracket or a word, so users' text cannot continue its line.
  auto addTensor = [&](const char *qualifier, const std::string &field,
                       const artifact::TensorT &tensor) {
    auto format = [&](uint32_t dim) { return runtime::formatShapeValue(entry, dim); };
    fields +=
        concat("  // ", quote(tensor.name), ": ", runtime::typeInfo(corbel_type(tensor.type)).name,
               " [", runtime::join(tensor.dims, format), "]\n  ", qualifier,
               elementInC(tensor.type), " *", field, ";\n");
  };

  runtime::Ranges ranges(entry);
  std::vector<uint32_t> open = runtime::findOpenSymbols(entry);
  for (const Size &size : sizes) {
    std::string field = names.take("size_", entry.symbols[size.symbol]);
    fields += concat("  // The dimension ", quote(entry.symbols[size.symbol]), "\n  int64_t ",
                     field, ";\n");
    addLimit(field, "MIN", ranges.symbol(size.symbol).low);
    if (!llvm::is_contained(open, size.symbol))
      addLimit(field, "MAX", ranges.symbol(size.symbol).high);
  }
  for (const auto &input : entry.inputs)
    addTensor("const ", names.take("in_", input->name), *input);
  for (auto [output, most] : llvm::zip(entry.outputs, temporaries.outputBytes)) {
    std::string field = names.take("out_", output->name);
    addTensor("", field, *output);
    if (!output->dims.empty())
      fields += concat("  int64_t dims_", field.substr(4), "[", output->dims.size(), "];\n");
    if (most)
      addLimit(field, "BYTES", *most);
  }

  std::string needs;
  if (!variant.features.empty())
    needs =
        concat("\n// It does not check that the CPU has ", runtime::join(variant.features), ".");
  return llvm::formatv(headerForm, name, upper, quote(modelFile), printable(variant.target), needs,
                       runtime::bufferAlignment, scratchOffset + scratchBytes, scratchBytes, limits,
                       fields);
}

} // namespace corbel::cpu
