// Prints the float32 operations per second that some threads reach together on multiply-adds alone.

#include "tools/corbel/Peaks.h"

#include <cstdio>
#include <cstdlib>

int main(int argc, char **argv) {
  long threadCount = argc == 2 ? std::strtol(argv[1], nullptr, 10) : 0;
  if (threadCount < 1 || threadCount > 1024) {
    std::fputs("usage: corbel-fma-peak THREADS\n", stderr);
    return 2;
  }
  std::printf("%.0f\n", corbel::cli::measurePeakFlops(threadCount));
}
