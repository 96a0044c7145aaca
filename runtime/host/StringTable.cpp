// The strings of a run. Tensors hold their numbers, which are equal only if the strings are.

#include "runtime/host/StringTable.h"

#include "runtime/support/Error.h"

namespace corbel::runtime {

StringTable::StringTable(std::span<const std::string> constants) {
  intern("");
  for (const std::string &constant : constants)
    intern(constant);
  constantCount = size();
}

std::string_view StringTable::operator[](StringHandle handle) const {
  if (!contains(handle))
    throw Error(CORBEL_ERROR_ARTIFACT, "the artifact is damaged: there is no string ", handle);
  return {&text[starts[handle]], starts[handle + 1] - starts[handle] - 1};
}

StringHandle &StringTable::bucketFor(std::string_view string) {
  for (size_t position = std::hash<std::string_view>()(string);; ++position) {
    StringHandle &bucket = buckets[position & (buckets.size() - 1)];
    if (bucket == vacant || (*this)[bucket] == string)
      return bucket;
  }
}

StringHandle StringTable::intern(std::string_view string) {
  if (2 * size() >= buckets.size()) {
    if (size() > INT32_MAX / 2)
      throw Error(CORBEL_ERROR_RESOURCES, "the run has too many different strings: ", size());
    buckets.assign(2 * buckets.size(), vacant);
    for (StringHandle handle = 0; contains(handle); ++handle)
      bucketFor((*this)[handle]) = handle;
  }
  StringHandle &bucket = bucketFor(string);
  if (bucket == vacant) {
    text.resize(starts.back()); // In case memory ran out halfway through the last.
    text.append(string).push_back('\0');
    starts.push_back(text.size());
    bucket = static_cast<StringHandle>(size() - 1);
  }
  return bucket;
}

void StringTable::reset() {
  // Last first, so that no string is left behind a gap in its run of buckets.
  for (; size() > constantCount; starts.pop_back())
    bucketFor((*this)[static_cast<StringHandle>(size() - 1)]) = vacant;
}

} // namespace corbel::runtime
