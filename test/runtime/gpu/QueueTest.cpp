// Runs on the emulated CUDA and HIP devices, through the public API: graphs, streams and pointers.

#include "runtime/drivers/cuda/CUDADriver.h"
#include "runtime/drivers/hip/HIPDriver.h"
#include "test/runtime/gpu/Emulation.h"
#include "test/runtime/gpu/Spy.h"

#include <dlfcn.h>
#include <numeric>
#include <thread>

namespace corbel::test {
namespace {

using runtime::gpu::GPU;
using runtime::gpu::Status;
using testing::Contains;
using testing::Key;
using testing::Not;
using testing::Pair;
using Calls = std::map<std::string, size_t>;
using Dims = std::vector<int64_t>;

/// Rows of four, counting up from `first`.
std::vector<float> rows(int64_t batch, float first = 0) {
  std::vector<float> values(batch * 4);
  std::iota(values.begin(), values.end(), first);
  return values;
}

/// What ModelBuilder::addAffine() computes.
std::vector<float> affineOf(std::vector<float> values) {
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = (values[i] + 2) * static_cast<float>(i % 4 + 1);
  return values;
}

void checkAffine(Session &session, int64_t batch, float first = 0) {
  std::vector<float> x = rows(batch, first);
  session.setInput(0, CORBEL_FLOAT32, Dims{batch, 4}, bytesOf(x));
  session.run();
  EXPECT_EQ(floatsOf(session.output(0)), affineOf(x));
}

std::vector<float> floatsIn(const Memory &memory, size_t count) {
  std::vector<float> values(count);
  memory.read(std::as_writable_bytes(std::span(values)));
  return values;
}

/// The tests use the second device, which no thread has unless the runtime sees to it.
class GPUs : public TestWithFiles, public testing::WithParamInterface<Setting> {
protected:
  bool isCUDA() const { return GetParam().device == std::string("cuda"); }
  const GPU &device(size_t ordinal) const {
    return static_cast<const GPU &>(
        *(isCUDA() ? runtime::discoverCUDA() : runtime::discoverHIP()).devices.at(ordinal));
  }

  Model load() { return Model(b.finish(), {.device = gpu.name.c_str()}); }
  Model loadAffine() { return b.addAffine(), load(); }

  /// Calls the library as a caller would.
  void call(auto function, auto... arguments) const {
    GPU::Scope scope(gpu);
    ASSERT_EQ(function(arguments...), Status::Success);
  }

  static void bindAffine(Session &session, int64_t batch, const Memory &x, Memory &y) {
    Dims dims = {batch, 4};
    session.setInputMemory(0,
                           {sizeof(corbel_tensor), CORBEL_FLOAT32, 2, dims.data(), nullptr,
                            static_cast<size_t>(16 * batch)},
                           x);
    session.setOutputMemory(0, y);
  }

  void expectOneGraphAndNothingElse(Session &session) const {
    Activity activity = watch(gpu, [&] { session.run(); });
    EXPECT_EQ(activity.calls, (Calls{{"launchGraph", 1}, {"synchronize", 1}}));
    EXPECT_EQ(activity.allocations, 0U);
  }

