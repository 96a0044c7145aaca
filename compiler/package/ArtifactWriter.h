// Writes an artifact, one weight or piece of code at a time. Free of LLVM.

#pragma once

#include "runtime/artifact/Format.h"
#include "runtime/platform/AtomicFile.h"

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace corbel {

/// The same calls give the same bytes. Nothing appears at the path until finish() succeeds.
///
///     ArtifactWriter writer("model.corbel");
///     buffer.extent = writer.addWeight(packed);
///     variant.code = writer.addCode(sharedObject);
///     if (!writer.finish(std::move(table)))
///       report(writer.error());
///
/// As with a stream, the first failure is kept and later calls do nothing. Not thread-safe.
class ArtifactWriter {
public:
  explicit ArtifactWriter(const std::string &path);

  /// Writes a weight, unless an identical one is there already, and returns where it lies.
  artifact::Extent addWeight(std::span<const std::byte> bytes);

  /// Writes a variant's code and returns the index of its section.
  uint32_t addCode(std::span<const std::byte> bytes);

  /// Fills in the table's sections, validates it as the runtime will, and publishes the file.
  [[nodiscard]] bool finish(artifact::ArtifactT table);

  bool failed() const { return !failure.empty(); }
  const std::string &error() const { return failure; }

private:
  template <typename Action> void attempt(Action action);
  void beginSection(artifact::SectionKind kind);
  artifact::Extent appendToSection(std::span<const std::byte> bytes);

  std::optional<platform::AtomicFile> file;
  std::vector<artifact::Section> sections;
  /// Of the last section.
  std::optional<artifact::RunningChecksum> sectionChecksum;
  std::unordered_multimap<uint64_t, artifact::Extent> weightsByChecksum;
  std::string failure;
};

} // namespace corbel
