"""A network in PyTorch's own operators, replayed as one CUDA or HIP graph."""

from collections.abc import Callable

import torch
from torch.nn import functional

from gpucheck.packed.networks import NETWORKS, Array
from gpucheck.packed.peer import UnavailableError, ordinal_of
from gpucheck.packed.tensors import Tensor

# Lets cuDNN or MIOpen try its algorithms, and the allocator settle, before the capture.
WARM_UP_RUNS = 3


class TorchEngine:
    """A value is the number of a step, so that the weights are made and moved only once."""

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self.device, self.dtype = device, dtype
        self.steps: list[tuple[Callable[..., torch.Tensor], tuple[int, ...]]] = []
        self.biases: dict[int, int] = {}

    def step(self, function: Callable[..., torch.Tensor], *operands: int) -> int:
        self.steps.append((function, operands))
        return len(self.steps) - 1

    def evaluate(self) -> torch.Tensor:
        """Frees each tensor after its last use, as a module's code would."""
        last_use = {x: i for i, (_, operands) in enumerate(self.steps) for x in operands}
        values: dict[int, torch.Tensor] = {}
        for i, (function, operands) in enumerate(self.steps):
            values[i] = function(*(values[x] for x in operands))
            values = {x: value for x, value in values.items() if x == i or last_use[x] > i}
        return values[len(self.steps) - 1]

    def constant(self, array: Array) -> int:
        x = torch.from_numpy(array).to(self.device)
        x = x.to(self.dtype) if x.is_floating_point() else x
        # Tensor cores want the channels last.
        if x.ndim == 4 and self.dtype == torch.float16:
            x = x.contiguous(memory_format=torch.channels_last)
        return self.step(lambda: x)

    def conv(self, x: int, w: Array, bias: Array, stride: int) -> int:
        padding = w.shape[-1] // 2
        operands = x, self.constant(w), self.constant(bias)
        return self.step(lambda x, w, b: functional.conv2d(x, w, b, stride, padding), *operands)

    def max_pool(self, x: int) -> int:
        return self.step(lambda x: functional.max_pool2d(x, 3, 2, 1), x)

    def average(self, x: int) -> int:
        return self.step(lambda x: x.mean((2, 3)), x)

    def attend(self, q: int, k: int, v: int, mask: int, size: int) -> int:
        def bias_of(mask: torch.Tensor) -> torch.Tensor:
            return (1 - mask[:, None, None].to(self.dtype)) * torch.finfo(self.dtype).min

        def attend(bias: torch.Tensor, *operands: torch.Tensor) -> torch.Tensor:
            q, k, v = (x.unflatten(-1, (-1, size)).transpose(1, 2) for x in operands)
            return functional.scaled_dot_product_attention(q, k, v, bias).transpose(1, 2).flatten(2)

        if mask not in self.biases:
            self.biases[mask] = self.step(bias_of, mask)
        return self.step(attend, self.biases[mask], q, k, v)

    def linear(self, x: int, w: Array, bias: Array) -> int:
        return self.step(functional.linear, x, self.constant(w), self.constant(bias))

    def layer_norm(self, x: int, scale: Array, bias: Array) -> int:
        operands = x, self.constant(scale), self.constant(bias)
        return self.step(lambda x, w, b: functional.layer_norm(x, w.shape, w, b, 1e-12), *operands)

    def embed(self, ids: int, table: Array) -> int:
        return self.step(functional.embedding, ids, self.constant(table))

    def add(self, x: int, y: int) -> int:
        return self.step(torch.add, x, y)

    def relu(self, x: int) -> int:
        return self.step(torch.relu_, x)

    def gelu(self, x: int) -> int:
        return self.step(functional.gelu, x)


class PyTorch:
    def __init__(self, device: str, network: str, precision: str) -> None:
        self.on_gpu = device != "cpu"
        vendor = {"cuda": torch.version.cuda, "hip": torch.version.hip}.get(device.split(":")[0])
        if self.on_gpu and not (vendor and torch.cuda.is_available()):
            raise UnavailableError(f"PyTorch {torch.__version__} cannot use {device}")
        self.name = f"PyTorch {torch.__version__}, {'one graph' if self.on_gpu else 'eager'}"
        torch.set_grad_enabled(False)
        torch.backends.cudnn.benchmark = True
        # By default its float32 convolutions are tf32.
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        if self.on_gpu:
            torch.cuda.set_device(ordinal_of(device))
        dtype = torch.float16 if precision == "fp16" else torch.float32
        self.engine = TorchEngine(torch.device("cuda" if self.on_gpu else "cpu"), dtype)
        NETWORKS[network].build(self.engine, *map(self.engine.constant, NETWORKS[network].inputs()))
        if self.on_gpu:
            self.capture()

    def capture(self) -> None:
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_RUNS):
                self.engine.evaluate()
        stream.synchronize()
        self.graph, self.stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        with torch.cuda.graph(self.graph):
            self.result = self.engine.evaluate()

    def run(self) -> None:
        if self.on_gpu:
            self.graph.replay()
            self.stream.synchronize()
        else:
            self.result = self.engine.evaluate()

    def output(self) -> Tensor:
        result = self.result.float().cpu().numpy()
        return Tensor("<f4", result.shape, result.tobytes())
