// What a language model needs of each device's memory, for `corbel inspect`.

#pragma once

#include "tools/corbel/Commands.h"
#include "tools/corbel/Output.h"

namespace corbel::cli {

/// These take an artifact that has a decoder. The cache is for `--batch` sequences of `--seq-len`.
void printFootprint(const artifact::ArtifactT &table, const Options &options);
Json footprintAsJson(const artifact::ArtifactT &table, const Options &options);

} // namespace corbel::cli
