// A module as 32-bit words. One list of each structure's fields serves for writing and for reading.

#include "runtime/drivers/npu/Module.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace corbel::npu {
namespace {

constexpr uint32_t magic = 0x55504e43; // "CNPU"
constexpr uint32_t version = 1;

// clang-format off
void fields(auto &f, View &x)        { f(x.type, x.address, x.rowStride, x.columnStride); }
void fields(auto &f, Splat &x)       { f(x.type, x.bits); }
void fields(auto &f, Dimension &x)   { f(x.count, x.farStride, x.nearStride, x.indexStride); }
void fields(auto &f, Guard &x)       { f(x.start, x.steps); }
void fields(auto &f, Constant &x)    { f(x.result, x.value); }
void fields(auto &f, Scalar &x)      { f(x.op, x.result, x.lhs, x.rhs); }
void fields(auto &f, Loop &x)        { f(x.counter, x.count); }
void fields(auto &f, End &x)         {}
void fields(auto &f, Signal &x)      { f(x.engine, x.semaphore, x.ticket); }
void fields(auto &f, Wait &x)        { f(x.engine, x.semaphore, x.ticket); }
void fields(auto &f, Transfer &x)    { f(x.engine, x.isStore, x.elementBytes, x.buffer, x.offset,
                                         x.address, x.padding, x.indices, x.group, x.dimensions,
                                         x.guards); }
void fields(auto &f, LoadWeights &x) { f(x.weights, x.depth, x.columns); }
void fields(auto &f, Multiply &x)    { f(x.sums, x.lhs, x.rows, x.accumulates); }
void fields(auto &f, Map &x)         { f(x.op, x.type, x.rows, x.columns, x.result, x.sources); }
void fields(auto &f, Reduce &x)      { f(x.op, x.type, x.alongRows, x.rows, x.columns, x.result,
                                         x.source); }
void fields(auto &f, Iota &x)        { f(x.rows, x.columns, x.result, x.start, x.rowStep,
                                         x.columnStep); }
void fields(auto &f, Check &x)       { f(x.code, x.rows, x.columns, x.source); }
void fields(auto &f, Kernel &x)      { f(x.symbol, x.buffers, x.sizes, x.staged, x.runsOnHost,
                                         x.obstacle, x.program); }
void fields(auto &f, Module &x)      { f(x.machine, x.kernels, x.hostCode); }

/// The greatest value of each type that takes one word.
constexpr uint32_t last(bool)     { return 1; }
constexpr uint32_t last(uint8_t)  { return UINT8_MAX; }
constexpr uint32_t last(uint32_t) { return UINT32_MAX; }
constexpr uint32_t last(Register) { return registerCount - 1; }
constexpr uint32_t last(Engine)   { return engineCount - 1; }
constexpr uint32_t last(Type)     { return uint32_t(Type::F32); }
constexpr uint32_t last(ScalarOp) { return uint32_t(ScalarOp::Equal); }
constexpr uint32_t last(VectorOp) { return uint32_t(VectorOp::Pow); }
// clang-format on

template <typename T>
concept Word = std::is_enum_v<T> || std::is_unsigned_v<T>;

size_t padded(size_t bytes) { return (bytes + 3) / 4 * 4; }

class Writer {
public:
  void operator()(const auto &...values) { (write(values), ...); }

  std::string bytes;

private:
  template <typename T> void write(const T &value) {
    if constexpr (Word<T>) {
      auto word = uint32_t(value);
      bytes.append(reinterpret_cast<const char *>(&word), sizeof word);
    } else {
      fields(*this, const_cast<T &>(value));
    }
  }
  void write(int64_t value) { (*this)(uint32_t(value), uint32_t(value >> 32)); }
  void write(Operand operand) {
    write(uint32_t(operand.value) << 1 | uint32_t(operand.isRegister));
  }
  void write(const std::string &text) {
    write(uint32_t(text.size()));
    bytes += text;
    bytes.resize(padded(bytes.size()));
  }
  template <typename T> void write(const std::optional<T> &value) {
    write(value.has_value());
    if (value)
      write(*value);
  }
  template <typename T> void write(const std::vector<T> &list) {
    write(uint32_t(list.size()));
    for (const T &element : list)
      write(element);
  }
  template <typename... Ts> void write(const std::variant<Ts...> &value) {
    write(uint32_t(value.index()));
    std::visit(*this, value);
  }
};

void require(bool holds, const char *problem) {
  if (!holds)
    throw runtime::Error(CORBEL_ERROR_ARTIFACT, "the NPU code is malformed: ", problem);
}

class Reader {
public:
  explicit Reader(std::string_view bytes) : rest(bytes) {}

  void operator()(auto &...values) { (read(values), ...); }

