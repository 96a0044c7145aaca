// Every target that is built in.

#pragma once

namespace corbel {

/// Call once, before creating a target.
void registerAllTargets();

} // namespace corbel
