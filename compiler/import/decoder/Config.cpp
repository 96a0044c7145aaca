// Reads settings from JSON.

#include "compiler/import/decoder/Config.h"

#include "compiler/import/Error.h"
#include "compiler/import/Limits.h"

using namespace llvm;
namespace fs = std::filesystem;

namespace corbel::importer {

MappedFile mapPart(const fs::path &path) {
  std::string name = printable(path.filename().string());
  std::error_code error;
  check(fs::exists(path, error), "{0} is missing; download the whole model again", name);
  check(fs::is_regular_file(path, error), "{0} is not a file", name);
  ErrorOr<MappedFile> file = mapConstants(path.string());
  if (!file)
    fail("cannot read {0}: {1}", name, file.getError().message());
  check(!(*file)->getBuffer().starts_with("version https://git-lfs"),
        "{0} is a Git LFS pointer; run `git lfs pull`", name);
  return *file;
}

/// The text as LLVM's parser can take it. That recurses, and lacks the non-finite numbers which
/// Python writes; they become null.
static std::string tame(StringRef text, const std::string &name) {
  text.consume_front("\xEF\xBB\xBF");
  std::string tamed;
  for (int depth = 0; !text.empty();) {
    if (text.consume_front("-Infinity") || text.consume_front("Infinity") ||
        text.consume_front("NaN")) {
      tamed += "null";
      continue;
    }
    size_t length = 1;
    if (text.front() == '"') {
      while (length < text.size() && text[length] != '"')
        length += text[length] == '\\' ? 2 : 1;
      ++length;
    }
    depth += is_contained({'{', '['}, text.front()) - is_contained({'}', ']'}, text.front());
    check(depth <= maxNesting, "{0} is nested more than {1} deep", name, maxNesting);
    tamed += text.take_front(length);
    text = text.substr(length);
  }
  return tamed;
}

Config::Config(StringRef text, std::string label) : name(std::move(label)) {
  Expected<json::Value> parsed = json::parse(tame(text, name));
  if (!parsed)
    fail("{0} is not valid JSON: {1}", name, printable(toString(parsed.takeError())));
  root = std::make_shared<json::Value>(std::move(*parsed));
  object = root->getAsObject();
  check(object, "{0} is not a JSON object", name);
}

std::optional<Config> Config::read(const fs::path &path) {
  if (std::error_code ignored; !fs::exists(path, ignored))
    return std::nullopt;
  return Config(mapPart(path)->getBuffer(), printable(path.filename().string()));
}

const json::Value *Config::find(StringRef key) const {
  const json::Value *value = object->get(key);
  return value && !value->getAsNull() ? value : nullptr;
}

template <typename T, typename Convert>
T Config::get(StringRef key, std::optional<T> fallback, const char *kind, Convert convert) const {
  const json::Value *value = find(key);
  if (std::optional<T> result = value ? std::invoke(convert, *value) : std::move(fallback))
    return *result;
  check(value, "{0} lacks {1}", name, quote(key));
  fail("{0}: {1} is not {2}", name, quote(key), kind);
}

int64_t Config::size(StringRef key, std::optional<int64_t> fallback) const {
  return get(key, fallback, "a positive size", [](const json::Value &value) {
    int64_t number = value.getAsInteger().value_or(0);
    return number > 0 && number <= INT32_MAX ? std::optional(number) : std::nullopt;
  });
}

double Config::real(StringRef key, std::optional<double> fallback) const {
  return get(key, fallback, "a number", &json::Value::getAsNumber);
}

StringRef Config::text(StringRef key, std::optional<StringRef> fallback) const {
  return get(key, fallback, "a string", &json::Value::getAsString);
}

bool Config::flag(StringRef key, bool fallback) const {
  return get<bool>(key, fallback, "true or false", &json::Value::getAsBoolean);
}

std::vector<int64_t> Config::numbers(StringRef key) const {
  using List = std::vector<int64_t>;
  return get<List>(key, List(), "whole numbers from 0 on",
                   [](const json::Value &value) -> std::optional<List> {
                     const json::Array *array = value.getAsArray();
                     List list;
                     for (const json::Value &each :
                          array ? ArrayRef(array->data(), array->size()) : ArrayRef(value))
                       if (list.emplace_back(each.getAsInteger().value_or(-1)) < 0)
                         return std::nullopt;
                     return list;
                   });
}

std::optional<Config> Config::section(StringRef key) const {
  if (!find(key))
    return std::nullopt;
  Config inner = *this;
  inner.object = find(key)->getAsObject();
  inner.name += ": " + quote(key);
  check(inner.object, "{0} is not an object", inner.name);
  return inner;
}

} // namespace corbel::importer
