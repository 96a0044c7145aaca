// The `corbel` command, the C example and the shared library, as a user meets them.

#include "test/runtime/Fixtures.h"

#include <nlohmann/json.hpp>
#include <sstream>

namespace corbel::test {
namespace {

#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
constexpr bool isSanitized = true;
#else
constexpr bool isSanitized = false;
#endif

namespace fs = std::filesystem;
using nlohmann::json;
using testing::ContainsRegex;
using testing::EndsWith;
using testing::Not;

class Command : public TestWithFiles {
protected:
  /// Returns standard output after a success, and standard error after a failure.
  std::string corbel(Arguments arguments, int expectedStatus = 0) {
    arguments.insert(arguments.begin(), CORBEL_COMMAND);
    Outcome outcome = execute(arguments);
    EXPECT_EQ(outcome.status, expectedStatus) << testing::PrintToString(arguments) << outcome.err;
    EXPECT_EQ(expectedStatus == 0 ? outcome.err : outcome.out, "");
    return expectedStatus == 0 ? outcome.out : outcome.err;
  }

  std::string run(Arguments arguments, int expectedStatus = 0) {
    fs::remove_all(pathOf("out"));
    arguments.insert(arguments.begin(), {"run", both, "--output-dir", "out/deep"});
    return corbel(arguments, expectedStatus);
  }

