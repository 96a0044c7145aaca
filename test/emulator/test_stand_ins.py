"""The stand-in libraries hold a caller to the rules of CUDA and HIP. A library has state for the
whole process, so each scenario runs in a forked process of its own."""

import ctypes
import functools
import multiprocessing
import os
import subprocess
from ctypes import byref, c_int32, c_size_t, c_uint64, c_void_p
from pathlib import Path
from shutil import which

import pytest

from devtools.emulator import LIBRARIES, Emulator
from devtools.project import TIMEOUT_SECONDS
from graphs import Input, op
from harness import Harness, emulated

LLVM = Path("/usr/lib/llvm-22/bin")
PTXAS = which("ptxas") or which("ptxas", path="/usr/local/cuda/bin")

INVALID_VALUE, OUT_OF_MEMORY, NOT_INITIALIZED, NO_DEVICE = 1, 2, 3, 100
INVALID_IMAGE, INVALID_CONTEXT, NO_BINARY, INVALID_PTX, UNSUPPORTED_PTX = 200, 201, 209, 218, 222
INVALID_HANDLE, NOT_FOUND, NOT_READY, LAUNCH_FAILED = 400, 500, 600, 719
CAPTURE_UNSUPPORTED, CAPTURE_INVALIDATED = 900, 901

KERNEL = """
target triple = "{triple}"
define {convention} void @add(i32 %term, ptr addrspace(1) %numbers) #0 {{
  %t = call i32 @llvm.{thread}()
  %p = getelementptr i32, ptr addrspace(1) %numbers, i32 %t
  %x = load i32, ptr addrspace(1) %p
  %y = add i32 %x, %term
  store i32 %y, ptr addrspace(1) %p
  ret void
}}
attributes #0 = {{ "target-cpu"="{target}" "nvvm.reqntid"="4" "amdgpu-flat-work-group-size"="4,4" }}
!llvm.module.flags = !{{!0}}
!0 = !{{i32 1, !"amdhsa_code_object_version", i32 {version}00}}
"""
NVIDIA = {
    "triple": "nvptx64-nvidia-cuda",
    "convention": "ptx_kernel",
    "thread": "nvvm.read.ptx.sreg.tid.x",
}
AMD = {
    "triple": "amdgcn-amd-amdhsa",
    "convention": "amdgpu_kernel",
    "thread": "amdgcn.workitem.id.x",
}


def build_image(folder, target, *, cubin=False, version=5):
    """Compiles KERNEL, and leaves its IR where the emulator looks for it."""
    is_nvidia = target.startswith("sm_")
    ir = KERNEL.format(target=target, version=version, **(NVIDIA if is_nvidia else AMD))
    code, image = folder / "code", folder / "image"
    kind = "--filetype=asm" if is_nvidia else "--filetype=obj"
    llc = [LLVM / "llc", f"--mcpu={target}", kind, "-o", code]
    subprocess.run(llc, input=ir.encode(), check=True)
    if not is_nvidia:
        subprocess.run([LLVM / "ld.lld", "-shared", code, "-o", image], check=True)
    elif cubin:
        subprocess.run([PTXAS, "-arch", target, code, "-o", image], check=True)
    else:
        image = code
    data = image.read_bytes()
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.restype = c_uint64
    saved = folder / "ir" / f"{xxh3(data, c_size_t(len(data))):016x}"
    saved.mkdir(parents=True, exist_ok=True)
    (saved / "add.bc").write_text(ir)
    return data


def make(function, *arguments):
    """Calls a function whose first parameter receives a handle."""
    handle = c_void_p()
    assert function(byref(handle), *arguments) == 0
    return handle


def load(function, image):
    return function(byref(c_void_p()), image, 0, None, None)


def launch(function, kernel, stream, numbers, *, threads=4, shared=0):
    term = c_int32(10)
    arguments = (c_void_p * 2)(ctypes.addressof(term), ctypes.addressof(numbers))
    return function(kernel, 1, 1, 1, threads, 1, 1, shared, stream, arguments, None)


