// A JSON object of settings, such as a model's config.json.

#pragma once

#include "compiler/constants/MappedFile.h"

#include "llvm/Support/JSON.h"

#include <filesystem>

namespace corbel::importer {

/// Fails on a file that is missing or is a Git LFS pointer, and names it by its last part.
MappedFile mapPart(const std::filesystem::path &path);

/// A setting that is null counts as absent. One of the wrong type fails, and is named.
class Config {
public:
  Config(llvm::StringRef text, std::string name);
  /// Nothing if there is no such file.
  static std::optional<Config> read(const std::filesystem::path &path);

  const llvm::json::Value *find(llvm::StringRef key) const;
  /// Even if it is null.
  bool mentions(llvm::StringRef key) const { return object->get(key); }

  /// These fail if the key is absent and there is no fallback. A size is positive.
  int64_t size(llvm::StringRef key, std::optional<int64_t> fallback = {}) const;
  double real(llvm::StringRef key, std::optional<double> fallback = {}) const;
  llvm::StringRef text(llvm::StringRef key, std::optional<llvm::StringRef> fallback = {}) const;
  bool flag(llvm::StringRef key, bool fallback) const;
  /// A list of numbers from 0 on, or one; empty if it is absent.
  std::vector<int64_t> numbers(llvm::StringRef key) const;
  std::optional<Config> section(llvm::StringRef key) const;

  /// In no order.
  auto keys() const { return llvm::make_first_range(*object); }

private:
  template <typename T, typename Convert>
  T get(llvm::StringRef key, std::optional<T> fallback, const char *kind, Convert convert) const;

  std::shared_ptr<const llvm::json::Value> root;
  const llvm::json::Object *object = nullptr;
  std::string name;
};

} // namespace corbel::importer
