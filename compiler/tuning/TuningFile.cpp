// The file of `--tuning`: each target's choices, as JSON.

#include "compiler/tuning/TuningFile.h"

#include "runtime/support/Text.h"

#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;

namespace corbel {

constexpr StringLiteral formatName = "corbel-tuning";
constexpr int64_t formatVersion = 1;
/// Some hundred thousand kernels.
constexpr uint64_t maxFileBytes = 16 << 20;
/// The format has three levels of braces, and the parser recurses.
constexpr size_t maxBrackets = 4096;

Expected<TuningFile> TuningFile::read(const std::string &path) {
  auto refuse = [&](const std::string &cause) {
    return createStringError(runtime::printable(path + cause));
  };
  if (uint64_t size = 0; !sys::fs::file_size(path, size) && size > maxFileBytes)
    return refuse(" is not a tuning file: it is larger than " + runtime::formatBytes(maxFileBytes));
  auto file = MemoryBuffer::getFile(path);
  if (!file)
    return refuse(": " + file.getError().message());
  StringRef text = (*file)->getBuffer();
  std::string converted;
  if (ArrayRef bytes(text.data(), text.size());
      hasUTF16ByteOrderMark(bytes) && convertUTF16ToUTF8String(bytes, converted))
    text = converted;
  text.consume_front("\xef\xbb\xbf");
  if (text.count('{') + text.count('[') > maxBrackets)
    return refuse(" is not a tuning file");

  Expected<json::Value> parsed = json::parse(text);
  if (!parsed)
    return refuse(" is not a tuning file: " + toString(parsed.takeError()));
  const json::Object *root = parsed->getAsObject();
  if (!root || root->getString("format") != formatName || root->getInteger("version") < 1)
    return refuse(" is not a tuning file: it lacks the format's name or its version");
  if (root->getInteger("version") > formatVersion)
    return refuse(" comes from a newer Corbel; upgrade, or tune again into another file");

  TuningFile tuning;
  json::Path::Root place;
  json::ObjectMapper mapper(*parsed, place);
  if (!mapper.map("targets", tuning.targets))
    return refuse(" is damaged: " + toString(place.getError()));
  for (auto &[target, choices] : tuning.targets)
    if (choices.contains(""))
      return refuse(" is damaged: a workload of " + target + " has no name");
  return tuning;
}

std::string TuningFile::text() const {
  std::string text;
  raw_string_ostream os(text);
  json::OStream json(os, /*IndentSize=*/2);
  json.object([&] {
    json.attribute("format", formatName);
    json.attribute("version", formatVersion);
    json.attributeObject("targets", [&] {
      for (const auto &[target, choices] : targets)
        json.attributeObject(target, [&] {
          for (const auto &[workload, schedule] : choices)
            json.attribute(workload, schedule);
        });
    });
  });
  return text + "\n";
}

} // namespace corbel
