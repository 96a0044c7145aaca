// What the system tells of AMD's GPUs when HIP cannot, or has been told to pretend.
// `root` stands for "/", so that tests can lay out a system of their own.

#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace corbel::runtime::hip {

/// Why HIP finds no device, and the way out.
std::string explainAbsence(const std::filesystem::path &root = "/");

/// A warning, if HSA_OVERRIDE_GFX_VERSION is in force.
std::optional<std::string> explainOverride(const std::filesystem::path &root = "/");

} // namespace corbel::runtime::hip
