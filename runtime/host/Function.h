// The runtime's own functions, for work that has no form as a kernel. They see only host memory,
// so they serve every driver. docs/artifact.md lists what each takes.

#pragma once

#include "runtime/artifact/Format.h"
#include "runtime/host/StringTable.h"
#include "runtime/support/Error.h"

namespace corbel::runtime::host {

struct Tensor {
  corbel_type type;
  std::vector<int64_t> dims;
  std::span<const std::byte> bytes;
  /// Holds the bytes of an output, or of an input that came from a device.
  std::vector<std::byte> storage;
};

class Call;

/// One object serves one step of one session, and keeps its working memory from run to run.
class Function {
public:
  virtual ~Function() = default;
  virtual void run(Call &call) = 0;
};

/// Takes the step's constants. The step outlives the function.
using Factory = std::unique_ptr<Function>(const artifact::HostT &step);

/// Throws if this runtime has no such function.
Factory *findFunction(std::string_view name);

/// Throws unless the step is as the compiler writes it, which `condition` tests.
void expect(bool condition);

/// A Host step with its operands.
class Call {
public:
  Call(const artifact::HostT &step, StringTable &strings);

  void run() { function->run(*this); }

  const Tensor &input(size_t index) const {
    expect(index < inputs.size());
    return inputs[index];
  }

  /// T has the size of the input's elements.
  template <typename T> std::span<const T> read(size_t index) const {
    const Tensor &tensor = input(index);
    checkElementSize(tensor, sizeof(T));
    return {reinterpret_cast<const T *>(tensor.bytes.data()), tensor.bytes.size() / sizeof(T)};
  }

  template <typename T> T scalar(size_t index) const {
    expect(read<T>(index).size() == 1);
    return read<T>(index).front();
  }

  /// Gives an output its shape, and returns its elements, which are zero.
  template <typename T> std::span<T> write(size_t index, std::span<const int64_t> dims) {
    std::span<std::byte> bytes = allocate(index, dims, sizeof(T));
    return {reinterpret_cast<T *>(bytes.data()), bytes.size() / sizeof(T)};
  }

  /// An error in the data, which names the node.
  Error fault(const std::string &cause) const;

  StringTable &strings;
  std::vector<Tensor> inputs, outputs;

private:
  static void checkElementSize(const Tensor &tensor, size_t size);
  std::span<std::byte> allocate(size_t index, std::span<const int64_t> dims, size_t elementSize);

  const artifact::HostT &step;
  std::unique_ptr<Function> function;
};

} // namespace corbel::runtime::host
