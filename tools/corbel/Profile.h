// `corbel bench --profile`: where the time of a run goes, step by step.

#pragma once

#include "tools/corbel/Output.h"
#include "tools/corbel/Roofline.h"

namespace corbel::cli {

class Profile {
public:
  /// `session` profiles, and has run. `seconds` has a time for each step.
  Profile(const runtime::Model &model, const runtime::Session &session,
          std::span<const double> seconds, const Options &options);

  void print() const;
  /// The keys `profile` and `roofline`.
  Json toJson() const;

  /// The steps end to end, with curves of their rates.
  void writeTimeline(const std::string &path, const std::string &title) const;

private:
  /// Of one step over all its calls, or of several steps.
  struct Cost {
    double seconds = 0, flops = 0, bytes = 0;
    /// The least time that the roofline allows; 0 if that is not known.
    double bound = 0;

    /// In billions a second.
    double rate(double amount) const { return seconds > 0 ? amount / seconds / 1e9 : 0; }
    std::optional<double> rooflineShare() const {
      return bound > 0 && seconds > 0 ? std::optional(bound / seconds) : std::nullopt;
    }
    void operator+=(const Cost &other);
  };

  struct Step {
    corbel_profile_entry entry;
    std::vector<std::string> nodes;
    Cost cost;
    /// What sets its bound: "compute", "memory", or null if it has none.
    const char *limit = nullptr;
  };

  void findBounds(const runtime::Model &model);
  void printRoofline() const;
  static Json toJson(const Step &step);

  std::vector<Step> steps;
  Cost total;
  Roofline roofline;
};

} // namespace corbel::cli
