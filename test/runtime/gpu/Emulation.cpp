// Points the runtime at the stand-in libraries, and those at the kernels' IR.

#include "test/runtime/gpu/Emulation.h"

#include <iomanip>
#include <sstream>

namespace corbel::test {

namespace fs = std::filesystem;

static const fs::path &savedIR() {
  static const fs::path folder = mkdtemp((testing::TempDir() + "corbel-ir-XXXXXX").data());
  return folder;
}

void registerImage(std::string_view image, const Setting &setting) {
  std::ostringstream hash;
  hash << std::hex << std::setw(16) << std::setfill('0') << artifact::checksum(bytesOf(image));
  fs::path folder = savedIR() / hash.str();
  fs::create_directories(folder);
  for (const char *kernel : {"increment.bc", "scale.bc", "gather.bc"})
    writeFile(folder / kernel, readFile(setting.kernels + std::string(".bc")));
}

namespace {

class Emulation : public testing::Environment {
  void SetUp() override {
    for (const char *variable :
         {"CORBEL_DEVICE", "CUDA_VISIBLE_DEVICES", "HSA_OVERRIDE_GFX_VERSION"})
      unsetenv(variable);
    setenv("CORBEL_CUDA_LIBRARY", STAND_INS "/libcuda.so.1", /*replace=*/1);
    setenv("CORBEL_HIP_LIBRARY", STAND_INS "/libamdhip64.so.7", /*replace=*/1);
    setenv("CORBEL_EMULATOR_DEVICES", "sm_75,sm_75,gfx1032,gfx1032", /*replace=*/1);
    setenv("CORBEL_EMULATOR_IR", savedIR().c_str(), /*replace=*/1);
    for (const Setting &setting : {cuda, hip})
      registerImage(readFile(setting.kernels), setting);
  }
  void TearDown() override { fs::remove_all(savedIR()); }
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): this is how GoogleTest takes one.
const testing::Environment *const emulation = testing::AddGlobalTestEnvironment(new Emulation);

INSTANTIATE_TEST_SUITE_P(On, Plans,
                         testing::Values(cuda, hip, Setting{"cuda", "sm_75", CUDA_KERNELS, "0"}),
                         nameOfSetting);

} // namespace
} // namespace corbel::test
