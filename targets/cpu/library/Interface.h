// What a static library shows to C: its header, and the layout of the struct that a run takes.

#pragma once

#include "runtime/executor/Workspace.h"

#include "llvm/ADT/StringRef.h"

namespace corbel::cpu {

/// The text with an underscore for each byte that C does not allow in a name.
std::string toIdentifier(llvm::StringRef text);

struct Interface {
  /// Throws, with the way out, if the model needs what only the runtime has.
  Interface(std::string name, const artifact::EntryPointT &entry,
            const artifact::VariantT &variant);

  std::string header(llvm::StringRef modelFile) const;

  /// Every name in the library starts with this.
  const std::string name;
  const artifact::EntryPointT &entry;
  const artifact::VariantT &variant;
  const artifact::PlanT &plan;

  const runtime::Workspace temporaries;
  /// The calling thread's scratch follows the temporaries.
  uint64_t scratchOffset, scratchBytes;

  /// Every field of the struct has 8 bytes, and these count them. The first three never move.
  enum Field : uint8_t { Workspace, Parallel, Context, FixedFieldCount };
  struct Size {
    uint32_t symbol;
    size_t field;
  };
  std::vector<Size> sizes;
  /// An output's pointer is followed by its dimensions.
  std::vector<size_t> inputs, outputs;
};

} // namespace corbel::cpu
