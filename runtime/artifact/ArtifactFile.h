// An artifact, mapped into memory and checked.

#pragma once

#include "runtime/artifact/Format.h"
#include "runtime/platform/Memory.h"

namespace corbel::artifact {

class ArtifactFile {
public:
  /// Throws a runtime::Error that names the path. Afterwards, every index in the table is valid.
  /// With `prefersDecoder`, a decoder is made the first entry point, which is the one that runs.
  ArtifactFile(const std::string &path, bool checkWeights, bool prefersDecoder = false);

  const Header &header() const { return fileHeader; }
  const ArtifactT &table() const { return fileTable; }
  uint64_t size() const { return mapping.bytes().size(); }

  std::span<const std::byte> bytes(const Extent &extent) const {
    return mapping.bytes().subspan(extent.offset(), extent.size());
  }
  std::span<const std::byte> code(const VariantT &variant) const {
    return bytes(fileTable.sections[variant.code].extent());
  }
  /// Empty if the variant has none.
  std::span<const std::byte> binary(const VariantT &variant) const {
    return variant.binary < 0 ? std::span<const std::byte>()
                              : bytes(fileTable.sections[variant.binary].extent());
  }

private:
  void readHeader(const std::string &name);
  void readTable();
  void checkSections(bool checkWeights) const;

  platform::Mapping mapping;
  Header fileHeader{};
  ArtifactT fileTable;
};

} // namespace corbel::artifact
