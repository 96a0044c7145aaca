// Prints the float32 operations per second that some threads reach together on multiply-adds alone,
// with the widest vectors that this CPU has, or with AVX2's at most.

#include "tools/corbel/Peaks.h"

#include <cstdio>
#include <cstdlib>
#include <string_view>

int main(int argc, char **argv) {
  bool isHeldToAvx2 = argc == 3 && argv[2] == std::string_view("avx2");
  long threadCount = argc == 2 || isHeldToAvx2 ? std::strtol(argv[1], nullptr, 10) : 0;
  if (threadCount < 1 || threadCount > 1024) {
    std::fputs("usage: corbel-fma-peak THREADS [avx2]\n", stderr);
    return 2;
  }
  std::printf("%.0f\n", corbel::cli::measurePeakFlops(threadCount, isHeldToAvx2));
}
