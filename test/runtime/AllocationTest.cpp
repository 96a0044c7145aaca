// A repeat call allocates nothing. This program replaces malloc and mmap to count them.

#include "test/runtime/Fixtures.h"

#include <atomic>
#include <sys/syscall.h>
#include <unistd.h>

static std::atomic<size_t> allocations = 0;

// NOLINTBEGIN(*reserved-*identifier,readability-identifier-naming): the C library's names.
extern "C" {
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

void *malloc(size_t size) noexcept { return ++allocations, __libc_malloc(size); }
void *calloc(size_t count, size_t size) noexcept {
  return ++allocations, __libc_calloc(count, size);
}
void *realloc(void *memory, size_t size) noexcept {
  return ++allocations, __libc_realloc(memory, size);
}
void *aligned_alloc(size_t alignment, size_t size) noexcept {
  return ++allocations, __libc_memalign(alignment, size);
}
void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) noexcept {
  ++allocations;
  return std::bit_cast<void *>(syscall(SYS_mmap, address, size, protection, flags, file, offset));
}
}
// NOLINTEND(*reserved-*identifier,readability-identifier-naming)

namespace corbel::test {
namespace {

using Allocations = TestWithFiles;

TEST_F(Allocations, NoneInARepeatCall) {
  Model model(affine());
  std::vector<float> x(4 * 50000);
  std::vector<std::byte> y(bytesOf(x).size());
  for (size_t threads : {1, 3}) {
    Session session(model, {.threads = threads, .flags = CORBEL_SESSION_PROFILE});
    auto countInEveryKindOfCall = [&] {
      size_t before = allocations;
      for (int64_t batch : {7, 50000, 0, 1}) {
        session.setInput(model.findInput("x"), CORBEL_FLOAT32, std::array<int64_t, 2>{batch, 4},
                         bytesOf(x).first(batch * 16));
        session.setOutputBuffer(0, y);
        session.run();
        session.setOutputBuffer(0, {});
        session.run();
        session.setInput(0, session.output(0));
        session.run();
        session.profile(0);
      }
      return allocations - before;
    };
    EXPECT_GT(countInEveryKindOfCall(), 0U);
    for (int round = 0; round < 10; ++round)
      EXPECT_EQ(countInEveryKindOfCall(), 0U);
  }
}

TEST_F(Allocations, NoneInARepeatOfALoop) {
  Session session(Model(ModelBuilder(pathOf("m")).addCountingLoop().finish()), {.threads = 2});
  auto count = [&] {
    size_t before = allocations;
    for (int64_t trips : {3, 50000, 0, 700}) {
      session.setInput(0, CORBEL_INT64, {}, std::as_bytes(std::span(&trips, 1)));
      session.run();
    }
    return allocations - before;
  };
  EXPECT_THAT(count(), AllOf(testing::Gt(0U), testing::Lt(2000U)));
  EXPECT_EQ(count(), 0U);
}

} // namespace
} // namespace corbel::test
