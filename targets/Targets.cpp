// Every target that is built in.

#include "targets/Targets.h"

#include "targets/cpu/CPUTarget.h"

void corbel::registerAllTargets() { cpu::registerTarget(); }
