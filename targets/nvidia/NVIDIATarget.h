// The targets sm_75 to sm_120.

#pragma once

namespace corbel::nvidia {

void registerTarget();

} // namespace corbel::nvidia
