"""`--emit static-library`, bounded dimensions, and the workspace of the C API."""

import ctypes
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from devtools.compare import mismatch
from devtools.libcorbel import CorbelSession
from devtools.project import corbel
from graphs import Input, op, to_model, weight
from harness import TOLERANCE, feeds_for, run_unoptimised

TASK = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)
PARALLEL = ctypes.CFUNCTYPE(None, ctypes.c_void_p, TASK, ctypes.c_void_p, ctypes.c_int64)
GUARD = 4096


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 20]> {graph}')


class Memory:
    """Aligned and dirty, with a guard behind it."""

    def __init__(self, size):
        whole = np.full(size + GUARD + 64, 0xFF, np.uint8)
        start = -whole.ctypes.data % 64
        self.bytes, self.guard = whole[start : start + size], whole[start + size :]
        self.address = whole.ctypes.data + start

    def is_intact(self):
        return (self.guard == 0xFF).all()


class Library:
    """Calls the library as a C program would, by what its header says."""

    def __init__(self, model, folder, *flags):
        self.model, archive = model, folder / "libnet.a"
        onnx.save(model, folder / "model.onnx")
        corbel("compile", folder / "model.onnx", "--emit", "static-library", "-o", archive, *flags)
        link = ["clang-22", "-shared", "-Wl,-u,net_run,-z,defs", archive, "-o", folder / "net.so"]
        subprocess.check_call(link)
        self.function = ctypes.CDLL(folder / "net.so").net_run
        self.function.restype = ctypes.c_char_p
        header = (folder / "net.h").read_text()
        self.macros = {k: int(v) for k, v in re.findall(r"#define NET_(\w+) (\d+)", header)}
        self.fields = ["workspace", "parallel", "context"]
        for name, rank in re.findall(r"\b((?:size|in|out|dims)_\w+)(?:\[(\d+)])?;", header):
            self.fields += [name] * int(rank or 1)

    def run(self, feeds, like, parallel=None, **given):
        workspace = Memory(self.macros["WORKSPACE_BYTES"])
        names = [output.name for output in self.model.graph.output]
        outputs = {name: Memory(self.macros[f"OUT_{name.upper()}_BYTES"]) for name in names}
        values = {"workspace": workspace.address}
        values["parallel"] = ctypes.cast(parallel, ctypes.c_void_p).value or 0
        for declared in self.model.graph.input:
            array = feeds[declared.name]
            values[f"in_{declared.name}"] = array.ctypes.data
            for dim, size in zip(declared.type.tensor_type.shape.dim, array.shape, strict=True):
                values[f"size_{dim.dim_param}"] = size
        values |= {f"out_{name}": memory.address for name, memory in outputs.items()} | given
        call = (ctypes.c_int64 * len(self.fields))(*(values.get(x, 0) for x in self.fields))
        if message := self.function(call):
            raise RuntimeError(message.decode())
        assert all(memory.is_intact() for memory in (workspace, *outputs.values()))
        results = []
        for (name, memory), example in zip(outputs.items(), like, strict=True):
            dims = [
                x for x, field in zip(call, self.fields, strict=True) if field == f"dims_{name}"
            ]
            results.append(np.ndarray(dims, example.dtype, memory.bytes))
        return results


def assert_same(actual, expected):
    for pair in zip(actual, expected, strict=True):
        assert not mismatch(*pair, TOLERANCE)


def attention_block():
    x = Input("batch", "seq", 24)
    q, k, v = (x @ weight(24, 24, fan_in=24) for _ in range(3))
    mixed = op.Softmax(q @ op.Transpose(k, perm=[0, 2, 1])) @ v
    return to_model([op.Relu(mixed @ weight(24, 37, fan_in=24)), op.ReduceMean(x, keepdims=0)])[0]


GROWING_LOOP = """g (float[n] x) => (float[?] y, float[?, ?] all) <int64 three = {3}> {
  y, all = Loop(three, "", x)
    <body = b (int64 i, bool c, float[?] a) => (bool d, float[?] z, float[?] s) {
    d = Identity(c)
    s = Neg(x)
    z = Concat<axis = 0>(a, s)
  }>
}"""
BRANCH = """g (float[n] x, bool c) => (float[?] y) {
  e = Exp(x)
  z = If(c) <then_branch = t () => (float[?] a) { a = Concat<axis = 0>(e, x) },
             else_branch = f () => (float[?] b) { b = Softmax(e) }>
  y = Neg(z)
}"""
SELECTION = """g (float[n] x) => (float[?] y, int64[1, ?] places) <float zero = {0}> {
  mask = Greater(x, zero)
  y = Compress(x, mask)
  places = NonZero(mask)
}"""
RNG = np.random.default_rng(0)
VECTORS = [RNG.standard_normal(n) for n in (1, 7, 50)]
CASES = {
    "attention": (
        attention_block,
        "--dim batch=1:3 --dim seq=1:50",
        [[RNG.standard_normal((*sizes, 24))] for sizes in [(1, 1), (2, 17), (3, 50)]],
    ),
    "loop": (lambda: parse(GROWING_LOOP), "--dim n=1:50", [[x] for x in VECTORS]),
    "branch": (lambda: parse(BRANCH), "--dim n=1:50", [[x, c] for x in VECTORS for c in (0, 1)]),
    "selection": (lambda: parse(SELECTION), "--dim n=1:50", [[x] for x in [*VECTORS, [1] * 50]]),
}


