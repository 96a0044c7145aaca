// Merges the metadata notes of AMDGPU objects, and links them.

#include "targets/amd/CodeObject.h"

#include "targets/llvm/MachineCode.h"

#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/Object/ELF.h"

using namespace llvm;

namespace corbel::amd {
namespace {

using Types = object::ELF64LE;

constexpr size_t noteAlignment = 4;

/// The section of an object that holds its metadata, which is the only note that LLVM writes.
struct NoteSection {
  static Expected<NoteSection> find(StringRef bytes) {
    auto file = object::ELF64LEFile::create(bytes);
    if (!file)
      return file.takeError();
    auto sections = file->sections();
    if (!sections)
      return sections.takeError();
    for (const Types::Shdr &section : *sections) {
      if (section.sh_type != ELF::SHT_NOTE)
        continue;
      Error error = Error::success();
      auto note = file->notes_begin(section, error);
      if (error)
        return error;
      if (note != file->notes_end() && (*note).getType() == ELF::NT_AMDGPU_METADATA)
        return NoteSection{section, size_t(reinterpret_cast<const char *>(&section) - bytes.data()),
                           (*note).getDescAsStringRef(noteAlignment)};
    }
    return createStringError("internal error: a kernel has no metadata");
  }

  void writeHeader(std::string &object) const {
    std::memcpy(&object[headerOffset], &header, sizeof header);
  }

  Types::Shdr header;
  size_t headerOffset;
  /// MessagePack.
  StringRef metadata;
};

void pad(std::string &bytes) { bytes.resize(alignTo(bytes.size(), noteAlignment)); }

std::string noteOf(StringRef metadata) {
  constexpr char owner[] = "AMDGPU";
  ELF::Elf64_Nhdr header{sizeof owner, uint32_t(metadata.size()), ELF::NT_AMDGPU_METADATA};
  std::string note(reinterpret_cast<const char *>(&header), sizeof header);
  pad(note.append(owner, sizeof owner));
  pad(note.append(metadata));
  return note;
}

/// Lists of kernels are joined. All else, the target and the version, has to agree.
int merge(msgpack::DocNode *known, msgpack::DocNode added, msgpack::DocNode key) {
  if (known->isArray())
    return key.isString() && key.getString() == "amdhsa.kernels" ? int(known->getArray().size())
                                                                 : 0;
  return known->isMap() || *known == added ? 0 : -1;
}

} // namespace

Expected<std::string> linkCodeObject(ArrayRef<std::string> objects) {
  std::vector<std::string> edited = objects;
  msgpack::Document all;
  for (size_t i = 0; i < objects.size(); ++i) {
    Expected<NoteSection> section = NoteSection::find(objects[i]);
    if (!section)
      return section.takeError();
    if (!all.readFromBlob(section->metadata, /*Multi=*/false, merge))
      return createStringError("internal error: the kernels' metadata disagree");
    if (i + 1 < objects.size()) {
      section->header.sh_flags |= ELF::SHF_EXCLUDE;
    } else {
      // The last object's section moves to the end of its file, where it has room for the whole.
      std::string metadata;
      all.writeToBlob(metadata);
      std::string note = noteOf(metadata);
      pad(edited[i]);
      section->header.sh_offset = edited[i].size();
      section->header.sh_size = note.size();
      edited[i] += note;
    }
    section->writeHeader(edited[i]);
  }
  return linkObjects(edited);
}

} // namespace corbel::amd
