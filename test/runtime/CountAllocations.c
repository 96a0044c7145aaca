// Preloaded into a program, it counts the calls of malloc and mmap and prints that at the end.

#include <stdio.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

static _Atomic size_t allocations;

// NOLINTBEGIN(*reserved-*identifier,readability-identifier-naming,performance-no-int-to-ptr): the C
// library's names.
void *__libc_malloc(size_t size);

void *malloc(size_t size) { return ++allocations, __libc_malloc(size); }
void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
  ++allocations;
  return (void *)syscall(SYS_mmap, address, size, protection, flags, file, offset);
}
// NOLINTEND(*reserved-*identifier,readability-identifier-naming,performance-no-int-to-ptr)

__attribute__((destructor)) static void report(void) { fprintf(stderr, "%zu\n", allocations); }
