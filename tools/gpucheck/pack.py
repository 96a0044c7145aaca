"""Packs the runtime, artifacts and their expected results into one file, for a machine with a GPU.

There, `python3 FILE` runs the checks. It needs no LLVM, no network and no Python package.
"""

import argparse
import fnmatch
import io
import lzma
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import onnx
import onnxruntime

from devtools.cases import MODEL, load_outputs, numbered, tolerance_for
from devtools.check import find_cases
from devtools.compare import DEFAULT_TOLERANCES, PRECISION_ERRORS, Tensor, Tolerance
from devtools.project import CORBEL, CORES, LIBCORBEL, ROOT, CorbelError, corbel
from gpucheck.onnx_engine import network_model, product_model
from gpucheck.packed import manifest
from gpucheck.packed.main import PROGRAM
from gpucheck.packed.manifest import Case, Expected, Manifest, Race, Run
from gpucheck.packed.networks import NETWORKS
from gpucheck.packed.race import LIBRARY
from gpucheck.packed.tensors import TYPES

LIMIT_MEGABYTES = 60
# Always the first case: whether it starts tells if the pack suits a device at all.
PROBE = "elementwise.fp32"
PRODUCT_SIDES = 1024, 4096, 8192
TIMED_PRECISIONS = "fp16", "fp32"
# Only ends a hang: a large model for several targets takes a busy machine minutes.
TIMEOUT_SECONDS = 1800
# Quick, and its dictionary of 2 MB spans a period of any timed network's weights.
XZ_PRESET = 2

TOOLS = ROOT / "tools"
SOURCES = [
    *(TOOLS / name / "__init__.py" for name in ("benchmark", "devtools", "gpucheck")),
    *(TOOLS / name for name in ("benchmark/table.py", "benchmark/timing.py", "devtools/tally.py")),
    *sorted((TOOLS / "gpucheck" / "packed").glob("*.py")),
]
# Any Python 3 can read this much.
ENTRY = """import pathlib, sys
if sys.version_info < (3, 10):
    sys.exit("error: this needs Python 3.10 or later")
from gpucheck.packed.main import main
sys.exit(main(pathlib.Path(__file__).parent))
"""


@dataclass(frozen=True)
class Request:
    targets: str
    patterns: Sequence[str] = ()
    # Folders of cases, beside the project's own.
    cases: Sequence[Path] = ()
    timings: bool = True
    limit_megabytes: float = LIMIT_MEGABYTES
    compile_flags: Sequence[str] = ()

    def wants(self, name: str) -> bool:
        return any(fnmatch.fnmatchcase(name, pattern) for pattern in self.patterns or "*")


class PackError(Exception):
    pass