@pytest.fixture
def isolated(tmp_path):
    """Calls a function in a new process, with CORBEL_EMULATOR_* as given."""

    def call(scenario, devices, **settings):
        def body():
            os.environ.update(Emulator(devices.split(","), tmp_path).environment())
            os.environ.update({f"CORBEL_EMULATOR_{k.upper()}": v for k, v in settings.items()})
            scenario()

        process = multiprocessing.get_context("fork").Process(target=body)
        process.start()
        process.join(TIMEOUT_SECONDS)
        process.kill()
        assert process.exitcode == 0

    return call


def open_cuda():
    return ctypes.CDLL(LIBRARIES / "libcuda.so.1")


def open_hip(generation):
    return ctypes.CDLL(LIBRARIES / f"libamdhip64.so.{generation}")


class Context:
    """A current CUDA context with a stream, and four numbers on the device and in pinned memory."""

    def __init__(self, image=None):
        self.cu = cu = open_cuda()
        assert cu.cuInit(0) == 0
        assert cu.cuCtxPushCurrent_v2(make(cu.cuDevicePrimaryCtxRetain, 0)) == 0
        self.stream = make(cu.cuStreamCreate, 1)
        self.numbers = make(cu.cuMemAlloc_v2, c_size_t(16))
        self.pinned = (c_int32 * 4).from_address(make(cu.cuMemHostAlloc, c_size_t(16), 0).value)
        self.pinned[:] = [1, 2, 3, 4]
        if image:
            self.module = make(cu.cuModuleLoadDataEx, image, 0, None, None)
            self.kernel = make(cu.cuModuleGetFunction, self.module, b"add")
            self.launch = functools.partial(launch, cu.cuLaunchKernel, self.kernel, self.stream)

    def add_ten(self):
        cu, size = self.cu, c_size_t(16)
        assert cu.cuMemcpyHtoDAsync_v2(self.numbers, self.pinned, size, self.stream) == 0
        assert self.launch(self.numbers) == 0
        assert cu.cuMemcpyDtoHAsync_v2(self.pinned, self.numbers, size, self.stream) == 0

    def wait(self):
        return self.cu.cuStreamSynchronize(self.stream)


def test_cuda_needs_initialisation_a_context_and_the_new_abi(isolated):
    def scenario():
        cu, address, size = open_cuda(), byref(c_void_p()), c_size_t(600)
        assert cu.cuMemAlloc_v2(address, size) == NOT_INITIALIZED
        assert cu.cuInit(0) == 0
        assert cu.cuMemAlloc_v2(address, size) == INVALID_CONTEXT
        Context()
        assert cu.cuMemAlloc(address, size) == INVALID_CONTEXT
        assert cu.cuMemAlloc_v2(address, size) == 0
        assert cu.cuMemAlloc_v2(address, size) == OUT_OF_MEMORY

    isolated(scenario, "sm_86", memory="1000")


@pytest.mark.parametrize(("devices", "cuda"), [("gfx942", "13.0"), ("sm_120", "12.4")])
def test_cuda_sees_only_chips_that_its_version_knows(isolated, devices, cuda):
    def scenario():
        assert open_cuda().cuInit(0) == NO_DEVICE

    isolated(scenario, devices, cuda=cuda)


def test_work_is_not_done_until_it_is_waited_for(isolated, tmp_path):
    def scenario():
        c = Context(build_image(tmp_path, "sm_80"))
        start, end = make(c.cu.cuEventCreate, 0), make(c.cu.cuEventCreate, 0)
        assert c.cu.cuEventRecord(start, c.stream) == 0
        c.add_ten()
        assert c.cu.cuEventRecord(end, c.stream) == 0
        assert c.cu.cuStreamSynchronize(None) == 0
        assert c.cu.cuEventSynchronize(start) == 0
        assert c.cu.cuEventElapsedTime(byref(ctypes.c_float()), start, end) == NOT_READY
        assert c.pinned[:] == [1, 2, 3, 4]
        c.pinned[0] = 7
        assert c.wait() == 0
        assert c.pinned[:] == [17, 12, 13, 14]
        assert c.cu.cuEventElapsedTime(byref(ctypes.c_float()), start, end) == 0

    isolated(scenario, "sm_86")


