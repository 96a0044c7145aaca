"""Shows how a training run is going, and draws its loss curve."""

import statistics
import time
from pathlib import Path

WIDTH, HEIGHT, MARGIN = 640, 320, 48
# A longer run is drawn as the means of this many stretches.
MAX_POINTS = 400


class Progress:
    def __init__(self, steps: int) -> None:
        self.steps, self.start = steps, time.monotonic()
        self.losses: list[float] = []

    def add(self, loss: float) -> None:
        """Prints a line after each twentieth of the run."""
        self.losses.append(loss)
        done, period = len(self.losses), max(self.steps // 20, 1)
        if done % period == 0 or done == self.steps:
            left = (time.monotonic() - self.start) / done * (self.steps - done)
            recent = statistics.fmean(self.losses[-period:])
            print(f"step {done:>6} of {self.steps}  loss {recent:7.4f}  {left:5.0f} s left")

    def draw(self, path: Path) -> None:
        period = -(-len(self.losses) // MAX_POINTS)
        means = [
            statistics.fmean(self.losses[start : start + period])
            for start in range(0, len(self.losses), period)
        ]
        top, right, bottom = max(means) or 1, WIDTH - MARGIN, HEIGHT - MARGIN
        points = " ".join(
            f"{MARGIN + (right - MARGIN) * number / max(len(means) - 1, 1):.1f},"
            f"{bottom - (bottom - MARGIN) * mean / top:.1f}"
            for number, mean in enumerate(means)
        )
        path.write_text(f"""\
<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" font-family="sans-serif"
     font-size="13" text-anchor="end">
  <rect width="100%" height="100%" fill="white"/>
  <path d="M{MARGIN} {MARGIN} V{bottom} H{right}" fill="none" stroke="gray"/>
  <polyline points="{points}" fill="none" stroke="steelblue" stroke-width="1.5"/>
  <text x="{MARGIN + 12}" y="{MARGIN - 16}">loss</text>
  <text x="{MARGIN - 6}" y="{MARGIN + 5}">{top:.2f}</text>
  <text x="{MARGIN - 6}" y="{bottom + 5}">0</text>
  <text x="{right}" y="{bottom + 20}">step {len(self.losses)}</text>
</svg>
""")
