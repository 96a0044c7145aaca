"""libcorbel is thin, and serves C and Python."""

import re
import subprocess

import numpy as np
import pytest

from devtools.libcorbel import CorbelSession
from devtools.project import BUILD, CORBEL, LIBCORBEL, ROOT


def test_stripped_size(tmp_path):
    subprocess.check_call(["strip", "-o", tmp_path / "stripped.so", LIBCORBEL])
    assert (tmp_path / "stripped.so").stat().st_size < 1_000_000


@pytest.mark.parametrize("file", [LIBCORBEL, CORBEL], ids=lambda file: file.name)
def test_neither_llvm_nor_protobuf_is_linked(file):
    assert not re.search("lib(LLVM|MLIR|protobuf)", subprocess.check_output(["ldd", file]).decode())
    symbols = subprocess.check_output(["nm", "--demangle", file], text=True)
    assert "corbel" in symbols
    assert not re.search(r"\b(llvm|mlir|protobuf)::", symbols)


def test_c_example(artifact):
    assert len((ROOT / "tools" / "examples" / "run.c").read_text().splitlines()) <= 30
    output = subprocess.check_output([BUILD / "bin" / "corbel-example-run", artifact], text=True)
    assert output.split() == ["10", "20", "30"]


def test_one_session_meets_changing_shapes(artifact):
    session = CorbelSession(artifact, threads=2)
    for batch in (1, 67, 0, 1):
        session.set_inputs({"x0": np.full((batch, 4), batch, np.float32)})
        session.run()
        assert session.outputs()[0].tolist() == [[4 * batch, 8 * batch, 12 * batch]] * batch
