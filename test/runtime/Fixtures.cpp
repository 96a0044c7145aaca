// Builds the artifacts and tensor files that the tests use.

#include "test/runtime/Fixtures.h"

#include <fcntl.h>
#include <fstream>
#include <spawn.h>
#include <sys/wait.h>
#include <zlib.h>

namespace corbel::test {

std::string readFile(const std::string &path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void writeFile(const std::string &path, std::string_view content) {
  std::filesystem::create_directories(std::filesystem::path(path).parent_path());
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << content;
}

std::vector<float> floatsOf(const corbel_tensor &tensor) {
  std::span values(static_cast<const float *>(tensor.data), tensor.bytes / sizeof(float));
  return {values.begin(), values.end()};
}

TestWithFiles::TestWithFiles() {
  std::string pattern = testing::TempDir() + "corbel-test-XXXXXX";
  directory = mkdtemp(pattern.data());
}

Outcome TestWithFiles::execute(Arguments arguments) const {
  std::vector<char *> pointers(arguments.size() + 1);
  std::ranges::transform(arguments, pointers.begin(), [](auto &text) { return text.data(); });
  std::string out = file("stdout", "");
  std::string err = file("stderr", "");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, directory.c_str());
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), O_WRONLY, 0);
  pid_t child = 0;
  int status = 0;
  EXPECT_EQ(posix_spawnp(&child, pointers[0], &actions, nullptr, pointers.data(), environ), 0);
  posix_spawn_file_actions_destroy(&actions);
  waitpid(child, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), readFile(out),
          readFile(err)};
}

template <typename T> static T &append(std::vector<std::unique_ptr<T>> &list) {
  return *list.emplace_back(std::make_unique<T>());
}

ModelBuilder::ModelBuilder(std::string outputPath, const char *kernels)
    : path(std::move(outputPath)), writer(path), entry(append(table.entryPoints)),
      variant(append(table.variants)), plan(append(variant.plans)) {
  table.compilerVersion = corbel_version();
  entry.name = "main";
  variant.target = "cpu";
  variant.driver = "cpu";
  variant.code = writer.addCode(bytesOf(readFile(kernels)));
}

uint32_t ModelBuilder::constant(int64_t value) {
  entry.shapeProgram.emplace_back(ShapeOp::Constant, 0, 0, value);
  return entry.shapeProgram.size() - 1;
}

uint32_t ModelBuilder::symbol(const std::string &name) {
  entry.shapeProgram.emplace_back(ShapeOp::Symbol, 0, 0, entry.symbols.size());
  entry.symbols.push_back(name);
  return entry.shapeProgram.size() - 1;
}

uint32_t ModelBuilder::apply(ShapeOp op, uint32_t lhs, uint32_t rhs) {
  entry.shapeProgram.emplace_back(op, lhs, rhs, 0);
  return entry.shapeProgram.size() - 1;
}

void ModelBuilder::require(uint32_t value, const std::string &message) {
  append(entry.requirements) = {.value = value, .message = message};
}

uint32_t ModelBuilder::addBuffer(const artifact::BufferT &buffer) {
  append(plan.buffers) = buffer;
  return plan.buffers.size() - 1;
}

uint32_t ModelBuilder::input(const std::string &name, ElementType type,
                             std::vector<uint32_t> dims) {
  append(entry.inputs) = {.name = name, .type = type, .dims = std::move(dims)};
  return addBuffer({.kind = BufferKind::Input, .index = uint32_t(entry.inputs.size() - 1)});
}

uint32_t ModelBuilder::output(const std::string &name, ElementType type,
                              std::vector<uint32_t> dims) {
  append(entry.outputs) = {.name = name, .type = type, .dims = std::move(dims)};
  return addBuffer({.kind = BufferKind::Output, .index = uint32_t(entry.outputs.size() - 1)});
}

uint32_t ModelBuilder::weight(const std::vector<float> &values) {
  return addBuffer({.kind = BufferKind::Weight, .extent = writer.addWeight(bytesOf(values))});
}

uint32_t ModelBuilder::temporary(uint32_t bytes) {
  return addBuffer({.kind = BufferKind::Temporary, .bytes = bytes});
}

artifact::LaunchT &ModelBuilder::launch(const std::string &kernel, std::vector<uint32_t> buffers,
                                        std::vector<uint32_t> sizes, uint32_t grid) {
  append(variant.kernels) = {
      .symbol = kernel, .kind = kernel + "-kind", .scratchBytes = 16, .workgroupSize = 4};
  artifact::ActionUnion &action = append(plan.steps).action;
  action.Set(artifact::LaunchT{.kernel = uint32_t(variant.kernels.size() - 1),
                               .buffers = std::move(buffers),
                               .sizes = std::move(sizes),
                               .grid = grid,
                               .nodes = {"/" + kernel},
                               .flops = apply(ShapeOp::Mul, grid, constant(4)),
                               .bytes = apply(ShapeOp::Mul, grid, constant(32))});
  return *action.AsLaunch();
}

artifact::CopyT &ModelBuilder::copy(uint32_t source, uint32_t destination, uint32_t bytes) {
  return add(artifact::CopyT{.source = source, .destination = destination, .bytes = bytes});
}

ModelBuilder &ModelBuilder::addAffine() {
  uint32_t batch = symbol("batch");
  uint32_t width = constant(4);
  uint32_t bytes = apply(ShapeOp::Mul, batch, constant(16));
  uint32_t x = input("x", ElementType::Float32, {batch, width});
  uint32_t y = output("y", ElementType::Float32, {batch, width});
  uint32_t once = temporary(bytes);
  uint32_t twice = temporary(bytes);
  launch("increment", {x, once}, {width}, batch);
  launch("increment", {once, twice}, {width}, batch);
  launch("scale", {twice, weight({1, 2, 3, 4}), y}, {width}, batch).faults = {"misaligned"};
  return *this;
}

