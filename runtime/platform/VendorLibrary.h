// A vendor's shared library, opened at run time and never closed.

#pragma once

#include <span>
#include <string>

namespace corbel::platform {

class VendorLibrary {
public:
  struct Search {
    /// For messages, as in "CUDA driver".
    const char *what;
    /// The environment variable that may give a path. If it does, nothing else is tried.
    const char *variable;
    /// One that the process has loaded already wins, so that streams and memory can be shared
    /// with it. Otherwise the first that opens does.
    std::span<const char *const> names;
    /// How to get one, as in "install ...".
    const char *remedy;
    /// If the process has this symbol already, its functions are taken in place of `names`.
    /// Checkers and tracers, such as Oclgrind, preload their own.
    const char *preloaded = nullptr;
  };

  /// Throws a runtime::Error if there is none.
  explicit VendorLibrary(const Search &search);

  /// The file that was opened, fit for a message.
  const std::string &path() const { return file; }

  /// Null if there is no such symbol.
  void *find(const char *symbol) const;

  /// Throws a runtime::Error if there is no such symbol.
  template <typename Function> void require(Function *&function, const char *symbol) const {
    function = reinterpret_cast<Function *>(require(symbol));
  }

private:
  void *require(const char *symbol) const;

  Search search;
  void *handle = nullptr;
  std::string file;
};

} // namespace corbel::platform
