// The target for machines of scratchpad tiles. docs/npu.md describes it.

#pragma once

namespace corbel::npu {

void registerTarget();

} // namespace corbel::npu
