// Reading and writing .npy, .npz and .pb files.

#include "runtime/support/ElementType.h"
#include "test/runtime/Fixtures.h"
#include "tools/corbel/tensors/Files.h"

namespace corbel::test {
namespace {

using namespace std::string_literals;
using Described = std::pair<std::string, std::string>;

class TensorFiles : public TestWithFiles {
protected:
  static Described describe(const cli::Tensor &tensor) {
    corbel_tensor view = tensor.view();
    std::string type = runtime::formatTensorType(view.type, {view.dims, view.rank});
    if (view.type != CORBEL_STRING)
      return {type, {static_cast<const char *>(view.data), view.bytes}};
    std::span strings(static_cast<const corbel_string *>(view.data),
                      view.bytes / sizeof(corbel_string));
    return {type, runtime::join(strings, [](corbel_string string) {
              return std::string_view(string.data, string.length);
            })};
  }

  Described read(const std::string &content) {
    cli::InputFile input(file("t", content));
    return describe(input.isArchive() ? input.entries().at(0).tensor : input.value().tensors.at(0));
  }

  void expectRefused(const std::string &content, const std::string &text) {
    EXPECT_THAT([&] { read(content); },
                testing::ThrowsMessage<runtime::Error>(AllOf(HasSubstr("t: "), HasSubstr(text))));
  }
};

TEST_F(TensorFiles, NpyInEveryVersionAndSpelling) {
  Described expected = {"uint8 [2, 3]", "abcdef"};
  for (char version : {1, 2, 3})
    EXPECT_EQ(read(npy("{'descr': '|u1', 'fortran_order': False, 'shape': (2, 3), }  \n", "abcdef",
                       version)),
              expected);
  EXPECT_EQ(read(npy(R"({"shape":(2L,3L),"fortran_order":False,"descr":"u1"})", "abcdef")),
            expected);
  EXPECT_EQ(read(npy("<i2", "()", "ab")), Described("int16 []", "ab"));
  EXPECT_EQ(read(npy("<f8", "(3, 0)", "")), Described("float64 [3, 0]", ""));
  EXPECT_EQ(read(npy("|b1", "(3,)", "\0\1\xff"s)), Described("bool [3]", "\0\1\1"s));
}

TEST_F(TensorFiles, NpyInFortranOrderAndBigEndian) {
  EXPECT_EQ(
      read(npy("{'descr': '|i1', 'fortran_order': True, 'shape': (2, 1, 3, 2)}", "agciekbhdjfl")),
      Described("int8 [2, 1, 3, 2]", "abcdefghijkl"));
  EXPECT_EQ(read(npy("{'descr': '>u2', 'fortran_order': True, 'shape': (2, 2)}", "bafedchg")),
            Described("uint16 [2, 2]", "abcdefgh"));
  EXPECT_EQ(read(npy(">c8", "(1,)", "dcbahgfe")), Described("complex64 [1]", "abcdefgh"));
}

TEST_F(TensorFiles, NpyOfStrings) {
  EXPECT_EQ(read(npy("|S2", "(3,)", "abc\0\0\0"s)), Described("string [3]", "ab, c, "));
  EXPECT_EQ(read(npy("<U3", "()", stringOf<char32_t>({0xe9, 0x1f642, 0}))),
            Described("string []", "é🙂"));
  EXPECT_EQ(read(npy("{'descr': '>U1', 'fortran_order': True, 'shape': (2, 2)}",
                     "\0\0\0a\0\0\0c\0\0\0b\0\0\0d"s)),
            Described("string [2, 2]", "a, b, c, d"));
  expectRefused(npy("<U1", "()", stringOf<char32_t>({0xd800})), "not a Unicode character");
  expectRefused(npy("<U9", "(2,)", "abcd"), "truncated");
  expectRefused(npy("<U0", "(1000000000000,)", ""), "width of 0");
}

TEST_F(TensorFiles, NpyOfATypeThatNumPyLacks) {
  auto as = [&](corbel_type type, const std::string &content) {
    cli::Value value = cli::InputFile(file("t", content)).value();
    value.tensors.at(0).interpretAs(type);
    return value.tensors[0].isOpaque ? Described() : describe(value.tensors[0]);
  };
  EXPECT_EQ(as(CORBEL_BFLOAT16, npy("<V2", "(2,)", "abcd")), Described("bfloat16 [2]", "abcd"));
  EXPECT_EQ(as(CORBEL_FLOAT8E5M2, npy("<f1", "(1,)", "a")), Described("float8e5m2 [1]", "a"));
  EXPECT_EQ(as(CORBEL_INT4, npy("<V1", "(3,)", "\1\xfe\3")), Described("int4 [3]", "\xe1\3"));
  EXPECT_EQ(as(CORBEL_FLOAT16, npy("<V2", "(2,)", "abcd")), Described());
  EXPECT_EQ(as(CORBEL_BFLOAT16, npy("<V1", "(2,)", "ab")), Described());
}

TEST_F(TensorFiles, SequencesAndOptionalsSurviveWritingAndReading) {
  cli::Tensor large(CORBEL_UINT8, {300, 300}), text({2}, std::array{"a\0b"s, ""s});
  large.bytes().back() = std::byte(7);
  auto readBack = [&](cli::ValueType written, const cli::ValueView &tensors, cli::ValueType type) {
    return cli::InputFile(cli::writeValueFile(pathOf("out"), "name", written, tensors)).value(type);
  };
  cli::ValueType sequence = {.isSequence = true}, optional = {.isOptional = true},
                 both = {true, true};
  std::vector views = {large.view(), text.view(), large.view()};
  for (auto [written, type] : {std::pair(sequence, sequence), {both, both}, {sequence, both}}) {
    cli::Value value = readBack(written, views, type);
    ASSERT_TRUE(value.isSequence && value.tensors.size() == 3);
    EXPECT_EQ(describe(value.tensors[1]), describe(text));
    EXPECT_EQ(describe(value.tensors[2]), describe(large));
  }
  views = {text.view()};
  for (cli::ValueType written : {optional, {}})
    EXPECT_EQ(describe(readBack(written, views, optional).tensors.at(0)), describe(text));
  EXPECT_THAT([&] { readBack({}, views, sequence); },
              fails<runtime::Error>(CORBEL_ERROR_FILE, "not an ONNX SequenceProto"));
  views.clear();
  EXPECT_TRUE(readBack(both, views, both).hasValue);
  EXPECT_FALSE(readBack(both, std::nullopt, both).hasValue);
  EXPECT_FALSE(cli::InputFile(file("empty.pb", "")).value(optional).hasValue);
}

TEST_F(TensorFiles, BadNpy) {
  expectRefused("", "empty");
  expectRefused(npy("<f4", "(1000000000000,)", "abcd"), "truncated");
  expectRefused(npy("<f4", "(4611686018427387904, 4)", ""), "not a possible shape");
  expectRefused(npy("<f4", "(-1,)", ""), "not a possible shape");
  expectRefused(npy("|O", "(1,)", "pickle"), "dtype \"|O\" is not supported");
  expectRefused(npy("{'descr': [('a', '<f4')]}", ""), "structured");
  expectRefused(npy("{'descr': '<f4'}", ""), "malformed");
  expectRefused(npy("{}", "", 4), "version 4");
}

TEST_F(TensorFiles, NpzStoredDeflatedAndZip64) {
  std::string zeros(100000, '\0');
  for (ZipOptions options :
       {ZipOptions{false, false}, {true, false}, {false, true}, {true, true}}) {
    auto entries = cli::InputFile(file("t", zip({{"a/b.npy", npy("|u1", "(2,)", "xy")},
                                                 {"c.npy", npy("<i4", "(25000,)", zeros)}},
                                                options)))
                       .entries();
    ASSERT_EQ(entries.size(), 2U);
    EXPECT_EQ(entries[0].name, "a/b");
    EXPECT_EQ(describe(entries[0].tensor), Described("uint8 [2]", "xy"));
    EXPECT_EQ(describe(entries[1].tensor), Described("int32 [25000]", zeros));
  }
}

TEST_F(TensorFiles, BadNpz) {
  std::string archive = zip({{"a.npy", npy("|u1", "(2,)", "xy")}});
  expectRefused(archive.substr(0, archive.size() - 1), "truncated");
  expectRefused(archive.replace(archive.find("xy"), 2, "yx"), "array \"a\": it is damaged");
  expectRefused(zip({{"data.pkl", "pickle"}}), "not in NumPy's format");
}

TEST_F(TensorFiles, ProtoWithRawOrTypedData) {
  // dims is field 1, data_type 2, float_data 4, int32_data 5, int64_data 7, name 8, raw_data 9,
  // double_data 10 and uint64_data 11.
  Described floats = {"float32 [2]", "abcdefgh"};
  EXPECT_EQ(read("\010\2\020\1\102\1x\112\010abcdefgh"), floats);
  EXPECT_EQ(read("\042\010abcdefgh\020\1\012\1\2"), floats);
  EXPECT_EQ(read("\010\2\020\1\045abcd\045efgh"), floats);
  EXPECT_EQ(read("\020\013\122\010abcdefgh"), Described("float64 []", "abcdefgh"));
  EXPECT_EQ(read("\010\0\020\1"s), Described("float32 [0]", ""));

  std::string minusTwo = "\xfe\xff\xff\xff\xff\xff\xff\xff\xff\1";
  EXPECT_EQ(read("\010\2\020\5\052\013\7" + minusTwo), Described("int16 [2]", "\7\0\xfe\xff"s));
  EXPECT_EQ(read("\020\7\070" + minusTwo), Described("int64 []", stringOf<int64_t>({-2})));
  EXPECT_EQ(read("\020\014\130\x81\1"), Described("uint32 []", stringOf<uint32_t>({129})));
  EXPECT_EQ(read("\010\3\020\026\052\2\x21\3"), Described("int4 [3]", "\x21\3"));
  EXPECT_EQ(read("\010\3\020\033\052\3\1\x3f\2"), Described("float6e2m3 [3]", "\xc1\x2f\0"s));
}

TEST_F(TensorFiles, BadProto) {
  expectRefused("1.0, 2.0, 3.0\n", "not a tensor in .npy, .npz or ONNX .pb format");
  expectRefused("\010\3\020\1\112\4abcd", "float32 [3] takes 12 bytes, and it has 4");
  expectRefused("\010\3\020\1\112\014abcd", "truncated");
  expectRefused("\010\2\020\010\062\1a", "string [2], and has 1 strings");
  expectRefused("\020\1\160\1", "external");
}

TEST_F(TensorFiles, EveryTypeSurvivesWritingAndReading) {
  for (corbel_type type = CORBEL_FLOAT32; type <= CORBEL_FLOAT6E3M2; ++type) {
    if (type == CORBEL_STRING)
      continue;
    for (const std::vector<int64_t> &dims : {std::vector<int64_t>{}, {0}, {5}, {200, 1, 3}}) {
      cli::Tensor tensor(type, dims);
      for (size_t at = 0; at < tensor.bytes().size(); at += 3)
        tensor.bytes()[at] = std::byte(1);
      std::string path = cli::writeValueFile(pathOf("out"), "name", {}, std::vector{tensor.view()});
      EXPECT_EQ(path, pathOf(type <= CORBEL_COMPLEX128 ? "out.npy" : "out.pb"));
      EXPECT_EQ(read(readFile(path)), describe(tensor));
    }
  }
}

TEST_F(TensorFiles, DamageIsAnErrorOrAnotherTensor) {
  std::string array = npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2)}", "abcdefgh");
  std::mt19937 random = seededRandom();
  for (const std::string &good : {array, zip({{"a.npy", array}}), zip({{"a", array}}, {true, true}),
                                  "\010\3\020\033\052\3\1\x3f\2"s}) {
    int refused = 0;
    for (int trial = 0; trial < 1000; ++trial) {
      std::string damaged = good.substr(0, trial % 4 ? good.size() : 1 + random() % good.size());
      damaged[random() % damaged.size()] = static_cast<char>(random());
      try {
        if (cli::InputFile input(file("t", damaged)); input.isArchive())
          input.entries();
        else
          input.value();
      } catch (const runtime::Error &) {
        ++refused;
      }
    }
    EXPECT_GT(refused, 250);
  }
}

} // namespace
} // namespace corbel::test
