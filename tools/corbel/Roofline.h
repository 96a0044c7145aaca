// The least time in which a device could do some arithmetic and move some bytes.

#pragma once

#include "runtime/executor/Model.h"
#include "tools/corbel/Commands.h"

#include <map>

namespace corbel::cli {

class Roofline {
public:
  /// Measures what the options do not give, as far as the device allows.
  Roofline(const runtime::Model &model, unsigned threads, const Options &options);

  /// Whether both the peak and the bandwidth are known.
  bool isComplete() const { return flops.source && bandwidthSource; }

  /// Bytes a second, for data that is among the last `workingSet` bytes that were used.
  double bandwidth(uint64_t workingSet);

  /// A source is "measured", "given", or null for a rate that is not known.
  struct {
    double perSecond = 0;
    const char *source = nullptr;
  } flops;
  const char *bandwidthSource = nullptr;
  /// Those that have been asked for, by working set. One that serves for all sizes is at 0.
  std::map<uint64_t, double> bandwidths;

private:
  unsigned threads;
};

} // namespace corbel::cli
