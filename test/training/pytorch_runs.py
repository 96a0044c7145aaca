"""Exports two models into a folder, and saves their batches and PyTorch's losses beside them."""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

STEPS = 50


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(23, 32), nn.Parameter(torch.randn(9, 32))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(32, 4, 48, 0.0, "gelu", batch_first=True, norm_first=True)
            for _ in range(2)
        )
        self.norm, self.head = nn.LayerNorm(32), nn.Linear(32, 23)

    def forward(self, x):
        x = self.tokens(x) + self.positions
        for layer in self.layers:
            x = layer(x, nn.Transformer.generate_square_subsequent_mask(9), is_causal=True)
        return self.head(self.norm(x))


def record(folder, name, model, x, labels):
    # Without the optimiser, BatchNorm is not folded into the convolution before it.
    torch.onnx.export(model.eval(), (x[0],), folder / f"{name}.onnx", optimize=name != "cnn")
    optimizer, losses = torch.optim.Adam(model.train().parameters(), 3e-3), []
    for batch, wanted in zip(x, labels, strict=True):
        loss = nn.functional.cross_entropy(model(batch).flatten(0, -2), wanted.flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    np.savez(folder / f"{name}.npz", x=x, labels=labels, losses=losses)


def main(folder):
    torch.manual_seed(0)
    cnn = nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 12, 3, stride=2), nn.ReLU(), nn.Flatten(), nn.Linear(48, 5)),
    )
    labels = torch.randint(5, (STEPS, 16))
    images = torch.randn(5, 3, 10, 10)[labels] + 2 * torch.randn(STEPS, 16, 3, 10, 10)
    record(folder, "cnn", cnn, images, labels)
    tokens = torch.randint(23, (STEPS, 6, 9))
    record(folder, "transformer", Transformer(), tokens, (tokens + 1) % 23)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
