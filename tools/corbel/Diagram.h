// `corbel inspect --svg`: each variant's fused graph, beside its memory plan.

#pragma once

#include "runtime/artifact/ArtifactFile.h"
#include "runtime/executor/Signature.h"
#include "tools/corbel/Commands.h"

namespace corbel::cli {

/// `dims` may also give sizes that depend on data.
void writeDiagram(const std::string &path, const artifact::ArtifactFile &file,
                  const runtime::Signature &signature, const Dims &dims);

} // namespace corbel::cli
