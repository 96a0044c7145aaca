// The targets gfx900 to gfx12, and their generic families.

#pragma once

namespace corbel::amd {

void registerTarget();

} // namespace corbel::amd