def test_the_default_stream_takes_turns_with_blocking_ones(isolated):
    def scenario():
        c, size = Context(), c_size_t(16)
        blocking, back = make(c.cu.cuStreamCreate, 0), (c_int32 * 4)()
        assert c.cu.cuMemcpyHtoDAsync_v2(c.numbers, c.pinned, size, None) == 0
        assert c.cu.cuMemcpyDtoHAsync_v2(back, c.numbers, size, c.stream) == 0
        assert back[:] == [-1] * 4
        assert c.cu.cuMemcpyDtoHAsync_v2(back, c.numbers, size, blocking) == 0
        assert back[:] == [1, 2, 3, 4]
        assert c.cu.cuMemcpyDtoHAsync_v2(back, c.numbers, c_size_t(17), blocking) == INVALID_VALUE

    isolated(scenario, "sm_86")


def test_a_graph_replays_what_was_captured(isolated, tmp_path):
    def scenario():
        c, graph = Context(build_image(tmp_path, "sm_86")), c_void_p()
        assert c.cu.cuStreamBeginCapture_v2(c.stream, 1) == 0
        c.add_ten()
        assert c.cu.cuStreamEndCapture(c.stream, byref(graph)) == 0
        executable = make(c.cu.cuGraphInstantiateWithFlags, graph, c_uint64(0))
        for _ in range(2):
            assert c.cu.cuGraphLaunch(executable, c.stream) == 0
        assert c.wait() == 0
        assert c.pinned[:] == [21, 22, 23, 24]
        assert c.cu.corbelEmulatorCount(b"cuGraphLaunch") == 2
        assert c.cu.cuGraphExecDestroy(executable) == 0
        assert c.cu.cuGraphLaunch(executable, c.stream) == INVALID_HANDLE

    isolated(scenario, "sm_86")


def test_allocating_or_waiting_spoils_a_capture(isolated):
    def scenario():
        c = Context()
        assert c.cu.cuStreamBeginCapture_v2(None, 1) == CAPTURE_UNSUPPORTED
        for forbidden in c.wait, lambda: c.cu.cuMemAlloc_v2(byref(c_void_p()), c_size_t(4)):
            assert c.cu.cuStreamBeginCapture_v2(c.stream, 1) == 0
            assert forbidden() == CAPTURE_UNSUPPORTED
            assert c.cu.cuStreamEndCapture(c.stream, byref(c_void_p())) == CAPTURE_INVALIDATED

    isolated(scenario, "sm_86")


@pytest.mark.parametrize(("chip", "limit"), [("sm_75", 64), ("sm_86", 99), ("sm_90", 227)])
def test_launches_keep_to_their_limits(isolated, tmp_path, chip, limit):
    def scenario():
        c = Context(build_image(tmp_path, chip))
        assert c.cu.cuModuleGetFunction(byref(c_void_p()), c.module, b"ad") == NOT_FOUND
        assert c.launch(c.numbers, threads=3) == INVALID_VALUE
        assert c.launch(c.numbers, shared=48 << 10) == 0
        assert c.launch(c.numbers, shared=(48 << 10) + 1) == INVALID_VALUE
        assert c.cu.cuFuncSetAttribute(c.kernel, 8, (limit << 10) + 1) == INVALID_VALUE
        assert c.cu.cuFuncSetAttribute(c.kernel, 8, limit << 10) == 0
        assert c.launch(c.numbers, shared=limit << 10) == 0

    isolated(scenario, chip)


