// Which device, variant and image the command takes on an emulated machine, and what it says when
// there is none. Each case is a process of its own, since a driver looks at the machine only once.

#include "test/runtime/gpu/Emulation.h"

#include <nlohmann/json.hpp>

namespace corbel::test {
namespace {

using nlohmann::json;
using testing::Not;

std::string chips(const std::string &names) { return "CORBEL_EMULATOR_DEVICES=" + names; }

/// The stand-in of a ROCm version's generation, as that version.
Arguments rocm(const std::string &version, const std::string &names = "gfx1032") {
  return {chips(names), "CORBEL_EMULATOR_ROCM=" + version,
          "CORBEL_HIP_LIBRARY=" STAND_INS "/libamdhip64.so." + version.substr(0, 1)};
}

struct Variant {
  std::string target;
  /// In place of the test kernels' image.
  std::string code, binary;
  uint64_t scratchBytes = 16;
  std::vector<std::string> features;
};

class Choice : public TestWithFiles {
protected:
  /// The affine model. Whatever its target says, a variant has the code for sm_75 or gfx1032.
  void build(const std::vector<Variant> &variants) {
    ModelBuilder b(pathOf("m"));
    b.addAffine();
    for (const Variant &wanted : variants) {
      artifact::VariantT &added = b.addVariant(wanted.target, wanted.features);
      if (wanted.target == "cpu")
        continue;
      const Setting &setting = wanted.target.starts_with("sm_") ? cuda : hip;
      std::string code = wanted.code.empty() ? readFile(setting.kernels) : wanted.code;
      registerImage(code, setting);
      added.driver = setting.device;
      added.code = b.writer.addCode(bytesOf(code));
      if (!wanted.binary.empty())
        added.binary = static_cast<int32_t>(b.writer.addCode(bytesOf(wanted.binary)));
      added.kernels[1]->scratchBytes = wanted.scratchBytes;
    }
    b.table.variants.erase(b.table.variants.begin());
    b.finish();
  }

  Outcome corbel(Arguments variables, const Arguments &arguments) const {
    variables.insert(variables.begin(), "env");
    variables.emplace_back(CORBEL_COMMAND);
    variables.insert(variables.end(), arguments.begin(), arguments.end());
    return execute(variables);
  }

  Outcome run(const Arguments &variables) const {
    std::string x = file("x.npy", npy("<f4", "(1, 4)", stringOf<float>({1, 2, 3, 4})));
    std::filesystem::remove_all(pathOf("out"));
    return corbel(variables, {"run", "m", "--input", x, "--output-dir", "out"});
  }

  /// What the command prints of a run that gives the right result.
  std::string success(const Arguments &variables) const {
    Outcome outcome = run(variables);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_TRUE(readFile(pathOf("out/output_0.npy")).ends_with(stringOf<float>({3, 8, 15, 24})));
    return outcome.out;
  }

  std::string failure(const Arguments &variables) const {
    Outcome outcome = run(variables);
    EXPECT_EQ(outcome.status, 1);
    return outcome.err;
  }

  static std::string ptxWithVersion(const std::string &version) {
    std::string ptx = readFile(CUDA_KERNELS);
    return ptx.replace(ptx.find(".version ") + 9, 3, version);
  }