  const GPU &gpu = device(1);
  const runtime::gpu::Library &library = gpu.library;
  GPUBuilder b{pathOf("m"), GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Emulated, GPUs, testing::Values(cuda, hip), nameOfSetting);

//===--- Graphs ---------------------------------------------------------------------------===//

TEST_P(GPUs, RepeatARunAsOneGraphWithNoAllocation) {
  Session session(loadAffine());
  Activity first = watch(gpu, [&] { checkAffine(session, 9); });
  EXPECT_THAT(first.calls, AllOf(Contains(Pair("launch", 3)), Not(Contains(Key("beginCapture")))));
  EXPECT_GT(first.allocations, 0U);
  for (int64_t batch : {9, 2, 2, 5, 5})
    checkAffine(session, batch);

  // Each time, the tensors lie elsewhere in the host's memory, and hold other values.
  std::vector<std::vector<float>> tensors;
  for (int64_t batch : {5, 9, 2, 9, 5}) {
    tensors.push_back(rows(batch, static_cast<float>(tensors.size())));
    session.setInput(0, CORBEL_FLOAT32, Dims{batch, 4}, bytesOf(tensors.back()));
    std::vector<float> y(batch * 4);
    session.setOutputBuffer(0, std::as_writable_bytes(std::span(y)));
    session.run();
    EXPECT_EQ(y, affineOf(tensors.back()));
    expectOneGraphAndNothingElse(session);
    tensors.push_back(std::move(y));
  }
}

TEST_P(GPUs, RunAtAnyBatchAsMemoryGrows) {
  Session session(loadAffine());
  // The largest outgrows the pinned memory, in which the earlier graphs have their transfers.
  for (int64_t batch : {3, 3, 3, 0, 0, 0, 1, 2100, 3, 3, 3})
    checkAffine(session, batch, static_cast<float>(batch));
}

TEST_P(GPUs, BuildNoGraphForWhatIsNeverRepeated) {
  Session session(loadAffine());
  Activity activity = watch(gpu, [&] {
    for (int64_t batch = 20; batch > 0; --batch)
      checkAffine(session, batch);
  });
  EXPECT_THAT(activity.calls, Not(Contains(Key("beginCapture"))));
}

TEST_P(GPUs, KeepABoundedNumberOfGraphs) {
  Session session(loadAffine());
  Activity activity = watch(gpu, [&] {
    for (int64_t batch = 70; batch > 0; --batch)
      for (int repeat = 0; repeat < 2; ++repeat)
        checkAffine(session, batch);
  });
  EXPECT_THAT(activity.calls,
              AllOf(Contains(Pair("instantiate", 70)), Contains(Pair("destroyGraph", 70)),
                    Contains(Pair("destroyGraphExec", 70 - 64))));
}

TEST_P(GPUs, ReplayALoopAsAGraphForEachWait) {
  b.addCountingLoop();
  Session session(load());
  auto run = [&](int64_t trips) {
    session.setInput(0, CORBEL_INT64, {}, std::as_bytes(std::span(&trips, 1)));
    Activity activity = watch(gpu, [&] { session.run(); });
    std::vector<float> list = floatsOf(session.output(0));
    EXPECT_EQ(std::ssize(list), trips);
    for (size_t trip = 0; trip < list.size(); ++trip)
      EXPECT_EQ(list[trip], static_cast<float>(2 * trip + 2));
    return activity;
  };
  // One reads the count. A long loop is not held back whole.
  for (auto [trips, graphs] : {std::pair<int64_t, size_t>{7, 2}, {1500, 3}}) {
    for (int warmUp = 0; warmUp < 3; ++warmUp)
      run(trips);
    Activity activity = run(trips);
    EXPECT_EQ(activity.calls, (Calls{{"launchGraph", graphs}, {"synchronize", graphs}}));
    EXPECT_EQ(activity.allocations, 0U);
  }
}

TEST_P(GPUs, ReportAFaultFromAGraphAndCarryOn) {
  b.addLookup();
  Session session(load());
  Dims ids = {2, 0};
  session.setInput(0, CORBEL_INT64, Dims{2}, bytesOf(ids));
  for (int round = 0; round < 3; ++round) {
    ids[1] = 3;
    EXPECT_THAT([&] { session.run(); }, fails(CORBEL_ERROR_FAULT, "an index is too large"));
    ids[1] = -1;
    EXPECT_THAT([&] { session.run(); }, fails(CORBEL_ERROR_FAULT, "an index is negative"));
    ids[1] = 1;
    expectOneGraphAndNothingElse(session);
    EXPECT_THAT(floatsOf(session.output(0)), ElementsAre(30, 20));
  }
}

TEST_P(GPUs, DoWithoutGraphsThatCannotBeBuilt) {
  Session session(loadAffine());
  auto &instantiate = const_cast<runtime::gpu::Library &>(library).instantiate;
  auto working = std::exchange(instantiate, [](auto...) { return Status::OutOfMemory; });
  Activity activity = watch(gpu, [&] {
    for (int run = 0; run < 8; ++run)
      checkAffine(session, 2, static_cast<float>(run));
  });
  instantiate = working;
  EXPECT_THAT(activity.calls,
              AllOf(Contains(Pair("launch", 3 * (8 + 3))), Contains(Pair("instantiate", 3))));
}

//===--- The caller's stream and memory ---------------------------------------------------===//

TEST_P(GPUs, FollowTheCallersStreamAndUseItsPointers) {
  Model model = loadAffine();
  runtime::gpu::Stream created = nullptr;
  runtime::gpu::DevicePointer block = 0;
  void *pinned = nullptr;
  call(library.createStream, &created, runtime::gpu::StreamFlags::NonBlocking);
  call(library.allocate, &block, 96);
  call(library.allocatePinned, &pinned, 48, 0);
  {
    Session session(model);
    float first = 0;
    for (runtime::gpu::Stream stream : {created, runtime::gpu::Stream()}) {
      session.setStream(stream);
      for (int run = 0; run < 3; ++run) {
        // A new handle each time, as a binding to another language would make.
        Memory x(model, std::bit_cast<void *>(block), 48);
        Memory y(model, std::bit_cast<void *>(block + 48), 48);
        bindAffine(session, 3, x, y);
        // The emulator does a stream's work only when that is waited for.
        std::vector<float> values = rows(3, ++first);
        std::ranges::copy(values, static_cast<float *>(pinned));
        call(library.upload, block, pinned, 48, stream);
        Activity activity = watch(gpu, [&] { session.enqueue(); });
        call(library.download, pinned, block + 48, 48, stream);
        call(library.synchronize, stream);
        EXPECT_THAT(std::span(static_cast<float *>(pinned), 12),
                    testing::ElementsAreArray(affineOf(values)));
        if (first > 2) {
          EXPECT_EQ(activity.calls, (Calls{{"launchGraph", 1}}));
          EXPECT_EQ(activity.allocations, 0U);
        }
      }
    }
  }
  call(library.destroyStream, created);
  call(library.free, block);
  call(library.freePinned, pinned);
}

TEST_P(GPUs, ChainRunsWithoutWaiting) {
  Model model = loadAffine();
  Session session(model);
  Memory state(model, 32), next(model, 32);
  std::vector<float> expected = rows(2);
  state.write(bytesOf(expected));
  Activity activity = watch(gpu, [&] {
    for (int step = 0; step < 7; ++step) {
      bindAffine(session, 2, state, next);
      session.enqueue();
      std::swap(state, next);
      expected = affineOf(expected);
    }
  });
  EXPECT_THAT(activity.calls, Not(Contains(Key("synchronize"))));
  session.wait();
  EXPECT_EQ(floatsIn(state, 8), expected);

  // A session that goes away finishes its work first.
  bindAffine(session, 2, state, next);
  session.enqueue();
  session = Session(model);
  EXPECT_EQ(floatsIn(next, 8), affineOf(expected));

  // With tensors on the host, there is no going on without waiting.
  session.setInput(0, CORBEL_FLOAT32, Dims{2, 4}, bytesOf(expected));
  session.enqueue();
  EXPECT_EQ(floatsOf(session.output(0)), affineOf(expected));
}

TEST_P(GPUs, ReportTheFaultOfAnEnqueuedRunOnce) {
  b.addLookup();
  Model model = load();
  Session session(model);
  Memory ids(model, 8), values(model, 4);
  Dims one = {1};
  ids.write(bytesOf(Dims{5}));
  session.setInputMemory(0, {sizeof(corbel_tensor), CORBEL_INT64, 1, one.data(), nullptr, 8}, ids);
  session.setOutputMemory(0, values);
  session.enqueue();
  EXPECT_THAT([&] { session.wait(); }, fails(CORBEL_ERROR_FAULT, "an index is too large"));
  session.wait();
  ids.write(bytesOf(one));
  session.run();
  EXPECT_THAT(floatsIn(values, 1), ElementsAre(20));
}

TEST_P(GPUs, RefusePointersThatCannotServe) {
  Model model = loadAffine();
  Memory memory(model, 64);
  auto *start = static_cast<std::byte *>(memory.pointer());
  auto wrapping = [&](void *pointer, size_t bytes) {
    return [=, &model] { Memory(model, pointer, bytes); };
  };
  alignas(16) std::array<std::byte, 16> onHost{};
  EXPECT_THAT(wrapping(onHost.data(), 16),
              fails(CORBEL_ERROR_ARGUMENT, "the first of the 16 bytes"));
  EXPECT_THAT(wrapping(start, 65), fails(CORBEL_ERROR_ARGUMENT, "the last of the 65 bytes"));
  EXPECT_THAT(wrapping(start + 4, 16), fails(CORBEL_ERROR_ARGUMENT, "not aligned to 16 bytes"));
  EXPECT_THAT(wrapping(start, SIZE_MAX), fails(CORBEL_ERROR_ARGUMENT, "there cannot be"));
  EXPECT_THAT(wrapping(nullptr, 16), fails(CORBEL_ERROR_ARGUMENT, "is null"));
  std::unique_ptr<runtime::Allocation> elsewhere = device(0).allocate(16);
  EXPECT_THAT(wrapping(elsewhere->pointer(), 16),
              fails(CORBEL_ERROR_ARGUMENT, ":0, and the model is on " + gpu.name));

  Session session(model);
  Memory overlapping(model, start + 16, 32);
  bindAffine(session, 2, memory, overlapping);
  EXPECT_THAT([&] { session.run(); }, fails(CORBEL_ERROR_TENSOR, "overlap in memory"));
}

//===--- Threads, lifetimes and limits ----------------------------------------------------===//

TEST_P(GPUs, ServeManyThreadsAndLeaveEachAsItWas) {
  void *standIn =
      dlopen(std::getenv(isCUDA() ? "CORBEL_CUDA_LIBRARY" : "CORBEL_HIP_LIBRARY"), RTLD_NOW);
  auto getCurrent = reinterpret_cast<Status (*)(uint64_t *)>(
      dlsym(standIn, isCUDA() ? "cuCtxGetCurrent" : "hipGetDevice"));
  auto current = [&] {
    uint64_t value = 0;
    EXPECT_EQ(getCurrent(&value), Status::Success);
    return value;
  };

  std::vector<Session> sessions;
  {
    Model model = loadAffine();
    for (int count = 0; count < 3; ++count)
      sessions.emplace_back(model);
  }
  // Each session, and with the last of them the model, ends on a thread that did not make it.
  std::vector<std::jthread> callers;
  callers.reserve(sessions.size());
  for (Session &made : sessions)
    callers.emplace_back([&] {
      GPU::Scope other(device(0));
      uint64_t before = current();
      {
        Session session = std::move(made);
        for (int run = 0; run < 30; ++run)
          checkAffine(session, run / 3, static_cast<float>(run));
      }
      EXPECT_EQ(current(), before);
    });
  callers.clear();
  EXPECT_EQ(current(), 0U);
}

TEST_P(GPUs, GiveBackAllThatTheyTook) {
  b.addAffine();
  Calls calls = watch(gpu, [&] {
                  Model model = load();
                  for (uint64_t flags : {uint64_t(), CORBEL_SESSION_TIMING}) {
                    Session session(model, {.flags = flags});
                    for (int64_t batch : {1, 1, 1, 4, 4, 4})
                      checkAffine(session, batch);
                  }
                }).calls;
  for (auto [take, give] : {std::pair{"allocate", "free"},
                            {"allocatePinned", "freePinned"},
                            {"createEvent", "destroyEvent"},
                            {"endCapture", "destroyGraph"},
                            {"instantiate", "destroyGraphExec"}})
    EXPECT_THAT(calls[take], AllOf(testing::Gt(0U), calls[give])) << take;
  EXPECT_EQ(calls["destroyStream"], 2U);
  EXPECT_EQ(calls["unloadModule"], 1U);
}

TEST_P(GPUs, TimeARunByPartAndByStep) {
  Model model = loadAffine();
  Session timed(model, {.flags = CORBEL_SESSION_TIMING});
  EXPECT_THAT([&] { timed.timing(); }, fails(CORBEL_ERROR_ARGUMENT, "run the session first"));
  for (int64_t launches : {3, 1, 1}) {
    checkAffine(timed, 5);
    EXPECT_EQ(timed.timing().launches, launches);
  }
  EXPECT_EQ(watch(gpu, [&] { checkAffine(timed, 5); }).calls, (Calls{{"upload", 1},
                                                                     {"launchGraph", 1},
                                                                     {"download", 2},
                                                                     {"recordEvent", 4},
                                                                     {"synchronize", 1},
                                                                     {"getElapsedTime", 3}}));

  // A clock by which everything takes a second.
  Session both(model, {.flags = CORBEL_SESSION_TIMING | CORBEL_SESSION_PROFILE});
  auto &clock = const_cast<runtime::gpu::Library &>(library).getElapsedTime;
  auto real = std::exchange(clock, [](float *milliseconds, auto, auto) {
    *milliseconds = 1000;
    return Status::Success;
  });
  for (Session *session : {&timed, &both, &both, &both})
    checkAffine(*session, 5);
  clock = real;
  EXPECT_EQ(timed.timing().kernel_seconds, 1);
  EXPECT_GE(timed.timing().copy_seconds, 2);
  EXPECT_EQ(both.timing().kernel_seconds, 3);
  for (size_t step = 0; step < 3; ++step)
    EXPECT_EQ(both.profile(step).seconds, 1);
}

TEST_P(GPUs, RefuseWhatDoesNotFitAndCarryOn) {
  b.addAffine();
  uint32_t batch = b.entry.inputs[0]->dims[0];
  uint32_t extra = b.apply(ShapeOp::Add, batch, b.constant(-1));
  b.copy(b.weight({}), b.temporary(b.apply(ShapeOp::Mul, extra, b.constant(int64_t{1} << 40))),
         b.constant(0));
  Session session(load());
  EXPECT_THAT([&] { checkAffine(session, 2); },
              fails(CORBEL_ERROR_RESOURCES,
                    "TiB are needed, and " + gpu.name + " has 16.0 GiB free of 16.0 GiB; "));
  checkAffine(session, 1);
}

TEST_P(GPUs, RefuseAGridBeyondTheLimit) {
  // HIP counts the threads, of which a workgroup has four.
  b.addAffine();
  b.launch("increment", {0, 1}, {b.constant(0)}, b.constant(int64_t{1} << (isCUDA() ? 31 : 30)));
  Session session(load());
  EXPECT_THAT(
      [&] { checkAffine(session, 1); },
      fails(CORBEL_ERROR_TENSOR, isCUDA() ? "2147483648 work items" : "4294967296 threads"));
}

TEST_P(GPUs, RefuseDamagedKernels) {
  b.addAffine().variant.kernels[1]->symbol = "absent";
  EXPECT_THAT([&] { load(); }, fails(CORBEL_ERROR_ARTIFACT, "lacks the kernel \"absent\""));
  GPUBuilder other(pathOf("other"), GetParam());
  other.addAffine().variant.kernels[0]->workgroupSize = 1025;
  EXPECT_THAT([&] { Model(other.finish()); }, fails(CORBEL_ERROR_ARTIFACT, "not 1 to 1024"));
}

} // namespace
} // namespace corbel::test
