// NumPy's .npz format: a ZIP archive of .npy files, stored or deflated, with or without ZIP64.

#include "runtime/platform/VendorLibrary.h"
#include "tools/corbel/tensors/Formats.h"

#include <algorithm>
#include <array>

#define ZLIB_CONST
#include <zlib.h>

namespace corbel::cli {
namespace {

constexpr std::string_view localHeaderSignature = "PK\3\4";
constexpr std::string_view centralHeaderSignature = "PK\1\2";
constexpr std::string_view endSignature = "PK\5\6";
constexpr std::string_view zip64EndSignature = "PK\6\6";
constexpr std::string_view zip64LocatorSignature = "PK\6\7";

/// Opened at run time, so that cross-compiling the command needs no library but the language's.
struct Zlib {
  Zlib() {
    static constexpr std::array names = {"libz.so.1"};
    platform::VendorLibrary library({"zlib", "CORBEL_ZLIB_LIBRARY", names, "install zlib1g"});
    library.require(start, "inflateInit2_");
    library.require(proceed, "inflate");
    library.require(end, "inflateEnd");
    library.require(checksum, "crc32_z");
  }

  decltype(&inflateInit2_) start = nullptr;
  decltype(&inflate) proceed = nullptr;
  decltype(&inflateEnd) end = nullptr;
  decltype(&crc32_z) checksum = nullptr;
};

const Zlib &zlib() {
  static const Zlib opened;
  return opened;
}

struct Member {
  std::string_view name;
  uint16_t flags, method;
  uint32_t crc;
  uint64_t size, compressedSize, offset;
};

void require(bool condition) {
  if (!condition)
    throw badFile("the archive is truncated or damaged");
}

void expect(ByteReader &reader, std::string_view signature) {
  require(reader.take(signature.size()) == signature);
}

/// The central directory, as the record at the end of the archive locates it.
std::string_view findDirectory(std::string_view archive) {
  constexpr size_t endSize = 22;
  constexpr size_t locatorSize = 20;
  require(archive.size() >= endSize);
  size_t end = archive.rfind(endSignature, archive.size() - endSize);
  require(end != std::string_view::npos);

  ByteReader record(archive, end + 12); // Past the signature, disk numbers and member counts.
  uint64_t size = record.read<uint32_t>();
  uint64_t offset = record.read<uint32_t>();
  if (end >= locatorSize && archive.substr(end - locatorSize).starts_with(zip64LocatorSignature)) {
    ByteReader locator(archive, end - locatorSize + 8); // Past the signature and a disk number.
    record = ByteReader(archive, locator.read<uint64_t>());
    expect(record, zip64EndSignature);
    record.take(36); // Its own size, versions, disk numbers and member counts.
    size = record.read<uint64_t>();
    offset = record.read<uint64_t>();
  }
  return ByteReader(archive, offset).take(size);
}

Member readCentralHeader(ByteReader &directory) {
  Member member{};
  expect(directory, centralHeaderSignature);
  directory.take(4); // Versions.
  member.flags = directory.read<uint16_t>();
  member.method = directory.read<uint16_t>();
  directory.take(4); // Time and date.
  member.crc = directory.read<uint32_t>();
  member.compressedSize = directory.read<uint32_t>();
  member.size = directory.read<uint32_t>();
  auto [nameSize, extraSize, commentSize] = directory.read<std::array<uint16_t, 3>>();
  directory.take(8); // Disk number and attributes.
  member.offset = directory.read<uint32_t>();
  member.name = directory.take(nameSize);

  constexpr uint16_t zip64Tag = 1;
  for (ByteReader extras(directory.take(extraSize)); extras.rest.size() >= 4;) {
    auto [tag, size] = extras.read<std::array<uint16_t, 2>>();
    ByteReader extra(extras.take(size));
    for (uint64_t *field : {&member.size, &member.compressedSize, &member.offset})
      if (tag == zip64Tag && *field == UINT32_MAX)
        *field = extra.read<uint64_t>();
  }
  directory.take(commentSize);
  return member;
}

platform::Mapping decompress(std::string_view input, uint64_t size) {
  constexpr uint64_t maxDeflateRatio = 1032;
  require(size / maxDeflateRatio <= input.size());
  platform::Mapping output = platform::Mapping::allocate(size);

  z_stream stream{};
  if (zlib().start(&stream, -MAX_WBITS, ZLIB_VERSION, sizeof(stream)) != Z_OK)
    throw std::bad_alloc();
  stream.next_in = reinterpret_cast<const Bytef *>(input.data());
  stream.next_out = reinterpret_cast<Bytef *>(output.bytes().data());
  int status = Z_OK;
  while (status == Z_OK) { // zlib takes 4 GiB at a time.
    stream.avail_in = std::min<uint64_t>(input.size() - stream.total_in, UINT32_MAX);
    stream.avail_out = std::min<uint64_t>(size - stream.total_out, UINT32_MAX);
    status = zlib().proceed(&stream, Z_NO_FLUSH);
  }
  zlib().end(&stream);
  require(status == Z_STREAM_END && stream.total_out == size);
  return output;
}

Tensor readMember(std::string_view archive, const Member &member) {
  if (member.flags & 1)
    throw badFile("it is encrypted");
  if (member.method != 0 && member.method != Z_DEFLATED)
    throw badFile("its compression is not supported; write it with numpy.savez_compressed");

  ByteReader reader(archive, member.offset);
  expect(reader, localHeaderSignature);
  reader.take(22); // What the central header says again.
  auto [nameSize, extraSize] = reader.read<std::array<uint16_t, 2>>();
  reader.take(nameSize + extraSize);
  std::string_view content = reader.take(member.compressedSize);

  platform::Mapping decompressed;
  if (member.method == Z_DEFLATED) {
    decompressed = decompress(content, member.size);
    content = {reinterpret_cast<const char *>(decompressed.bytes().data()), member.size};
  }
  if (zlib().checksum(0, reinterpret_cast<const Bytef *>(content.data()), content.size()) !=
      member.crc)
    throw badFile("it is damaged: it fails its checksum");
  return parseNpy(content);
}

} // namespace

std::vector<ArchiveEntry> parseNpz(std::string_view archive) {
  constexpr std::string_view extension = ".npy";
  std::vector<ArchiveEntry> entries;
  for (ByteReader directory(findDirectory(archive)); !directory.rest.empty();) {
    Member member = readCentralHeader(directory);
    std::string_view name = member.name;
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) // What archivers add.
      continue;
    if (name.ends_with(extension))
      name.remove_suffix(extension.size());
    try {
      entries.push_back({std::string(name), readMember(archive, member)});
    } catch (const runtime::Error &error) {
      throw runtime::Error(error.status, "array ", runtime::quote(name), ": ", error.what());
    }
  }
  return entries;
}

} // namespace corbel::cli