@pytest.mark.parametrize("case", CASES)
def test_library(tmp_path, case):
    make, flags, runs = CASES[case]
    library = Library(model := make(), tmp_path, *flags.split())
    for values in runs:
        expected = run_unoptimised(model, feeds := feeds_for(model, values))
        assert_same(library.run(feeds, expected), expected)


@pytest.mark.parametrize("case", CASES)
def test_session_in_a_given_workspace(tmp_path, case):
    make, flags, runs = CASES[case]
    onnx.save(model := make(), tmp_path / "model.onnx")
    corbel("compile", tmp_path / "model.onnx", "-o", tmp_path / "model.corbel", *flags.split())
    session, size, handle = (
        CorbelSession(tmp_path / "model.corbel", 2),
        ctypes.c_size_t(),
        ctypes.c_void_p(),
    )
    api = session.api
    assert api.corbel_model_get_workspace_size(session.model, ctypes.byref(size)) == 0
    workspace = Memory(size.value)
    address = ctypes.c_void_p(workspace.address)
    assert api.corbel_memory_wrap(session.model, address, size, ctypes.byref(handle)) == 0
    assert api.corbel_session_set_workspace(session.session, handle) == 0
    api.corbel_memory_release(handle)
    for values in runs:
        session.set_inputs(feeds := feeds_for(model, values))
        session.run()
        assert_same(session.outputs(), run_unoptimised(model, feeds))
    assert workspace.is_intact()
    assert (workspace.bytes != 0xFF).any()


def test_the_callers_threads(tmp_path):
    make, flags, runs = CASES["attention"]
    library, counts = Library(model := make(), tmp_path, *flags.split()), []

    def run_item(task, work, item):
        scratch = Memory(library.macros["SCRATCH_BYTES"])
        task(work, item, item + 1, scratch.address)
        return scratch.is_intact()

    @PARALLEL
    def parallel(context, task, work, count):
        with ThreadPoolExecutor(3) as pool:
            counts.append(all(pool.map(lambda item: run_item(task, work, item), range(count))))

    expected = run_unoptimised(model, feeds := feeds_for(model, runs[-1]))
    assert_same(library.run(feeds, expected, parallel), expected)
    assert set(counts) == {True}


def test_a_bad_call_returns_a_message(tmp_path):
    model = parse("g (float[n] x, int64[1] i) => (float[1] y) { [pick] y = Gather(x, i) }")
    library, good = Library(model, tmp_path, "--dim", "n=2:4"), [[1, 2, 3], [0]]
    assert (library.macros["SIZE_N_MIN"], library.macros["SIZE_N_MAX"]) == (2, 4)
    for values, given, message in [
        ([[1, 2, 3], [3]], {}, "pick"),
        ([[1] * 5, [0]], {}, 'dimension "n".* from 2 to 4'),
        (good, {"size_n": -1}, 'dimension "n" is negative'),
        (good, {"in_x": 0}, 'input "x" is null'),
        (good, {"workspace": 8}, "not aligned"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            library.run(feeds_for(model, values), [], **given)


def test_names_stay_text_and_the_library_needs_nothing(tmp_path):
    model = to_model([Input("a-b", 3) + Input("a_b", 3) @ weight(3, 3)])[0]
    for old, new in ("x0", "x */ \n#error\\"), ("x1", "X____" + "__error_"):
        next(x for x in model.graph.input if x.name == old).name = new
        for node in model.graph.node:
            node.input[:] = [new if name == old else name for name in node.input]
    onnx.save(model, path := tmp_path / "mo\ndel.onnx")
    archive, bounds = tmp_path / "libmy-net.a", ["--dim", "a-b=1:2", "--dim", "a_b=1:2"]
    corbel("compile", path, "--emit", "static-library", "-o", archive, *bounds)
    for language in ["-xc", "-std=c99"], ["-xc++"]:
        strict = ["-fsyntax-only", "-Wall", "-Werror", "-pedantic"]
        subprocess.check_call(["clang-22", *language, *strict, tmp_path / "my_net.h"])
    symbols = [
        x.split()[-1]
        for x in subprocess.check_output(["nm", "-g", archive], text=True).splitlines()
        if " " in x
    ]
    assert "my_net_run" in symbols
    assert all(name.startswith("my_net_") for name in symbols)


@pytest.mark.parametrize(
    ("graph", "flags", "message"),
    [
        (BRANCH, "", "compile with --dim n=1:MAX"),
        (BRANCH, "--dim n=4 --target opencl", "only code for CPUs"),
        ("g (string[2] x) => (string[2] y) { y = Identity(x) }", "", '"x" needs the runtime'),
        ("g (int64[1] s) => (float[?] y) { y = ConstantOfShape(s) }", "", "depends on data"),
    ],
)
def test_refusals(tmp_path, refusal, graph, flags, message):
    onnx.save(parse(graph), path := tmp_path / "model.onnx")
    command = "compile", path, "--emit", "static-library", "-o", tmp_path / "libnet.a"
    assert message in refusal(*command, *flags.split())
    assert list(tmp_path.iterdir()) == [path]


def test_an_artifact_checks_its_bounds(model, artifact, row, refusal):
    corbel("compile", model, "-o", artifact, "--dim", "batch=2:8")
    assert "from 2 to 8" in refusal("run", artifact, "--input", row, "--output-dir", row.parent)
    assert "8:2" in refusal("compile", model, "-o", artifact, "--dim", "batch=8:2", status=2)
