// An artifact, mapped into memory and checked.

#include "runtime/artifact/ArtifactFile.h"

#include "runtime/artifact/Validate.h"
#include "runtime/drivers/cpu/KernelABI.h"
#include "runtime/support/Error.h"

#include <cstring>
#include <utility>

namespace corbel::artifact {

using runtime::Error;

static Error damaged(const std::string &name, std::string_view cause) {
  return Error(CORBEL_ERROR_ARTIFACT, name, " is damaged: ", cause, "; copy or compile it again");
}

static Error notAnArtifact(const std::string &name, std::string_view content) {
  if (content.empty())
    return Error(CORBEL_ERROR_ARTIFACT, name, " is empty, not a Corbel artifact");
  if (content.starts_with("version https://git-lfs"))
    return Error(CORBEL_ERROR_ARTIFACT, name,
                 " is a Git LFS pointer, not the artifact; run `git lfs pull`");
  // An ONNX file starts with the tag of its ir_version.
  bool looksLikeONNX = content.starts_with('\x08') || name.ends_with(".onnx");
  return Error(CORBEL_ERROR_ARTIFACT, name, " is not a Corbel artifact",
               looksLikeONNX ? "; if it is an ONNX model, run `corbel compile` on it first"
                             : ", or its start is damaged");
}

static void checkVersion(const std::string &name, const char *what, uint32_t found,
                         uint32_t known) {
  if (found > known)
    throw Error(CORBEL_ERROR_VERSION, name, " comes from a newer Corbel: it has ", what,
                " version ", found, ", and this runtime reads up to ", known,
                "; upgrade the runtime, or compile the model again");
  if (found == 0)
    throw damaged(name, runtime::concat("its ", what, " version is 0"));
}

ArtifactFile::ArtifactFile(const std::string &path, bool checkWeights, bool prefersDecoder)
    : mapping(platform::Mapping::openFile(path)) {
  std::string name = runtime::printable(path);
  readHeader(name);
  try {
    readTable();
    checkSections(checkWeights);
  } catch (const Error &error) {
    throw damaged(name, error.what());
  }
  if (!prefersDecoder || !fileTable.decoder)
    return;
  uint32_t decoder = std::exchange(fileTable.decoder->entryPoint, 0);
  std::swap(fileTable.entryPoints.front(), fileTable.entryPoints[decoder]);
  for (const auto &variant : fileTable.variants)
    std::swap(variant->plans.front(), variant->plans[decoder]);
}

void ArtifactFile::readHeader(const std::string &name) {
  std::string_view content(reinterpret_cast<const char *>(mapping.bytes().data()), size());
  std::string_view expected(magic.data(), magic.size());
  if (content.empty() || !expected.starts_with(content.substr(0, magic.size())))
    throw notAnArtifact(name, content);
  if (size() < sizeof(Header))
    throw Error(CORBEL_ERROR_ARTIFACT, name, " is truncated: it ends within its header");

  std::memcpy(&fileHeader, content.data(), sizeof(Header));
  checkVersion(name, "format", fileHeader.formatVersion, formatVersion);
  if (fileHeader.headerChecksum != checksum(fileHeader))
    throw damaged(name, "its header fails its checksum");
  checkVersion(name, "kernel ABI", fileHeader.kernelABIVersion, CORBEL_KERNEL_ABI_VERSION);

  uint64_t end = 0;
  if (fileHeader.tableOffset % sectionAlignment != 0 ||
      fileHeader.tableSize >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      __builtin_add_overflow(fileHeader.tableOffset, fileHeader.tableSize, &end))
    throw damaged(name, "its table is out of place");
  if (size() < end)
    throw Error(CORBEL_ERROR_ARTIFACT, name, " is truncated: it has ", size(), " of ", end,
                " bytes; copy or compile it again");
  if (size() > end)
    throw damaged(name, runtime::concat(size() - end, " bytes follow its end"));
}

void ArtifactFile::readTable() {
  std::span table = bytes({fileHeader.tableOffset, fileHeader.tableSize});
  if (checksum(table) != fileHeader.tableChecksum)
    throw Error(CORBEL_ERROR_ARTIFACT, "its table fails its checksum");

  constexpr unsigned maxDepth = 64; // FlatBuffers' default.
  size_t maxTables = table.size() / sizeof(flatbuffers::soffset_t);
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t *>(table.data()), table.size(),
                                 maxDepth, maxTables);
  if (!VerifyArtifactBuffer(verifier))
    throw Error(CORBEL_ERROR_ARTIFACT, "its table is malformed");
  GetArtifact(table.data())->UnPackTo(&fileTable);
  validate(fileTable, fileHeader.tableOffset);
}

void ArtifactFile::checkSections(bool checkWeights) const {
  for (const Section &section : fileTable.sections) {
    bool isWeights = section.kind() == SectionKind::Weights;
    if ((checkWeights || !isWeights) && checksum(bytes(section.extent())) != section.checksum())
      throw Error(CORBEL_ERROR_ARTIFACT,
                  isWeights ? "its weights fail their checksum" : "its code fails its checksum");
  }
}

} // namespace corbel::artifact
