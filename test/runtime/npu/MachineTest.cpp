// Machines' descriptions, as files and in artifacts.

#include "runtime/drivers/npu/MachineFile.h"
#include "runtime/support/Error.h"
#include "test/runtime/Fixtures.h"

namespace corbel::npu {
namespace {

std::string edited(const std::string &from, const std::string &to) {
  std::string text = printMachine(presets().front());
  return text.replace(text.find(from), from.size(), to);
}

void expectRefusal(const std::string &text, const std::string &message) {
  EXPECT_THAT([&] { parseMachine(text, "my.toml"); },
              test::fails<runtime::Error>(CORBEL_ERROR_ARGUMENT, message));
}

TEST(Machine, TheDefaultHasItsStatedFigures) {
  Machine atom = loadMachine("");
  EXPECT_EQ(summarize(atom),
            "4 chips, each with 8 tiles of 4.0 MiB, 32.0 MiB of shared SRAM and 16.0 GiB of DRAM");
  EXPECT_EQ(atom.multiplyAddsPerCycle(ArrayType::FP16), 2048);
  EXPECT_EQ(atom.multiplyAddsPerCycle(ArrayType::Int8), 8192);
  EXPECT_EQ(atom.dramBytesPerCycle(), 256);
  EXPECT_EQ(atom.linkBytesPerCycle(), 32);
}

TEST(Machine, PresetsSurviveTextAndEncoding) {
  for (const Machine &preset : presets()) {
    std::string text = printMachine(preset);
    EXPECT_EQ(printMachine(parseMachine(text, "")), text);
    EXPECT_EQ(printMachine(decodeMachine(encode(preset))), text);
  }
}

TEST(Machine, ADamagedOrNewerEncoding) {
  std::string bytes = encode(presets().front());
  EXPECT_THAT([&] { decodeMachine(bytes.substr(0, 100)); },
              test::fails<runtime::Error>(CORBEL_ERROR_ARTIFACT, "damaged"));
  bytes[0] = 2;
  EXPECT_THAT([&] { decodeMachine(bytes); },
              test::fails<runtime::Error>(CORBEL_ERROR_VERSION, "version 2"));
}

TEST(Machine, AsEditorsSaveIt) {
  std::string text = "\xef\xbb\xbf";
  for (char character : edited("lanes = 128", "\tlanes=1_024.0"))
    text += character == '\n' ? "\r\n" : std::string(1, character);
  EXPECT_EQ(parseMachine(text.substr(0, text.size() - 2), "").vector.lanes, 1024);
  EXPECT_EQ(parseMachine(edited("name = \"atom\"", ""), "chips/my.toml").name, "my");
  EXPECT_EQ(parseMachine(edited("\"atom\"", "\"Čip 芯\" # Größe"), "").name, "Čip 芯");
  EXPECT_FALSE(parseMachine(edited("bf16 = 1", ""), "").array.supports(ArrayType::BF16));
}

TEST(Machine, MissingFields) {
  expectRefusal(edited("lanes = 128", ""), "my.toml: vector.lanes is missing");
  expectRefusal(edited("version = 1", ""), "version is missing");
  expectRefusal("", "and 17 more");
}

TEST(Machine, MisspeltFields) {
  expectRefusal(
      edited("clock_mhz", "clock"),
      "my.toml:4: there is no field \"clock\"; the top level has version, name, clock_mhz, chips");
  expectRefusal(edited("lanes", "lane"), "\"vector.lane\"; [vector] has lanes, latency_cycles");
  expectRefusal(edited("bf16", "bfloat16"), "[array.rates] has fp32, fp16, bf16, int8");
  expectRefusal(edited("[dram]", "[=dram]"), "\"[=dram]\" is not TOML");
  expectRefusal(edited("lanes", "länes"), "is not TOML");
  expectRefusal(edited("[dram]", "µs\n[dram]"), "is not TOML");
  expectRefusal(edited("[dram]", "[[dram]]"), "dram is a list, and must be a table");
}

TEST(Machine, ImpossibleFields) {
  for (const char *lanes : {"0", "-1", "1.5", "nan", "true", "1e30", "[1]"})
    expectRefusal(edited("lanes = 128", std::string("lanes = ") + lanes),
                  "must be a whole number from 1 to 65536");
  expectRefusal(edited("= 4096", "= \"4 MB\""), "tiles.scratchpad_kib is the text \"4 MB\"");
  expectRefusal(edited("= 4096", "= 4 MB"), "scratchpad_kib = 4 MB");
  expectRefusal(edited("int8 = 4", "int8 = 3"),
                "array.rates.int8 is 3, and must be a power of two");
  expectRefusal(edited("version = 1", "version = 2"), "reads only version 1");
  expectRefusal(std::string("\xff\xfev\0", 4), "save it as UTF-8");

  Machine machine = presets().front();
  machine.array.rows = machine.array.columns = 1024;
  expectRefusal(printMachine(machine),
                "tiles.scratchpad_kib gives 4.0 MiB, and the array's 1024 x 1024 fp32");
  std::ranges::fill(machine.array.rates, 0);
  expectRefusal(printMachine(machine), "array.rates gives the array no type");
}

TEST(Machine, NeitherAPresetNorAFile) {
  EXPECT_THAT([] { loadMachine("atmo"); },
              test::fails<runtime::Error>(CORBEL_ERROR_FILE, "one of atom, xdna, gemmini"));
}

} // namespace
} // namespace corbel::npu
