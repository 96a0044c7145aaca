// The links between chips. Each chip has one port out and one in, to a switch that never blocks.
//
// Chips share nothing else, so each is simulated alone up to a collective. This then says when each
// may go on, given when each came to it.

#pragma once

#include "runtime/drivers/npu/Machine.h"
#include "runtime/drivers/npu/simulator/Bandwidth.h"

namespace corbel::npu {

/// Each chip sends `bytes` to every other once it is `ready`. Returns when each has had them all.
std::vector<Cycles> exchange(const Machine &machine, std::span<const Cycles> ready, int64_t bytes);

/// One exchange of the whole tensor or, if that is slower, two of a chip's share of it: to sum the
/// shares, and to hand the sums round. The additions keep up with the links.
std::vector<Cycles> allReduce(const Machine &machine, std::span<const Cycles> ready, int64_t bytes);

} // namespace corbel::npu
