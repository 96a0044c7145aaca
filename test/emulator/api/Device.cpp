// A device's memory, copies, modules and launches.

#include "test/emulator/api/Device.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"

#include <cstring>

namespace corbel::emulator {

static GlobalMemory &memory() { return Process::get().memory; }

static uint64_t readTotalBytes() {
  uint64_t bytes = 0;
  if (!llvm::to_integer(setting("MEMORY", concat(uint64_t{16} << 30)), bytes, 10))
    throw Fault("CORBEL_EMULATOR_MEMORY must be a number of bytes");
  return bytes;
}

static std::map<std::pair<Vendor, int>, Device *> &listed() {
  static auto &devices = *new std::map<std::pair<Vendor, int>, Device *>;
  return devices;
}

Device &Device::find(Vendor vendor, int ordinal) {
  require(listed().contains({vendor, ordinal}), Status::InvalidDevice);
  return *listed()[{vendor, ordinal}];
}

std::deque<Device> Device::list(Vendor vendor, llvm::function_ref<bool(const Chip &)> isKnown) {
  std::deque<Device> devices;
  std::string names = setting("DEVICES");
  for (llvm::StringRef name : llvm::split(names, ',')) {
    if (name.empty())
      continue;
    if (Chip chip(name.str()); chip.vendor == vendor && isKnown(chip))
      devices.emplace_back(chip, devices.size());
  }
  return devices;
}

Device::Device(Chip chip, int ordinal)
    : chip(std::move(chip)), ordinal(ordinal), totalBytes(readTotalBytes()) {
  listed()[{this->chip.vendor, ordinal}] = this;
}

uint64_t Device::allocate(uint64_t size) {
  requireHealthy();
  forbidDuringCapture();
  require(size > 0, Status::InvalidValue, "the size is zero");
  uint64_t address = size <= getFreeBytes() ? memory().allocate(size, ordinal) : 0;
  require(address, Status::OutOfMemory);
  usedBytes += size;
  return address;
}

void Device::free(uint64_t address) {
  forbidDuringCapture();
  if (!address)
    return;
  const auto *allocation = memory().find(address);
  require(allocation && allocation->address == address && GlobalMemory::isDeviceAddress(address),
          Status::InvalidValue, "not the start of a live allocation");
  require(allocation->device == ordinal, Status::InvalidValue, "another device's memory");
  finishAll();
  usedBytes -= allocation->size;
  memory().free(address);
}

void *Device::allocatePinned(uint64_t size) {
  constexpr uint64_t page = 4096;
  forbidDuringCapture();
  require(size > 0, Status::InvalidValue, "the size is zero");
  void *bytes = std::aligned_alloc(page, llvm::alignTo(size, page));
  require(bytes, Status::OutOfMemory);
  std::memset(bytes, poison, size);
  memory().pin(bytes, size);
  return bytes;
}

void Device::freePinned(void *bytes) {
  forbidDuringCapture();
  if (!bytes)
    return;
  const auto *allocation = memory().find(reinterpret_cast<uint64_t>(bytes));
  require(allocation && allocation->bytes == bytes, Status::InvalidValue, "not pinned memory");
  finishAll();
  memory().unpin(bytes);
  std::free(bytes);
}

uint64_t getPointerAttribute(PointerAttribute attribute, uint64_t address) {
  const auto *allocation = memory().find(address);
  require(allocation, Status::InvalidValue);
  if (attribute == PointerAttribute::BufferId)
    return allocation->serial;
  require(attribute == PointerAttribute::DeviceOrdinal, Status::NotSupported,
          "the emulator lacks this attribute");
  return allocation->device;
}

void Device::copy(Direction direction, uint64_t to, uint64_t from, uint64_t size, void *stream) {
  bool isCapturing = streamOf(stream).capture.has_value();
  if (size == 0)
    return;
  auto isPageable = [&](uint64_t address, bool onDevice) {
    require(GlobalMemory::isDeviceAddress(address) == onDevice && address, Status::InvalidValue,
            "expected an address on the ", onDevice ? "device" : "host");
    const auto *in = memory().find(address);
    require(in ? size <= in->size - (address - in->address) : !onDevice, Status::InvalidValue,
            "the copy is not within one live allocation");
    return !in;
  };
  bool toPageable = isPageable(to, direction != Direction::ToHost);
  bool fromPageable = isPageable(from, direction != Direction::ToDevice);
  require(!isCapturing || !(toPageable || fromPageable), Status::InvalidValue,
          "a copy in a graph needs pinned memory");

  // Pageable memory is read before the call returns, and written before it does.
  auto reach = [=](uint64_t address) {
    const auto *in = memory().find(address);
    return memory().resolve(address, size, in ? in->device : 0);
  };
  // NOLINTBEGIN(performance-no-int-to-ptr): these are the caller's pointers.
  if (fromPageable) {
    auto *bytes = reinterpret_cast<const std::byte *>(from);
    submit(stream, [=, staged = std::vector(bytes, bytes + size)] {
      std::memcpy(reach(to), staged.data(), size);
    });
  } else if (toPageable) {
    submit(stream, [=] { std::memcpy(reinterpret_cast<void *>(to), reach(from), size); });
    synchronizeStream(stream);
  } else {
    require(to + size <= from || from + size <= to, Status::InvalidValue, "the ranges overlap");
    submit(stream, [=] { std::memcpy(reach(to), reach(from), size); });
  }
  // NOLINTEND(performance-no-int-to-ptr)
}

void *Device::loadModule(Image image) {
  requireHealthy();
  Process::get().counters.images.emplace_back(image.kind, image.target);
  return modules.add({std::move(image)});
}

void Device::unloadModule(void *module) {
  forbidDuringCapture();
  finishAll();
  for (auto &[name, function] : modules[module].functions)
    functions.erase(function);
  modules.erase(module);
}

void *Device::getFunction(void *module, const std::string &name) {
  constexpr unsigned withoutOptIn = 48 << 10;
  auto &[image, handles] = modules[module];
  auto found = image.kernels.find(name);
  require(found != image.kernels.end(), Status::NotFound);
  void *&handle = handles[name];
  if (!handle)
    handle = functions.add({name, image.hash, found->second,
                            chip.vendor == Vendor::NVIDIA ? withoutOptIn : chip.sharedBytes});
  return handle;
}

void Device::allowSharedBytes(void *function, int bytes) {
  require(bytes >= 0 && static_cast<unsigned>(bytes) <= chip.sharedBytes, Status::InvalidValue,
          bytes, " bytes of shared memory are more than the ", chip.sharedBytes, " of ", chip.name);
  functions[function].allowedSharedBytes = bytes;
}

Kernel &Device::kernelOf(Function &function) {
  if (function.kernel)
    return *function.kernel;
  std::string path = concat(setting("IR"), "/", function.folder, "/", function.name, ".bc");
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    throw Fault("cannot read ", path,
                "; compile with --save-ir DIR, and set CORBEL_EMULATOR_IR=DIR");
  Process &process = Process::get();
  Traffic &traffic = process.counters.kernels[function.name].traffic;
  function.kernel = std::make_unique<Kernel>((*file)->getBuffer().str(), function.name,
                                             process.countsTraffic ? &traffic : nullptr);
  return *function.kernel;
}

void Device::launch(void *handle, Dimensions grid, Dimensions block, unsigned sharedBytes,
                    void *stream, void **arguments, bool bypassesCapture) {
  Function &function = functions[handle];
  const Interface &interface = kernelOf(function).getInterface();
  require(grid.y == 1 && grid.z == 1 && block.y == 1 && block.z == 1, Status::NotSupported,
          "the emulator launches in one dimension only");
  // HIP's limit is on the threads in all, and CUDA's on the workgroups.
  uint64_t mostWorkgroups =
      chip.vendor == Vendor::AMD ? UINT32_MAX / std::max(block.x, 1u) : INT32_MAX;
  require(grid.x >= 1 && grid.x <= mostWorkgroups, Status::InvalidValue, "a grid of ", grid.x);
  unsigned mostThreads = function.metadata ? function.metadata->mostThreads : 1024;
  require(block.x >= interface.fewestThreads &&
              block.x <= std::min(interface.mostThreads, mostThreads),
          Status::InvalidValue, function.name, " cannot run with ", block.x, " threads");
  uint64_t allSharedBytes =
      uint64_t{sharedBytes} +
      (function.metadata ? function.metadata->sharedBytes : interface.staticSharedBytes);
  require(allSharedBytes <= function.allowedSharedBytes, Status::InvalidValue, function.name,
          " is allowed ", function.allowedSharedBytes, " bytes of shared memory, not ",
          allSharedBytes);

  Launch launch{grid.x, block.x, sharedBytes, {}, ordinal, Process::get().order};
  launch.arguments.resize(interface.argumentBytes);
  const auto &places = function.metadata ? function.metadata->arguments : interface.parameters;
  require(arguments || places.empty(), Status::InvalidValue, "the arguments are missing");
  for (auto [i, place] : llvm::enumerate(places)) {
    if (place.offset + place.size > launch.arguments.size())
      throw Fault("the code object and the IR disagree on the arguments of ", function.name);
    std::memcpy(&launch.arguments[place.offset], arguments[i], place.size);
  }

  // By its handle, since a graph may outlive the module.
  Work work = [this, handle, launch = std::move(launch)] {
    Function &function = functions[handle];
    ++Process::get().counters.kernels[function.name].runs;
    function.kernel->run(launch, memory());
  };
  if (bypassesCapture)
    enqueue(stream, std::move(work));
  else
    submit(stream, std::move(work));
}

} // namespace corbel::emulator