ModelBuilder &ModelBuilder::addLookup() {
  uint32_t count = symbol("count");
  uint32_t ids = input("ids", ElementType::Int64, {count});
  uint32_t values = output("values", ElementType::Float32, {count});
  launch("gather", {weight({10, 20, 30}), ids, values}, {constant(3)}, count).faults = {
      "an index is negative", "an index is too large"};
  return *this;
}

ModelBuilder &ModelBuilder::addCountingLoop() {
  uint32_t trips = symbol("trips"), i = symbol("i");
  uint32_t zero = constant(0), one = constant(1), four = constant(4);
  uint32_t next = apply(ShapeOp::Add, i, one);
  uint32_t bytes = apply(ShapeOp::Mul, i, four), moreBytes = apply(ShapeOp::Mul, next, four);
  uint32_t first = temporary(four), state = temporary(four), nextState = temporary(four);
  uint32_t list = temporary(bytes), longerList = temporary(moreBytes);
  uint32_t local = temporary(moreBytes); // Larger than it need be, so that the arena grows too.

  add(artifact::ReadT{.buffer = input("trips", ElementType::Int64, {}),
                      .symbols = {0},
                      .greatest = INT64_MAX,
                      .message = "a bad count"});
  copy(weight({0}), first, four);
  add(artifact::MoveT{
      .symbols = {1}, .values = {zero}, .sources = {first}, .destinations = {state}});
  uint32_t top = plan.steps.size();
  auto &exit = add(artifact::JumpT{
      .condition = apply(ShapeOp::Add, i, apply(ShapeOp::Mul, trips, constant(-1)))});
  launch("increment", {state, local}, {one}, one);
  launch("increment", {local, nextState}, {one}, one);
  add(artifact::MoveT{.sources = {list}, .destinations = {longerList}});
  copy(nextState, longerList, four).offset = bytes;
  add(artifact::MoveT{.symbols = {1},
                      .values = {next},
                      .sources = {nextState, longerList},
                      .destinations = {state, list}});
  add(artifact::JumpT{.condition = zero, .target = top});
  exit.target = plan.steps.size();
  copy(list, output("list", ElementType::Float32, {i}), bytes);
  return *this;
}

artifact::VariantT &ModelBuilder::addVariant(const std::string &target,
                                             std::vector<std::string> features) {
  artifact::VariantT &added = append(table.variants) = variant;
  added.target = target;
  added.features = std::move(features);
  return added;
}

std::string ModelBuilder::finish() {
  EXPECT_TRUE(writer.finish(table)) << writer.error();
  return path;
}

static std::string littleEndian(uint64_t value, size_t bytes) {
  return {reinterpret_cast<const char *>(&value), bytes};
}

std::string npy(std::string_view header, std::string_view data, char version) {
  std::string file = std::string("\x93NUMPY") + version + '\0';
  return file.append(littleEndian(header.size(), version == 1 ? 2 : 4)).append(header).append(data);
}

std::string npy(const std::string &dtype, const std::string &shape, std::string_view data) {
  return npy("{'descr': '" + dtype + "', 'fortran_order': False, 'shape': " + shape + ", }\n",
             data);
}

static std::string rawDeflate(const std::string &content) {
  uLongf size = compressBound(content.size());
  std::string wrapped(size, '\0');
  compress(reinterpret_cast<Bytef *>(wrapped.data()), &size,
           reinterpret_cast<const Bytef *>(content.data()), content.size());
  return wrapped.substr(2, size - 6); // Less zlib's own header and checksum.
}

std::string zip(const std::vector<std::pair<std::string, std::string>> &members,
                ZipOptions options) {
  auto u16 = [](uint64_t value) { return littleEndian(value, 2); };
  auto u32 = [](uint64_t value) { return littleEndian(value, 4); };
  auto u64 = [](uint64_t value) { return littleEndian(value, 8); };
  auto narrow = [&](uint64_t value) { return u32(options.zip64 ? UINT32_MAX : value); };

  std::string archive;
  std::string directory;
  for (const auto &[name, content] : members) {
    std::string stored = options.deflate ? rawDeflate(content) : content;
    std::string extra = options.zip64 ? u16(1) + u16(24) + u64(content.size()) +
                                            u64(stored.size()) + u64(archive.size())
                                      : "";
    uLong crc = crc32_z(0, reinterpret_cast<const Bytef *>(content.data()), content.size());
    std::string common = u16(45) + u16(0) + u16(options.deflate ? Z_DEFLATED : 0) + u32(0) +
                         u32(crc) + narrow(stored.size()) + narrow(content.size()) +
                         u16(name.size()) + u16(extra.size());
    directory.append("PK\1\2" + u16(45)).append(common).append(10, '\0');
    directory.append(narrow(archive.size())).append(name).append(extra);
    archive.append("PK\3\4").append(common).append(name).append(extra).append(stored);
  }

  size_t start = archive.size();
  size_t count = members.size();
  archive += directory;
  if (options.zip64)
    archive += "PK\6\6" + u64(44) + u16(45) + u16(45) + u64(0) + u64(count) + u64(count) +
               u64(directory.size()) + u64(start) + "PK\6\7" + u32(0) + u64(archive.size()) +
               u32(1);
  return archive + "PK\5\6" + u32(0) + u16(count) + u16(count) + narrow(directory.size()) +
         narrow(start) + u16(0);
}

} // namespace corbel::test
