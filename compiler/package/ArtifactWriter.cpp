// Writes an artifact, one weight or piece of code at a time.

#include "compiler/package/ArtifactWriter.h"

#include "runtime/artifact/Validate.h"
#include "runtime/drivers/cpu/KernelABI.h"
#include "runtime/support/Alignment.h"
#include "runtime/support/Error.h"

namespace corbel {

using artifact::Extent;
using artifact::SectionKind;

/// Appends zeros up to a multiple of `alignment`, and returns them.
static std::span<const std::byte> pad(platform::AtomicFile &file, uint64_t alignment) {
  static constexpr std::array<std::byte, artifact::sectionAlignment> zeros{};
  auto padding = std::span(zeros).first(runtime::alignUp(file.size(), alignment) - file.size());
  file.append(padding);
  return padding;
}

template <typename Action> void ArtifactWriter::attempt(Action action) {
  if (failed())
    return;
  try {
    action();
  } catch (const runtime::Error &error) {
    bool invalid = error.status == CORBEL_ERROR_ARTIFACT;
    failure = runtime::concat(invalid ? "internal error: invalid artifact: " : "", error.what());
    file.reset();
  }
}

ArtifactWriter::ArtifactWriter(const std::string &path) {
  attempt([&] {
    file.emplace(path);
    file->append(std::array<std::byte, sizeof(artifact::Header)>{});
  });
}

void ArtifactWriter::beginSection(SectionKind kind) {
  pad(*file, artifact::sectionAlignment);
  sections.emplace_back(kind, Extent(file->size(), 0), 0);
  sectionChecksum.emplace();
}

Extent ArtifactWriter::appendToSection(std::span<const std::byte> bytes) {
  sectionChecksum->add(pad(*file, runtime::bufferAlignment));
  Extent extent(file->size(), bytes.size());
  file->append(bytes);
  sectionChecksum->add(bytes);

  artifact::Section &section = sections.back();
  uint64_t start = section.extent().offset();
  section = {section.kind(), Extent(start, file->size() - start), sectionChecksum->value()};
  return extent;
}

Extent ArtifactWriter::addWeight(std::span<const std::byte> bytes) {
  Extent extent;
  if (bytes.empty())
    return extent;
  attempt([&] {
    // The bytes are compared too, because a model could be made to collide.
    uint64_t checksum = artifact::checksum(bytes);
    for (auto [known, end] = weightsByChecksum.equal_range(checksum); known != end; ++known) {
      extent = known->second;
      if (extent.size() == bytes.size() && file->holds(extent.offset(), bytes))
        return;
    }
    if (sections.empty() || sections.back().kind() != SectionKind::Weights)
      beginSection(SectionKind::Weights);
    extent = appendToSection(bytes);
    weightsByChecksum.emplace(checksum, extent);
  });
  return extent;
}

uint32_t ArtifactWriter::addCode(std::span<const std::byte> bytes) {
  auto index = static_cast<uint32_t>(sections.size());
  attempt([&] {
    beginSection(SectionKind::Code);
    appendToSection(bytes);
  });
  return index;
}

bool ArtifactWriter::finish(artifact::ArtifactT table) {
  attempt([&] {
    pad(*file, artifact::sectionAlignment);
    table.sections = sections;
    artifact::validate(table, file->size());

    flatbuffers::FlatBufferBuilder builder;
    builder.Finish(artifact::Artifact::Pack(builder, &table));
    auto bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
    artifact::Header header = {.magic = artifact::magic,
                               .formatVersion = artifact::formatVersion,
                               .kernelABIVersion = CORBEL_KERNEL_ABI_VERSION,
                               .tableOffset = file->size(),
                               .tableSize = bytes.size(),
                               .tableChecksum = artifact::checksum(bytes)};
    header.headerChecksum = artifact::checksum(header);
    file->append(bytes);
    file->write(0, std::as_bytes(std::span(&header, 1)));
    file->commit();
  });
  return !failed();
}

} // namespace corbel