  std::string both = ModelBuilder(pathOf("both.corbel")).addAffine().addLookup().finish();
  std::string xData = npy("<f4", "(1, 4)", stringOf<float>({1, 2, 3, 4}));
  std::string idsData = npy("<i8", "(2,)", stringOf<int64_t>({2, 0}));
  std::string x = file("x.npy", xData);
  std::string ids = file("ids.npy", idsData);
};

TEST_F(Command, HelpAndVersion) {
  EXPECT_EQ(corbel({"--version"}), "corbel " + std::string(corbel_version()) + "\n");
  EXPECT_THAT(corbel({"--help"}), HasSubstr("compile"));
  for (const std::string name : {"run", "bench", "inspect", "devices"})
    EXPECT_THAT(corbel({name, "--help"}), HasSubstr("Usage: corbel " + name));
}

TEST_F(Command, BadUsageIsStatus2) {
  EXPECT_THAT(corbel({}, 2), HasSubstr("Usage"));
  EXPECT_THAT(corbel({"frobnicate"}, 2), HasSubstr("frobnicate"));
  EXPECT_THAT(corbel({"run", both}, 2), HasSubstr("--output-dir"));
  EXPECT_THAT(corbel({"inspect", both, "--bogus"}, 2), HasSubstr("corbel inspect --help"));
  for (const char *threads : {"0", "-1", "two", "1025", ""})
    EXPECT_THAT(corbel({"bench", both, "--threads", threads}, 2), HasSubstr("--threads"));
  for (const char *dim : {"batch", "batch=", "batch=-1", "batch=99999999999999999999"})
    EXPECT_THAT(corbel({"bench", both, "--dim", dim}, 2), HasSubstr("--dim"));
}

TEST_F(Command, RunTakesInputsInEveryForm) {
  file("a=b.npy", xData);
  file("x=x.npy", idsData);
  file("ids.pb", std::string("\010\2\020\7\072\2\2\0", 8));
  file("named.npz", zip({{"ids.npy", idsData}, {"x.npy", xData}}, {.deflate = true}));
  file("positional.npz", zip({{"arr_0.npy", xData}, {"arr_1.npy", idsData}}));
  for (const Arguments &arguments : std::vector<Arguments>{
           {"--input", x, "--input", ids},
           {"--input", x, "ids.pb", "--threads", "3", "--device", "cpu"},
           {"--input", "ids=ids.npy", "--input", "x=x.npy"},
           {"--input", ids, "--input", "x=a=b.npy"},
           {"--input", "a=b.npy", "./x=x.npy"},
           {"--input", "named.npz"},
           {"--input", "positional.npz"},
           {"--input", "ids=named.npz", x},
       }) {
    EXPECT_THAT(run(arguments), AllOf(HasSubstr("ran on cpu"), HasSubstr("out/deep/output_1.npy")));
    std::string y = readFile(pathOf("out/deep/output_0.npy"));
    EXPECT_THAT(y, HasSubstr("{'descr': '<f4', 'fortran_order': False, 'shape': (1, 4), }"));
    EXPECT_EQ(y.substr(128), stringOf<float>({3, 8, 15, 24}));
    EXPECT_THAT(readFile(pathOf("out/deep/output_1.npy")), EndsWith(stringOf<float>({30, 10})));
  }
}

TEST_F(Command, RunExplainsErrorsAndWritesNothing) {
  file("far.npy", npy("<i8", "(1,)", stringOf<int64_t>({3})));
  for (const auto &[arguments, text] : std::vector<std::pair<Arguments, std::string>>{
           {{"--input", x}, "error: missing input \"ids\" (int64 [count])\n"},
           {{"--input", "z=x.npy"}, R"(no input named "z"; it has "x", "ids")"},
           {{"--input", ids, x}, "expected float32 [batch, 4], got int64 [2]"},
           {{"--input", x, ids, x}, "too many inputs"},
           {{"--input", "x=x.npy", "x=x.npy"}, "given twice"},
           {{"--input", "x=none.npy"}, "cannot read none.npy"},
           {{"--input", x, "far.npy"}, "an index is too large"},
           {{"--input", x, ids, "--device", "abacus"}, "no device \"abacus\""},
       }) {
    EXPECT_THAT(run(arguments, 1), HasSubstr(text));
    EXPECT_FALSE(fs::exists(pathOf("out")));
  }
  EXPECT_THAT(corbel({"run", both, "--input", x, ids, "--output-dir", x}, 1),
              HasSubstr("cannot create the directory"));
  EXPECT_THAT(corbel({"inspect", file("cut", readFile(both).substr(0, 5000))}, 1),
              HasSubstr("truncated"));
}

TEST_F(Command, BenchGeneratesInputsAndProfiles) {
  json report = json::parse(corbel({"bench", "--dim", "batch=12", "--dim", "count=5", both,
                                    "--threads", "1", "--profile", "--json"}));
  EXPECT_EQ(report["device"], "cpu");
  EXPECT_EQ(report["threads"], 1);
  EXPECT_EQ(report["inputs"][0]["dims"], json({12, 4}));
  EXPECT_GT(report["min_ms"], 0);
  EXPECT_LE(report["min_ms"], report["median_ms"]);
  EXPECT_LE(report["median_ms"], report["p99_ms"]);
  ASSERT_EQ(report["profile"].size(), 4U);
  EXPECT_EQ(report["profile"][3]["nodes"][0], "/gather");
  EXPECT_EQ(report["profile"][3]["flops"], 20);

  EXPECT_THAT(corbel({"bench", both, "--input", x, ids, "--profile"}),
              AllOf(HasSubstr("ran on cpu"), HasSubstr("median"), HasSubstr("GFLOP/s"),
                    ContainsRegex("gather-kind .* /gather")));
  EXPECT_THAT(corbel({"bench", both, "--dim", "seq=1"}, 1), HasSubstr(R"(has "batch", "count")"));
  EXPECT_THAT(corbel({"bench", both, "--dim", "batch=1000000000000"}, 1), HasSubstr("memory"));
}

TEST_F(Command, InspectShowsAndExtractsAnyVariant) {
  ModelBuilder builder(pathOf("m"));
  builder.addAffine().addVariant("../up", {"no-such-feature"});
  std::string path = builder.finish();
  EXPECT_THAT(corbel({"inspect", path}),
              AllOf(ContainsRegex("input +x +float32 \\[batch, 4\\]"), HasSubstr("3 launches"),
                    ContainsRegex("scale-kind +scale +batch +/scale")));

  json report = json::parse(corbel({"inspect", path, "--json", "--extract", "code"}));
  EXPECT_EQ(report["inputs"][0]["dims"], json({"batch", 4}));
  EXPECT_EQ(report["weight_bytes"], 16);
  EXPECT_EQ(report["variants"][1]["target"], "../up");
  EXPECT_EQ(report["variants"][0]["launches"][2]["kind"], "scale-kind");
  EXPECT_EQ(readFile(pathOf("code/variant_0_cpu.so")), readFile(TEST_KERNELS));
  EXPECT_EQ(readFile(pathOf("code/variant_1____up.so")), readFile(TEST_KERNELS));
}

TEST_F(Command, InspectAndBenchShowWhatTheHostDoes) {
  std::string path = ModelBuilder(pathOf("m")).addCountingLoop().finish();
  EXPECT_THAT(corbel({"inspect", path}),
              AllOf(ContainsRegex(R"(0 +read +\(on the host\) +trips)"),
                    ContainsRegex(R"(3 +loop +\(on the host\) +to step 10 if i \+)"),
                    ContainsRegex(R"(8 +move +\(on the host\) +2 buffers, i = i \+ 1)"),
                    ContainsRegex(R"(9 +repeat +\(on the host\) +to step 3)")));
  json variant = json::parse(corbel({"inspect", path, "--json"}))["variants"][0];
  EXPECT_EQ(variant["host_steps"].size(), 6U);
  EXPECT_EQ(variant["copies"], 3);

  std::string trips = file("n.npy", npy("<i8", "()", stringOf<int64_t>({7})));
  json report = json::parse(corbel({"bench", path, "--input", trips, "--profile", "--json"}));
  EXPECT_EQ(report["profile"][4]["calls"], 7);
  EXPECT_THAT(corbel({"bench", path, "--dim", "trips=1"}, 1), HasSubstr("it has none"));
}

TEST_F(Command, NamesCannotBreakJsonOrTheTerminal) {
  std::string name("\x1b[2J\"\\\n\xff\0=\xc3\xa9", 12);
  ModelBuilder builder(pathOf("m"));
  builder.addAffine();
  builder.entry.inputs[0]->name = builder.entry.outputs[0]->name = builder.entry.symbols[0] = name;
  builder.variant.target = builder.variant.kernels[0]->kind = name;
  builder.plan.steps[0]->action.AsLaunch()->nodes = {name};
  std::string path = builder.finish();

  for (const std::string &text : {corbel({"inspect", path}), corbel({"bench", path, "--profile"}),
                                  corbel({"run", path, "--input", x, "--output-dir", "."}),
                                  corbel({"run", path, "--output-dir", "."}, 1)})
    EXPECT_THAT(text, AllOf(HasSubstr(R"(\x1b[2J"\\x0a\xff\x00=é)"), Not(HasSubstr("\x1b"))));
  for (const std::string &text :
       {corbel({"inspect", path, "--json"}), corbel({"bench", path, "--profile", "--json"})})
    EXPECT_EQ(json::parse(text)["inputs"][0]["name"],
              std::string(name).replace(name.find('\xff'), 1, "\uFFFD"));
}

TEST_F(Command, Devices) {
  EXPECT_THAT(corbel({"devices"}), ContainsRegex("\ncpu +cpu "));
  json devices = json::parse(corbel({"devices", "--json"}))["devices"];
  EXPECT_EQ(std::ranges::count_if(devices, [](json &device) { return device["name"] == "cpu"; }),
            1);
}

TEST_F(Command, CompileBecomesTheCompilerBesideIt) {
  fs::create_directory(pathOf("bin"));
  fs::copy_file(CORBEL_COMMAND, pathOf("bin/corbel"));
  fs::create_symlink("bin/corbel", pathOf("link"));
  Arguments arguments = {pathOf("link"), "compile", "a b.onnx", "--help"};
  Outcome outcome = execute(arguments);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("bin/corbel-compile: No such file"));

  fs::permissions(file("bin/corbel-compile", "#!/bin/sh\nprintf '<%s>' \"$@\"\nexit 7\n"),
                  fs::perms::owner_all);
  outcome = execute(arguments);
  EXPECT_EQ(outcome.status, 7);
  EXPECT_EQ(outcome.out, "<a b.onnx><--help>");
}

TEST_F(Command, AFailedWriteIsAnErrorAndNotASignal) {
  if (isSanitized)
    GTEST_SKIP() << "a sanitizer's own runtime is in the way";
  Outcome outcome = execute({"sh", "-c", "exec \"$0\" devices >/dev/full", CORBEL_COMMAND});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("cannot write to standard output"));
  outcome = execute({"sh", "-c", "ulimit -f 0; exec \"$@\"", "sh", CORBEL_COMMAND, "run", both,
                     "--input", x, ids, "--output-dir", "out"});
  EXPECT_EQ(outcome.status, 1);
}

TEST_F(Command, OlderProcessorsGetTheirVariantOrAnExplanation) {
  if (isSanitized)
    GTEST_SKIP() << "a sanitizer's own runtime is in the way";
  if (!fs::exists(QEMU))
    GTEST_SKIP() << "qemu-x86_64 is not installed";
  ModelBuilder builder(pathOf("m"));
  builder.addAffine().variant.features = {"avx512f", "avx2", "sse4.2"};
  builder.addVariant("x86-64-v2", {"sse4.2", "popcnt", "cx16", "sahf"});
  builder.addVariant("x86-64-v3", {"avx2", "fma", "f16c", "bmi", "lzcnt", "movbe", "xsave"});
  std::string path = builder.finish();
  auto on = [&](const char *cpu, Arguments arguments) {
    arguments.insert(arguments.begin(), {QEMU, "-cpu", cpu, CORBEL_COMMAND});
    return execute(arguments);
  };
  Arguments run = {"run", path, "--input", x, "--output-dir", "out"};
  EXPECT_THAT(on("Haswell", run).out, HasSubstr("x86-64-v3 variant"));
  EXPECT_THAT(on("IvyBridge", run).out, HasSubstr("x86-64-v2 variant"));
  EXPECT_THAT(on("Haswell", {"devices"}).out, HasSubstr("x86-64-v3"));
  EXPECT_THAT(on("Nehalem", {"devices"}).out, HasSubstr("x86-64-v2"));
  Outcome outcome = on("core2duo", run);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("lacks (avx512f, avx2, sse4.2)"), HasSubstr("lacks (sse4.2, popcnt)"),
                    HasSubstr("--target x86-64\n")));
}

