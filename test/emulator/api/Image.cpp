// The rules by which an image fits a chip and a driver.

#include "test/emulator/api/Image.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/xxhash.h"
#include "llvm/TargetParser/TargetParser.h"

using namespace llvm;

namespace corbel::emulator {

using ELFFile = object::ELF64LEFile;

template <typename T> static T orRefuse(Expected<T> value) {
  if (!value)
    throw Refusal{Status::InvalidImage, toString(value.takeError())};
  return std::move(*value);
}

static bool isELF(const void *bytes) {
  return std::strncmp(static_cast<const char *>(bytes), ELF::ElfMagic, 4) == 0;
}

/// An image comes without a length. Linkers put one of the two tables of headers last.
static StringRef extentOfELF(const void *bytes) {
  ELF::Elf64_Ehdr header;
  std::memcpy(&header, bytes, sizeof header);
  return {static_cast<const char *>(bytes),
          std::max(header.e_shoff + header.e_shnum * header.e_shentsize,
                   header.e_phoff + header.e_phnum * header.e_phentsize)};
}

static std::string hashOf(StringRef bytes) {
  return utohexstr(xxh3_64bits(bytes), /*LowerCase=*/true, /*Width=*/16);
}

/// The PTX ISA that came with a release of CUDA.
static Version newestPTX(Version cuda) {
  if (cuda.major <= 10)
    return {6, cuda.minor + 3};
  bool lags = cuda.major == 12 && cuda.minor >= 6;
  return {cuda.major - 4, cuda.minor - lags};
}

static Image readPTX(StringRef text, const Chip &chip, Version cuda) {
  auto after = [&](StringRef directive) { return text.split(directive).second; };
  unsigned sm = 0;
  require(!after(".target sm_").consumeInteger(10, sm) && !after(".version ").empty(),
          Status::InvalidImage, "the image is neither a cubin nor PTX");
  require(Version::parse(after(".version ")) <= newestPTX(cuda), Status::UnsupportedPTXVersion);
  require(sm <= chip.generation, Status::InvalidPTX);
  Image image{"ptx", concat("sm_", sm), hashOf(text)};
  while (!(text = after(".entry ")).empty())
    image.kernels[text.split('(').first.trim().str()];
  return image;
}

static Image readCubin(StringRef bytes, const Chip &chip, Version cuda) {
  std::string aligned = bytes.str();
  ELFFile file = orRefuse(ELFFile::create(aligned));
  const auto &header = file.getHeader();
  require(header.e_machine == ELF::EM_CUDA, Status::InvalidImage, "the image is not a cubin");
  bool isOldFormat = header.e_ident[ELF::EI_ABIVERSION] < 8;
  unsigned sm = (header.e_flags >> (isOldFormat ? 0 : 8)) & 0xFF;
  // A driver takes the cubins of any toolkit of its own major version, or an older one.
  if (StringRef release = bytes.split("tools, release ").second; !release.empty())
    require(Version::parse(release).major <= cuda.major, Status::InvalidImage);
  require(sm / 10 == chip.generation / 10 && sm <= chip.generation, Status::NoBinaryForGPU);

  Image image{"cubin", concat("sm_", sm), hashOf(bytes)};
  for (const auto &section : orRefuse(file.sections()))
    if (StringRef name = orRefuse(file.getSectionName(section)); name.consume_front(".text."))
      image.kernels[name.str()];
  return image;
}

Image Image::readCUDA(const void *bytes, const Chip &chip, Version cuda) {
  return isELF(bytes) ? readCubin(extentOfELF(bytes), chip, cuda)
                      : readPTX(static_cast<const char *>(bytes), chip, cuda);
}

std::string targetIdOf(const Chip &chip) {
  unsigned features = AMDGPU::getArchAttrAMDGCN(AMDGPU::parseArchAMDGCN(chip.name));
  return concat(chip.name, features & AMDGPU::FEATURE_SRAMECC ? ":sramecc+" : "",
                features & AMDGPU::FEATURE_XNACK ? ":xnack-" : "");
}

/// Empty for gfx908 and gfx90a, which belong to none.
static std::string genericFamilyOf(const Chip &chip) {
  if (chip.has("gfx940-insts"))
    return "gfx9-4-generic";
  if (chip.has("mai-insts"))
    return "";
  if (chip.generation == 10)
    return chip.has("gfx10-3-insts") ? "gfx10-3-generic" : "gfx10-1-generic";
  return concat("gfx", chip.generation, "-generic");
}

static void readMetadataNote(const ELFFile &file, msgpack::Document &document) {
  for (const auto &segment : orRefuse(file.program_headers())) {
    if (segment.p_type != ELF::PT_NOTE)
      continue;
    Error error = Error::success();
    for (const auto &note : file.notes(segment, error))
      if (note.getType() == ELF::NT_AMDGPU_METADATA)
        document.readFromBlob(note.getDescAsStringRef(segment.p_align), /*Multi=*/false);
    consumeError(std::move(error));
  }
  require(document.getRoot().isMap(), Status::InvalidImage, "the code object has no metadata");
}

static Image::Metadata readKernel(msgpack::MapDocNode &kernel) {
  Image::Metadata metadata;
  metadata.mostThreads = kernel[".max_flat_workgroup_size"].getUInt();
  metadata.sharedBytes = kernel[".group_segment_fixed_size"].getUInt();
  for (msgpack::DocNode &node : kernel[".args"].getArray(/*Convert=*/true)) {
    msgpack::MapDocNode &argument = node.getMap();
    if (!argument[".value_kind"].getString().starts_with("hidden_"))
      metadata.arguments.push_back({static_cast<unsigned>(argument[".offset"].getUInt()),
                                    static_cast<unsigned>(argument[".size"].getUInt())});
  }
  return metadata;
}

Image Image::readHIP(const void *bytes, const Chip &chip, Version rocm) {
  require(isELF(bytes), Status::InvalidImage, "the image is not an ELF file");
  std::string aligned = extentOfELF(bytes).str();
  ELFFile file = orRefuse(ELFFile::create(aligned));
  const auto &header = file.getHeader();
  require(header.e_machine == ELF::EM_AMDGPU && header.e_type == ELF::ET_DYN, Status::InvalidImage,
          "the image is not a linked code object");
  unsigned newest =
      rocm >= Version{6, 3} ? ELF::ELFABIVERSION_AMDGPU_HSA_V6 : ELF::ELFABIVERSION_AMDGPU_HSA_V5;
  require(header.e_ident[ELF::EI_ABIVERSION] <= newest, Status::NoBinaryForGPU);

  msgpack::Document document;
  readMetadataNote(file, document);
  msgpack::MapDocNode &root = document.getRoot().getMap();
  auto [target, settings] = root["amdhsa.target"].getString().split("--").second.split(':');
  require(target == chip.name || target == genericFamilyOf(chip), Status::NoBinaryForGPU);
  for (StringRef wanted : split(settings, ':'))
    require(StringRef(targetIdOf(chip)).contains(wanted), Status::NoBinaryForGPU);

  Image image{"hsaco", target.str(), hashOf(aligned)};
  for (msgpack::DocNode &kernel : root["amdhsa.kernels"].getArray(/*Convert=*/true))
    image.kernels[kernel.getMap()[".name"].getString().str()] = readKernel(kernel.getMap());
  return image;
}

} // namespace corbel::emulator