  uint32_t word(uint32_t most = UINT32_MAX) {
    uint32_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    require(value <= most, "a field is out of range");
    return value;
  }
  bool isDone() const { return rest.empty(); }

private:
  std::string_view take(size_t count) {
    require(count <= rest.size(), "it ends early");
    std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }

  template <typename T> void read(T &value) {
    if constexpr (Word<T>)
      value = T(word(last(T())));
    else
      fields(*this, value);
  }
  void read(int64_t &value) {
    uint64_t low = word();
    value = int64_t(uint64_t(word()) << 32 | low);
  }
  void read(Operand &operand) {
    uint32_t bits = word();
    require(bits % 2 == 0 || bits / 2 < registerCount, "a register does not exist");
    operand = bits % 2 ? Operand(Register(bits / 2)) : Operand(int32_t(bits) >> 1);
  }
  void read(std::string &text) {
    size_t size = word();
    text = take(padded(size)).substr(0, size);
  }
  template <typename T> void read(std::optional<T> &value) {
    if (word(1))
      read(value.emplace());
  }
  template <typename T> void read(std::vector<T> &list) {
    for (uint32_t count = word(); count > 0; --count)
      read(list.emplace_back());
  }
  template <typename... Ts> void read(std::variant<Ts...> &value) {
    uint32_t chosen = word(sizeof...(Ts) - 1), position = 0;
    ((position++ == chosen ? read(value.template emplace<Ts>()) : void()), ...);
  }

  std::string_view rest;
};

class Verifier {
public:
  static void verify(const Kernel &kernel) {
    require(kernel.sizes <= registerCount - uint32_t(firstSizeRegister), "too many sizes");
    for (uint32_t buffer : kernel.staged)
      require(buffer < kernel.buffers, "a staged buffer does not exist");
    Verifier verifier(kernel);
    for (const Instruction &instruction : kernel.program)
      std::visit(verifier, instruction);
    require(verifier.depth == 0, "a loop has no end");
  }

  void operator()(const auto &) {}
  void operator()(const Loop &) { ++depth; }
  void operator()(const End &) { require(depth-- > 0, "an end has no loop"); }
  void operator()(const Signal &x) { checkSemaphore(x.semaphore); }
  void operator()(const Wait &x) { checkSemaphore(x.semaphore); }

  void operator()(const Transfer &x) {
    require(x.engine == Engine::Load || x.engine == Engine::Store, "a transfer needs a DMA engine");
    require(std::has_single_bit(x.elementBytes) && x.elementBytes <= 8, "a bad size of element");
    require(x.buffer < kernel.buffers || x.buffer == Transfer::scratchpad,
            "a buffer does not exist");
    require(x.dimensions.size() <= maxDimensions && x.guards.size() <= maxGuards,
            "a transfer has too many dimensions or guards");
    for (const Guard &guard : x.guards)
      require(guard.steps.size() == x.dimensions.size(), "a guard needs a step for each dimension");
    require(!x.group || (!x.isStore && !x.indices && x.buffer != Transfer::scratchpad),
            "only a plain load from a buffer can be multicast");
  }

  void operator()(const Map &x) {
    require(x.sources.size() == operandCount(x.op), "a wrong number of sources");
    checkFunction(x.op, x.type);
  }

  void operator()(const Reduce &x) {
    using enum VectorOp;
    constexpr std::array combiners = {Add, Mul, Min, Max, MinNumber, MaxNumber, And, Or};
    require(std::ranges::count(combiners, x.op), "a function cannot reduce");
    checkFunction(x.op, x.type);
  }

private:
  explicit Verifier(const Kernel &kernel) : kernel(kernel) {}

  static void checkSemaphore(unsigned semaphore) {
    require(semaphore < semaphoreCount, "a semaphore does not exist");
  }
  static void checkFunction(VectorOp op, Type type) {
    require(op < VectorOp::Rem ? !isFloat(type) || type == Type::F32
                               : (op < VectorOp::MinNumber ? !isFloat(type) : type == Type::F32),
            "a function does not take its type");
  }

  const Kernel &kernel;
  int64_t depth = 0;
};

} // namespace

std::string encode(const Module &module) {
  Writer writer;
  writer(magic, version, module);
  return std::move(writer.bytes);
}

Module decodeModule(std::string_view bytes) {
  Reader reader(bytes);
  require(reader.word() == magic, "it does not start as a module does");
  if (uint32_t found = reader.word(); found != version)
    throw runtime::Error(CORBEL_ERROR_VERSION, "the NPU code has version ", found,
                         ", and this runtime reads version ", version, "; compile the model again");
  Module module;
  reader(module);
  require(reader.isDone(), "bytes follow its end");
  std::ranges::for_each(module.kernels, Verifier::verify);
  return module;
}

} // namespace corbel::npu