TEST_F(Command, TheExampleRunsAModelIn30Lines) {
  if (isSanitized)
    GTEST_SKIP() << "a sanitizer's own runtime is in the way";
  EXPECT_LE(std::ranges::count(readFile(EXAMPLE_SOURCE), '\n'), 30);
  EXPECT_EQ(execute({EXAMPLE, affine()}).out, "3\n8\n15\n24\n");
  Outcome outcome = execute({EXAMPLE, lookup()});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("expected int64 [count]"));
}

TEST_F(Command, TheLibraryIsSmallAndStandsAlone) {
  if (isSanitized)
    GTEST_SKIP() << "a sanitizer's own runtime is in the way";
  ASSERT_EQ(execute({"strip", SHARED_LIBRARY, "-o", "stripped"}).status, 0);
  EXPECT_LT(fs::file_size(pathOf("stripped")), 1'000'000U);

  std::string exported = execute({"nm", "-Dj", "--defined-only", SHARED_LIBRARY}).out;
  EXPECT_THAT(exported, HasSubstr("corbel_session_run"));
  std::istringstream symbols(exported);
  for (std::string symbol; symbols >> symbol;)
    EXPECT_THAT(symbol, ContainsRegex("^(corbel_|CORBEL_[0-9.]+$)"));

  std::string dynamic = execute({"readelf", "-d", SHARED_LIBRARY}).out;
  EXPECT_THAT(dynamic, HasSubstr("NEEDED"));
  std::istringstream lines(dynamic);
  for (std::string line; std::getline(lines, line);)
    if (line.find("NEEDED") != std::string::npos)
      EXPECT_THAT(line, ContainsRegex(R"(\[(lib(c|m|stdc\+\+|gcc_s)\.so|ld-linux))"));
}

} // namespace
} // namespace corbel::test