  static std::string codeObjectV6() {
    std::string code = readFile(HIP_KERNELS);
    code[8] = 4;
    return code;
  }
};

//===--- CUDA -----------------------------------------------------------------------------===//

TEST_F(Choice, TakesTheNewestPTXThatTheChipRuns) {
  build({{"cpu"}, {"sm_75"}, {"sm_120"}, {"sm_86"}, {"sm_80"}});
  EXPECT_THAT(success({chips("sm_75")}), HasSubstr("cuda:0 (sm_75 variant as PTX"));
  EXPECT_THAT(success({chips("sm_90")}), HasSubstr("cuda:0 (sm_86 variant as PTX"));
  EXPECT_THAT(success({chips("")}), HasSubstr("cpu (cpu variant"));
}

TEST_F(Choice, TakesTheFirstGPUThatHasAVariant) {
  build({{"sm_86"}});
  EXPECT_THAT(success({chips("sm_75,sm_89")}), HasSubstr("cuda:1"));
  EXPECT_THAT(failure({chips("sm_75,sm_89"), "CORBEL_DEVICE=cuda:0"}),
              HasSubstr("its \"sm_86\" variant is for a newer chip than this sm_75; compile the "
                        "model with --target sm_75"));
}

TEST_F(Choice, OptsInToSharedMemoryThatTheChipHas) {
  build({{.target = "sm_80", .scratchBytes = 128 << 10}});
  success({chips("sm_80")});
  EXPECT_THAT(
      failure({chips("sm_86")}),
      HasSubstr("needs 128.0 KiB of shared memory, and this sm_86 has 99.0 KiB; compile the "
                "model with --target sm_86"));
}

TEST_F(Choice, FallsBackFromARefusedCubin) {
  build({{.target = "sm_75", .binary = readFile(HIP_KERNELS)}});
  EXPECT_THAT(success({}), HasSubstr("as PTX"));
}

TEST_F(Choice, NamesBothVersionsOfAnOldCUDADriver) {
  build({{.target = "sm_86", .code = ptxWithVersion("8.7")}});
  success({chips("sm_86"), "CORBEL_EMULATOR_CUDA=12.8"});
  EXPECT_THAT(
      failure({chips("sm_86"), "CORBEL_EMULATOR_CUDA=12.6"}),
      HasSubstr("needs an NVIDIA driver for CUDA 12.8 (driver 570) or later, and this one is "
                "for CUDA 12.6; update that"));
  EXPECT_THAT(failure({chips("sm_86"), "CORBEL_EMULATOR_CUDA=11.2"}),
              HasSubstr("is for CUDA 11.2, and Corbel needs one for CUDA 11.4 (driver 470)"));
}

TEST_F(Choice, ExplainsPTXThatDoesNotCompile) {
  build({{.target = "sm_75", .code = "nonsense"}});
  EXPECT_THAT(failure({}),
              HasSubstr("for CUDA 13.0, cannot compile the PTX of the \"sm_75\" variant"));
}

TEST_F(Choice, ExplainsAMissingCUDADriverOrDevice) {
  build({{"sm_75"}});
  EXPECT_THAT(failure({"CORBEL_CUDA_LIBRARY=" + pathOf("absent.so")}),
              AllOf(HasSubstr("there is no CUDA driver ("), HasSubstr("install NVIDIA's driver")));
  EXPECT_THAT(failure({"CORBEL_CUDA_LIBRARY=" TEST_KERNELS}),
              HasSubstr("lacks cuDriverGetVersion"));
  EXPECT_THAT(failure({chips("")}), HasSubstr("CUDA finds no device; check that nvidia-smi"));
  EXPECT_THAT(failure({chips(""), "CUDA_VISIBLE_DEVICES=-1"}),
              HasSubstr("CUDA_VISIBLE_DEVICES is \"-1\""));
  EXPECT_THAT(failure({chips("sm_61")}),
              AllOf(HasSubstr("sm_61, is older than any"), HasSubstr("--target opencl")));
}

//===--- HIP ------------------------------------------------------------------------------===//

TEST_F(Choice, TakesTheExactChipThenItsFamily) {
  build({{"gfx11-generic"}, {"gfx10-3-generic"}, {"gfx1032"}, {"gfx1030"}});
  EXPECT_THAT(success({}), HasSubstr("hip:0 (gfx1032 variant"));
  build({{"gfx11-generic"}, {"gfx10-3-generic"}, {"gfx1030"}});
  EXPECT_THAT(success({}), HasSubstr("hip:0 (gfx10-3-generic variant"));
  EXPECT_THAT(failure({chips("gfx90a")}),
              HasSubstr("its \"gfx1030\" variant is for another chip than this gfx90a; compile the "
                        "model with --target gfx90a"));
}

TEST_F(Choice, KeepsCodeObjectV6FromAnOldROCm) {
  build({{.target = "gfx10-3-generic", .code = codeObjectV6()}});
  success(rocm("6.3"));
  EXPECT_THAT(
      failure(rocm("6.1")),
      HasSubstr("needs ROCm 6.3 or later, for code object v6, and this is ROCm 6.1; compile "
                "the model with --target gfx1032"));
}

TEST_F(Choice, WorksWithEachGenerationOfROCm) {
  build({{"gfx1032"}});
  for (std::string version : {"5.2", "5.7", "6.1", "7.0"}) {
    SCOPED_TRACE(version);
    Arguments variables = rocm(version, "gfx90a,gfx1032");
    variables.insert(variables.end(),
                     {"CORBEL_EMULATOR_MEMORY=5000000000", "CORBEL_OPENCL_LIBRARY=none"});
    json report = json::parse(corbel(variables, {"devices", "--json"}).out);
    EXPECT_EQ(report["drivers"][2]["version"], "ROCm " + version);
    EXPECT_EQ(report["drivers"][2]["notes"].size(), version == "5.2" ? 1U : 0U);
    EXPECT_EQ(report["devices"][0]["target"], "gfx90a");
    EXPECT_EQ(report["devices"][0]["memory_bytes"], 5000000000);
    EXPECT_GT(report["devices"][0]["compute_units"], 0);
    EXPECT_THAT(report["devices"][0]["description"].get<std::string>(),
                AllOf(HasSubstr("emulated"), HasSubstr("gfx90a:sramecc+:xnack-")));
    EXPECT_THAT(success(variables), HasSubstr("hip:1"));
  }
  EXPECT_THAT(failure(rocm("5.1")),
              HasSubstr("is from ROCm 5.1, and Corbel needs ROCm 5.2 or later"));
}

TEST_F(Choice, UsesNoGraphsWhereROCmCannotCapture) {
  build({{"gfx1032"}});
  EXPECT_EQ(json::parse(corbel(rocm("5.2"), {"bench", "m", "--json"}).out)["launches"], 3);
}

TEST_F(Choice, ExplainsAMissingHIPRuntimeOrDevice) {
  build({{"gfx1032"}});
  EXPECT_THAT(failure({"CORBEL_HIP_LIBRARY=" + pathOf("absent.so")}),
              AllOf(HasSubstr("there is no HIP runtime ("), HasSubstr("libamdhip64-5")));
  EXPECT_THAT(failure({chips("")}), HasSubstr("cannot run on hip: HIP finds no device: "));
}

TEST_F(Choice, WarnsOfAnOverride) {
  Arguments variables = {chips("gfx1030"), "HSA_OVERRIDE_GFX_VERSION=10.3.0"};
  auto warning = HasSubstr("HSA_OVERRIDE_GFX_VERSION is \"10.3.0\"");
  EXPECT_THAT(corbel(variables, {"devices"}).out, warning);
  build({{"gfx1032"}});
  EXPECT_THAT(failure(variables), AllOf(warning, Not(HasSubstr("--target gfx1030"))));
}

TEST_F(Choice, ExplainsARefusedCodeObject) {
  build({{"gfx1030"}});
  EXPECT_THAT(
      failure(rocm("6.1", "gfx1030")),
      HasSubstr("ROCm 6.1 refuses the code object (v5) of the \"gfx1030\" variant on hip:0"));
}

//===--- Both -----------------------------------------------------------------------------===//

TEST_F(Choice, RefusesWhatANewerCompilerMade) {
  build({{"sm_75x"},
         {.target = "sm_75", .features = {"wings"}},
         {.target = "gfx1032", .features = {"fins"}}});
  EXPECT_THAT(failure({}),
              AllOf(HasSubstr("\"sm_75x\" variant is for a chip that this runtime does not know"),
                    HasSubstr("needs a newer Corbel, which knows \"wings\""),
                    HasSubstr("needs a newer Corbel, which knows \"fins\"")));
}

TEST_F(Choice, ExplainsTooLittleMemory) {
  build({{"sm_75"}});
  EXPECT_THAT(
      failure({"CORBEL_EMULATOR_MEMORY=8"}),
      AllOf(HasSubstr("too large for cuda:0, which has 8 B"), HasSubstr("--precision fp16")));
  // The weights alone would fit.
  EXPECT_THAT(failure({"CORBEL_EMULATOR_MEMORY=16"}),
              AllOf(HasSubstr("out of device memory: "), HasSubstr(" free of 16 B"),
                    HasSubstr("--precision fp16")));
}

TEST_F(Choice, BenchReportsThePartsAndOwnsUpToEmulation) {
  build({{"sm_75"}});
  json report = json::parse(corbel({}, {"bench", "m", "--json"}).out);
  EXPECT_EQ(report["emulated"], true);
  EXPECT_EQ(report["code"], "PTX");
  EXPECT_EQ(report["launches"], 1);
  for (const char *key : {"median_ms", "kernel_ms", "copy_ms", "overhead_ms", "runs_per_second"})
    EXPECT_TRUE(report[key].is_number()) << key;
  EXPECT_THAT(corbel({}, {"bench", "m"}).out,
              AllOf(HasSubstr("say nothing of a GPU"), HasSubstr(" in 1 launch, copies "),
                    HasSubstr("runs a second")));
}

} // namespace
} // namespace corbel::test