def test_a_fault_is_printed_and_fails_all_later_work(isolated, tmp_path, capfd):
    def scenario():
        c = Context(build_image(tmp_path, "sm_86"))
        assert c.launch(c_void_p(c.numbers.value + 4)) == 0
        assert c.wait() == LAUNCH_FAILED
        assert c.launch(c.numbers) == LAUNCH_FAILED

    isolated(scenario, "sm_86")
    assert "kernel add, workgroup 0, thread 3: out of bounds" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("target", "is_cubin", "chip", "cuda", "status"),
    [
        ("sm_90", False, "sm_120", "12.8", 0),
        ("sm_90", False, "sm_86", "13.0", INVALID_PTX),
        ("sm_86", False, "sm_80", "11.0", UNSUPPORTED_PTX),
        ("sm_80", True, "sm_86", "99.0", 0),
        ("sm_80", True, "sm_90", "99.0", NO_BINARY),
        ("sm_86", True, "sm_80", "99.0", NO_BINARY),
        ("sm_75", True, "sm_75", "10.2", INVALID_IMAGE),
    ],
)
def test_cuda_images_must_fit(isolated, tmp_path, target, is_cubin, chip, cuda, status):
    if is_cubin and not PTXAS:
        pytest.skip("there is no ptxas")

    def scenario():
        image = build_image(tmp_path, target, cubin=is_cubin)
        assert load(Context().cu.cuModuleLoadDataEx, image) == status
        if status == 0:
            c = Context(image)
            c.add_ten()
            assert (c.wait(), c.pinned[:]) == (0, [11, 12, 13, 14])

    isolated(scenario, chip, cuda=cuda)


@pytest.mark.parametrize(
    ("target", "version", "chip", "rocm", "status"),
    [
        ("gfx1032", 5, "gfx1032", "5.7", 0),
        ("gfx1030", 5, "gfx1032", "6.1", NO_BINARY),
        ("gfx942", 6, "gfx942", "6.1", NO_BINARY),
        ("gfx942", 5, "gfx942", "5.7", NO_DEVICE),
        ("gfx10-3-generic", 6, "gfx1032", "6.4", 0),
        ("gfx9-generic", 6, "gfx90a", "7.0", NO_BINARY),
    ],
)
def test_code_objects_must_fit(isolated, tmp_path, target, version, chip, rocm, status):
    def scenario():
        hip, image = open_hip(rocm[0]), build_image(tmp_path, target, version=version)
        assert load(hip.hipModuleLoadData, image) == status
        if status == 0:
            kernel = make(hip.hipModuleGetFunction, make(hip.hipModuleLoadData, image), b"add")
            numbers, back = make(hip.hipMalloc, c_size_t(16)), (c_int32 * 4)(1, 2, 3, 4)
            assert hip.hipMemcpyHtoDAsync(numbers, back, c_size_t(16), None) == 0
            assert launch(hip.hipModuleLaunchKernel, kernel, None, numbers) == 0
            assert hip.hipMemcpyDtoHAsync(back, numbers, c_size_t(16), None) == 0
            assert back[:] == [11, 12, 13, 14]

    isolated(scenario, chip, rocm=rocm)


@pytest.mark.parametrize("generation", [5, 6, 7])
def test_each_generation_of_hip_has_its_own_abi(isolated, generation):
    def scenario():
        hip, properties = open_hip(generation), ctypes.create_string_buffer(1472)
        assert hip.hipGetDeviceProperties(properties, 1) == 0
        assert properties.value == b"emulated gfx90a"
        assert properties.raw[396:].startswith(b"gfx90a:sramecc+:xnack-\0")
        assert hasattr(hip, "hipGetDevicePropertiesR0600") == (generation >= 6)
        if generation >= 6:
            assert hip.hipGetDevicePropertiesR0600(properties, 0) == 0
            assert properties.raw[1160:].startswith(b"gfx1032\0")

    isolated(scenario, "gfx1032,sm_86,gfx90a")


def test_a_compiled_model_leaves_its_counters(tmp_path):
    harness = Harness(emulated("sm_86", "--ptxas none"), tmp_path, counts=True)
    harness.check(op.Neg(Input(1024)), lambda x: -x)
    counters = harness.emulator.counters()
    (kernel,) = counters["kernels"].values()
    assert counters["calls"]["cuLaunchKernel"] == kernel["runs"] == 1
    assert counters["images"] == [{"kind": "ptx", "target": "sm_86"}]
    assert kernel["outside_loops"]["stores"] == {"used": 4096, "fetched": 4096}