class Packer:
    def __init__(self, request: Request, file: IO[bytes], archive: zipfile.ZipFile, scratch: Path):
        self.request, self.file, self.archive, self.scratch = request, file, archive, scratch

    def add(self, name: str, content: Path | bytes) -> str:
        with (
            content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as source,
            self.archive.open(f"{name}.xz", "w") as entry,
            lzma.open(entry, "wb", preset=XZ_PRESET) as target,
        ):
            shutil.copyfileobj(source, target)
        self.check_size(f"at {name}")
        return name

    def check_size(self, place: str) -> None:
        if self.file.tell() >= self.request.limit_megabytes * 1e6:
            raise PackError(
                f"the pack passes {self.request.limit_megabytes:g} MB {place}; "
                "name fewer targets or cases, or pack each target by itself"
            )

    def add_tensor(self, name: str, tensor: Tensor) -> str:
        content = io.BytesIO()
        np.save(content, np.asarray(tensor, order="C"))
        return self.add(name, content.getvalue())

    def compile(self, name: str, model: Path, precision: str) -> Path:
        artifact = self.scratch / f"{name}.corbel"
        artifact.parent.mkdir(parents=True, exist_ok=True)
        flags = (
            "--target",
            self.request.targets,
            "--precision",
            precision,
            *self.request.compile_flags,
        )
        try:
            corbel("compile", model, "-o", artifact, *flags, timeout=TIMEOUT_SECONDS)
        except CorbelError as error:
            raise PackError(f"{name}: {error}") from None
        return artifact

    def add_artifact(self, name: str, artifact: Path) -> str:
        added = self.add(f"{name}.corbel", artifact)
        artifact.unlink()
        return added

    def add_case(self, name: str, folder: Path, artifacts: dict[str, Path]) -> Iterator[Case]:
        """A case for each precision. They share their inputs and expected outputs."""
        data_sets = []
        for data in numbered(folder, "test_data_set"):
            stem = f"{name}/{data.name}"
            inputs = [self.add(f"{stem}/{path.name}", path) for path in numbered(data, "input")]
            outputs = [np.asarray(y) for y in load_outputs(data, ())]
            files = [self.add_tensor(f"{stem}/output_{i}.npy", y) for i, y in enumerate(outputs)]
            data_sets.append((inputs, list(zip(files, outputs, strict=True))))
        for precision, artifact in artifacts.items():
            tolerance = tolerance_for(folder, ["--precision", precision])
            runs = [Run(xs, [expect(*y, tolerance) for y in ys]) for xs, ys in data_sets]
            label = f"{name}.{precision}"
            yield Case(label, self.add_artifact(label, artifact), runs)

    def add_cases(self) -> Iterator[Case]:
        own = self.scratch / "kernels"
        own.mkdir()
        subprocess.check_call([sys.executable, ROOT / "test" / "kernel_cases.py", own])
        found: list[tuple[str, Path]] = list(find_cases(own))
        for folder in self.request.cases:
            found += [(f"{folder.resolve().name}/{name}", x) for name, x in find_cases(folder)]

        def compile_case(case: tuple[str, Path]) -> dict[str, Path]:
            name, folder = case
            wanted = [p for p in PRECISION_ERRORS if self.request.wants(f"{name}.{p}")]
            wanted = wanted or (["fp32"] if f"{name}.fp32" == PROBE else [])
            if wanted and not is_portable(folder):
                print(f"Leaving out {name}, whose results are not all arrays of numbers")
                return {}
            # Another's case is held to its own tolerance, which is for the types that it declares.
            if folder.parent != own.resolve() or not has_float_products(folder):
                wanted = [p for p in wanted if p == "fp32"]
            return {p: self.compile(f"{name}.{p}", folder / MODEL, p) for p in wanted}

        pool = ThreadPoolExecutor(CORES)
        try:
            for (name, folder), artifacts in zip(found, pool.map(compile_case, found), strict=True):
                if artifacts:
                    yield from self.add_case(name, folder, artifacts)
        finally:
            pool.shutdown(cancel_futures=True)

    def add_race(self, name: str, model: Path, precision: str) -> str:
        print(f"Compiling {name}", file=sys.stderr)
        return self.add_artifact(name, self.compile(name, model, precision))

    def add_races(self) -> Iterator[Race]:
        model = self.scratch / MODEL
        for side in PRODUCT_SIDES:
            if self.request.wants(name := f"product_{side}.fp16"):
                onnx.save(product_model(side), model)
                yield Race(name, self.add_race(name, model, "fp32"), "fp16", side=side)
        for stem, network in NETWORKS.items():
            precisions = [p for p in TIMED_PRECISIONS if self.request.wants(f"{stem}.{p}")]
            if not precisions:
                continue
            onnx.save(network_model(network), model)
            feeds = {f"x{i}": x for i, x in enumerate(network.inputs())}
            (result,) = onnxruntime.InferenceSession(model).run(None, feeds)
            inputs = [self.add_tensor(f"{stem}/{name}.npy", x) for name, x in feeds.items()]
            output = self.add_tensor(f"{stem}/output.npy", result)
            for precision in precisions:
                name, error = f"{stem}.{precision}", PRECISION_ERRORS[precision]
                run = Run(inputs, [expect(output, result, Tolerance(of_largest=error))])
                yield Race(name, self.add_race(name, model, precision), precision, stem, runs=[run])

    def add_all(self) -> Manifest:
        self.archive.writestr("__main__.py", ENTRY)
        for source in SOURCES:
            self.archive.write(source, source.relative_to(TOOLS))
        self.add(PROGRAM, CORBEL)
        self.add(LIBRARY, LIBCORBEL)
        print("Compiling the cases", file=sys.stderr)
        cases = sorted(self.add_cases(), key=lambda case: case.name != PROBE)
        races = list(self.add_races()) if self.request.timings else []
        if not races and not any(self.request.wants(case.name) for case in cases):
            raise PackError("nothing matches; the names are such as matmul.fp16 and resnet50.fp32")
        contents = Manifest(self.request.targets.split(","), cases, races)
        self.add(manifest.NAME, contents.encode().encode())
        return contents


