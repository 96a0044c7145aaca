"""clang-tidy still sees all of our code when it is kept out of system headers."""

import subprocess

from devtools.lint import clang_tidy
from devtools.project import ROOT

HEADER = """
#include <vector>
namespace own {
struct bad_type { std::vector<int> Bad_member; };
template <typename T> T Bad_template(T x) { return x; }
}
"""
SOURCE = """
#include "Own.h"
typedef int Number;
bool check(own::bad_type x) { auto y = std::move(x); return x.Bad_member.size() == 0; }
"""


def test_findings_in_sources_and_headers(tmp_path):
    (tmp_path / "Own.h").write_text(HEADER)
    (tmp_path / "Own.cpp").write_text(SOURCE)
    command = [*clang_tidy(tmp_path), f"--config-file={ROOT}/.clang-tidy", "Own.cpp", "--"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode != 0
    for name in "bad_type", "Bad_member", "Bad_template":
        assert f"'{name}' [readability-identifier-naming" in result.stdout
    for check in "modernize-use-using", "bugprone-use-after-move", "container-size-empty":
        assert check in result.stdout
