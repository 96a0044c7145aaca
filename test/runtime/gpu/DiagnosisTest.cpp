// What the HIP driver makes of a system on which it finds no device, or a disguised one.

#include "runtime/drivers/hip/Diagnosis.h"
#include "test/runtime/Fixtures.h"

#include <sys/stat.h>
#include <unistd.h>

namespace corbel::test {
namespace {

namespace fs = std::filesystem;
using runtime::hip::explainOverride;

class Diagnosis : public TestWithFiles {
protected:
  Diagnosis() {
    fs::permissions(directory, fs::perms::group_exec | fs::perms::others_exec,
                    fs::perm_options::add);
    clearVariables();
  }
  ~Diagnosis() override {
    umask(oldMask);
    clearVariables();
  }

  static void clearVariables() {
    for (const char *variable : {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                 "CUDA_VISIBLE_DEVICES", "HSA_OVERRIDE_GFX_VERSION"})
      unsetenv(variable);
  }

  void add(const fs::path &name, const std::string &content = "") {
    fs::create_directories(directory / name.parent_path());
    file(name, content);
  }

  void addChip(int node, int version) {
    add("sys/class/kfd/kfd/topology/nodes/" + std::to_string(node) + "/properties",
        "simd_count 64\nunique_id 18446744073709551615\ngfx_target_version " +
            std::to_string(version) + "\nvendor_id 4098\n");
  }

  /// Root may open anything, so it asks as another user.
  std::string absence() const {
    constexpr uid_t nobody = 65534;
    uid_t user = geteuid();
    EXPECT_EQ(seteuid(user == 0 ? nobody : user), 0);
    std::string text = runtime::hip::explainAbsence(directory);
    EXPECT_EQ(seteuid(user), 0);
    return text;
  }

  mode_t oldMask = umask(0);
};

TEST_F(Diagnosis, NamesTheFirstThingThatIsMissing) {
  EXPECT_THAT(absence(), AllOf(HasSubstr("there is no /dev/kfd"), HasSubstr("--device /dev/kfd")));
  add("dev/kfd");
  EXPECT_THAT(absence(), HasSubstr("there is no /dev/dri/renderD*"));
  add("dev/dri/renderD128");
  addChip(0, 0);
  EXPECT_THAT(absence(), HasSubstr("the kernel has no AMD GPU"));
  addChip(1, 90010);
  addChip(2, 100302);
  EXPECT_THAT(absence(), HasSubstr("the kernel has gfx90a, gfx1032; install a ROCm that knows"));
  setenv("HIP_VISIBLE_DEVICES", "7", /*replace=*/1);
  EXPECT_EQ(absence(), "HIP_VISIBLE_DEVICES is \"7\"; unset it");
}

TEST_F(Diagnosis, NamesTheGroupToJoin) {
  add("dev/kfd");
  add("dev/dri/renderD128");
  for (const char *name : {"dev/dri/renderD128", "dev/kfd"}) {
    std::string path = pathOf(name);
    // A group with no name, which only root can give it.
    bool hasOtherGroup = chown(path.c_str(), -1, 54321) == 0;
    fs::permissions(path, fs::perms::none);
    EXPECT_THAT(absence(), AllOf(HasSubstr("you may not open " + path),
                                 HasSubstr(hasOtherGroup ? "usermod -aG 54321 $USER" : "usermod")));
  }
}

TEST_F(Diagnosis, NamesTheChipBehindAnOverride) {
  EXPECT_FALSE(explainOverride(directory));
  setenv("HSA_OVERRIDE_GFX_VERSION", "10.3.0", /*replace=*/1);
  EXPECT_THAT(explainOverride(directory), testing::Optional(HasSubstr("`corbel devices` then")));
  addChip(1, 100302);
  addChip(2, 100302);
  addChip(3, 90012);
  EXPECT_THAT(explainOverride(directory),
              testing::Optional(AllOf(HasSubstr("HSA_OVERRIDE_GFX_VERSION is \"10.3.0\""),
                                      testing::EndsWith("--target gfx1032,gfx90c"))));
}

} // namespace
} // namespace corbel::test
