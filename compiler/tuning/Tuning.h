// Lets measured choices overrule a target's cost model.
//
// A choice is two lines of text: the workload, and one of the schedules that the target offers for
// it. A schedule that the target no longer offers is passed over, so no file can make a kernel
// wrong.

#pragma once

#include "compiler/Target.h"

#include <map>

namespace corbel {

/// Schedules, by workload.
using Choices = std::map<std::string, std::string>;

/// Has the module's kernels take these choices. Any other workload takes its `trial`th schedule, or
/// if there are not so many the first, which is the cost model's.
void setTuning(mlir::ModuleOp module, const Choices &choices, size_t trial = 0);

/// The schedule for a workload of `kernel`.
Schedule chooseSchedule(const Target &target, const Workload &work, mlir::func::FuncOp kernel);

/// What a tiled kernel has taken wherever it had a choice, if its module had a tuning.
Choices choicesOf(mlir::func::FuncOp kernel);

} // namespace corbel