def expect(file: str, tensor: Tensor, tolerance: Tolerance | None) -> Expected:
    if tensor.dtype not in DEFAULT_TOLERANCES:
        return Expected(file, 0, 0)
    limits = tolerance or DEFAULT_TOLERANCES[tensor.dtype]
    return Expected(file, limits.rtol, limits.absolute(tensor))


def is_portable(case: Path) -> bool:
    """Whether it has results, and the packed program can read them all."""
    types = [y.type for y in onnx.load(case / MODEL, load_external_data=False).graph.output]
    outputs = [y for data in numbered(case, "test_data_set") for y in load_outputs(data, types)]
    is_plain = not any(y.HasField("optional_type") for y in types)
    return (
        bool(outputs)
        and is_plain
        and all(isinstance(y, np.ndarray) and y.dtype.str in TYPES for y in outputs)
    )


def has_float_products(case: Path) -> bool:
    graph = onnx.load(case / MODEL).graph
    kinds = {node.op_type for node in graph.node}
    is_single = graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    return is_single and bool(kinds & {"MatMul", "Conv"}) and "QuantizeLinear" not in kinds


def write_pack(request: Request, path: Path) -> None:
    """The file appears whole or not at all."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as beside:
            unfinished = Path(beside) / path.name
            with tempfile.TemporaryDirectory() as scratch, unfinished.open("wb") as file:
                with zipfile.ZipFile(file, "w") as archive:
                    packer = Packer(request, file, archive, Path(scratch))
                    contents = packer.add_all()
                packer.check_size("at its end")
            unfinished.replace(path)
    except OSError as error:
        sys.exit(f"error: cannot write {path}: {error.strerror}")
    except PackError as error:
        sys.exit(f"error: {error}")
    counts = f"{len(contents.cases)} cases and {len(contents.races)} timings"
    print(f"{path}: {path.stat().st_size / 1e6:.1f} MB, with {counts}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev pack-gpu", description=__doc__)
    parser.add_argument("patterns", metavar="PATTERN", nargs="*", help="only these, as 'matmul*'")
    parser.add_argument("--target", metavar="T,...", required=True, help="as for corbel compile")
    parser.add_argument(
        "-o", "--output", metavar="FILE", type=Path, default=ROOT / "build" / "gpu-check.pyz"
    )
    parser.add_argument(
        "--cases", metavar="DIR", type=Path, action="append", default=[], help="add these cases"
    )
    parser.add_argument("--no-timings", action="store_true", help="leave the timed models out")
    parser.add_argument(
        "--limit", metavar="MB", type=float, default=LIMIT_MEGABYTES, help="(default: %(default)s)"
    )
    parser.add_argument("--save-ir", metavar="DIR", help="for a trial on the emulator")
    options = parser.parse_args()
    for folder in options.cases:
        if not find_cases(folder):
            parser.error(f"there is no {MODEL} under {folder}")
    flags = ["--save-ir", options.save_ir] if options.save_ir else []
    timings = not options.no_timings
    request = Request(
        options.target, options.patterns, options.cases, timings, options.limit, flags
    )
    write_pack(request, options.output)
    return 0


if __name__ == "__main__":
    sys.exit(main())
