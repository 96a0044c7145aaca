// Between numbers and strings. The process's locale has no effect.

#include "runtime/host/Families.h"

#include <algorithm>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdlib>
#include <limits>

namespace corbel::runtime::host {
namespace {

/// Calls `visit` with a value of the type's C++ type.
template <typename Visit> void withNumberType(corbel_type type, Visit visit) {
  switch (type) {
  case CORBEL_FLOAT32:
    return visit(0.0F);
  case CORBEL_FLOAT64:
    return visit(0.0);
  case CORBEL_UINT64:
    return visit(UINT64_C(0));
  default:
    expect(type == CORBEL_INT64);
    return visit(INT64_C(0));
  }
}

class Formatter final : public Function {
public:
  void run(Call &call) override {
    withNumberType(call.input(0).type, [&]<typename T>(T) {
      std::ranges::transform(call.read<T>(0),
                             call.write<StringHandle>(0, call.input(0).dims).begin(),
                             [&](T value) { return call.strings.intern(format(value)); });
    });
  }

private:
  /// ONNX leaves the number of digits open. These are ONNX Runtime's.
  static constexpr int significantDigits = 8;

  std::string_view format(std::integral auto value) {
    return {digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr};
  }

  std::string_view format(double value) {
    if (!std::isfinite(value))
      return std::isnan(value) ? "NaN" : value < 0 ? "-INF" : "INF";
    return {digits.data(), std::to_chars(digits.begin(), digits.end(), value,
                                         std::chars_format::general, significantDigits)
                               .ptr};
  }

  std::array<char, 32> digits;
};

class Parser final : public Function {
public:
  void run(Call &call) override {
    expect(call.outputs.size() == 1);
    withNumberType(call.outputs.front().type, [&]<typename T>(T) {
      std::ranges::transform(
          call.read<StringHandle>(0), call.write<T>(0, call.input(0).dims).begin(),
          [&](StringHandle handle) { return parse<T>(call.strings[handle], call); });
    });
  }

private:
  /// `text` is followed by a zero byte. A long double holds every 64-bit integer exactly.
  template <typename T> static T parse(std::string_view text, const Call &call) {
    static_assert(std::numeric_limits<long double>::digits >= 64);
    static auto *const plain = newlocale(LC_ALL_MASK, "C", nullptr);
    const char *start = text.data();
    char *end = nullptr;
    long double value = std::is_same_v<T, float>    ? strtof_l(start, &end, plain)
                        : std::is_same_v<T, double> ? strtod_l(start, &end, plain)
                                                    : std::trunc(strtold_l(start, &end, plain));
    size_t length = end - start;
    auto failure = [&](const char *cause) {
      constexpr size_t shown = 60;
      return call.fault(
          concat(quote(text.substr(0, shown)), text.size() > shown ? "..." : "", cause));
    };
    if (length == 0 || text.find_first_not_of(" \t\r\n", length) != std::string_view::npos)
      throw failure(" is not a number");
    if (std::integral<T> &&
        !(value >= std::numeric_limits<T>::min() && value <= std::numeric_limits<T>::max()))
      throw failure(" is out of the integers' range");
    return static_cast<T>(value);
  }
};

} // namespace

std::unique_ptr<Function> createFormatter(const artifact::HostT &step) {
  return std::make_unique<Formatter>();
}

std::unique_ptr<Function> createParser(const artifact::HostT &step) {
  return std::make_unique<Parser>();
}

} // namespace corbel::runtime::host
