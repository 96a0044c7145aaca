"""Checks of `torch.compile`, which test_manual.py runs in the environment that has PyTorch."""

import torch

import corbel
import corbel.torch_backend

compiles = []


def counted(*arguments, **options):
    compiles.append(corbel.compile(*arguments, **options))
    return compiles[-1]


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(8, 8)
        self.register_buffer("offset", torch.randn(8))

    def forward(self, x, scale):
        y = (self.linear(x) + self.offset)[:, None]
        y = torch.nn.functional.scaled_dot_product_attention(y, y, y, is_causal=True)
        return y.reshape(x.shape[0] * x.shape[1], 8) * scale, y.argmax(-1)


def check(fast, slow, *arguments):
    torch.testing.assert_close(fast(*arguments), slow(*arguments), atol=1e-4, rtol=1e-4)


corbel.torch_backend.compile_model = counted
torch.manual_seed(0)
torch.set_grad_enabled(False)

block = Block().eval()
fast = torch.compile(block, backend="corbel", dynamic=True)
for length in 3, 5, 17:
    check(fast, block, torch.randn(2, length, 8), 2)
assert len(compiles) == 1, "the length did not stay dynamic"
assert len(compiles[0].inputs) == 1, "the weights did not become constants"
check(fast, block, torch.randn(2, 8, 4).transpose(1, 2), 3)
for weight in block.linear.weight, block.offset:
    weight.mul_(-2)
    check(fast, block, torch.randn(2, 4, 8), 2)

try:
    torch.compile(lambda x: x.add_(1) * 2, backend="corbel")(torch.ones(3))
except corbel.CompileError as error:
    assert "in place" in str(error)  # noqa: PT017
else:
    raise AssertionError("a change of an input was lost")
