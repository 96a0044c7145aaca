// A machine's description as a TOML file. Only the commands link this: an artifact holds its
// machine encoded.

#pragma once

#include "runtime/drivers/npu/Machine.h"

namespace corbel::npu {

/// A preset, or else the description at that path; the default preset if the text is empty.
/// Throws a runtime::Error with a line for each field that is missing, unknown or impossible.
Machine loadMachine(const std::string &presetOrPath);

/// The same from a description's text. `path` is for messages, and names a machine with no name.
Machine parseMachine(std::string_view text, const std::string &path);

/// A description with comments, to start editing from.
std::string printMachine(const Machine &machine);

} // namespace corbel::npu
