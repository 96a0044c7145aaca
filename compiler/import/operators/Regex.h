// Compiles a regular expression in RE2's syntax for the runtime's matcher.

#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace corbel::importer {

/// The integers of runtime/host/RegexProgram.h. Fails on a pattern that is malformed or too large.
std::vector<int64_t> compileRegex(std::string_view pattern);

} // namespace corbel::importer
