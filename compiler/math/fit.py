"""Derives the coefficients of Coefficients.h: `python3 fit.py | clang-format-22 > Coefficients.h`.

Each approximation is a weighted least-squares fit at Chebyshev nodes, reweighted towards the
minimax fit by Lawson's rule, in 80-digit arithmetic.
"""

import math
import struct
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal, getcontext

getcontext().prec = 80
Vector = list[Decimal]
NODES = 120
ROUNDS = 40
ONE = Decimal(1)


def series(ratio: Callable[[int], Decimal]) -> Decimal:
    """1 + ratio(1) + ratio(1) * ratio(2) + ..."""
    total = term = ONE
    for k in range(1, 300):
        term *= ratio(k)
        total += term
    return total


PI = 2 * series(lambda k: Decimal(k) / (2 * k + 1))


def erf_over_x(z: Decimal) -> Decimal:
    return 2 / PI.sqrt() * (-z).exp() * series(lambda k: 2 * z / (2 * k + 1))


def tanh_over_x(z: Decimal) -> Decimal:
    return (1 - 2 / ((2 * z.sqrt()).exp() + 1)) / z.sqrt()


# Each of these gives the value to fit at a point, and what an error in it costs the result.
Target = Callable[[Decimal], tuple[Decimal, Decimal]]


def exp_slope(r: Decimal) -> tuple[Decimal, Decimal]:
    return (r.exp() - 1) / r, r / r.exp()


def exp_tail(r: Decimal) -> tuple[Decimal, Decimal]:
    return (r.exp() - 1 - r) / r**2, r**2 / r.exp()


def log_tail(z: Decimal) -> tuple[Decimal, Decimal]:
    s = z.sqrt()
    return (((1 + s) / (1 - s)).ln() / s - 2 - 2 * z / 3) / z**2, z**2 / 2


def sin_tail(z: Decimal) -> tuple[Decimal, Decimal]:
    return (series(lambda k: -z / (2 * k * (2 * k + 1))) - 1) / z, z


def cos_tail(z: Decimal) -> tuple[Decimal, Decimal]:
    return (series(lambda k: -z / (2 * k * (2 * k - 1))) - 1) / z, z


def tanh_tail(z: Decimal) -> tuple[Decimal, Decimal]:
    return (tanh_over_x(z) - 1) / z, z


def erfc_scaled(u: Decimal) -> tuple[Decimal, Decimal]:
    x = 1 / (u + Decimal("0.25")) - 2
    return (1 - x * erf_over_x(x * x)) * (x * x).exp(), (-x * x).exp()


def relative(function: Callable[[Decimal], Decimal]) -> Target:
    return lambda z: (function(z), 1 / function(z))


@dataclass
class Fit:
    name: str
    meaning: str
    target: Target
    interval: tuple[float, float]
    degree: int
    denominator_degree: int = 0


def dot(a: Vector, b: Vector) -> Decimal:
    return sum((x * y for x, y in zip(a, b, strict=True)), Decimal(0))


def least_squares(rows: list[Vector], weights: Vector) -> Vector:
    """Solves by the normal equations. A row's last entry is its right-hand side."""
    columns = [list(column) for column in zip(*rows, strict=True)]
    weighted = [[w * x for w, x in zip(weights, c, strict=True)] for c in columns[:-1]]
    matrix = [[dot(a, b) for b in columns] for a in weighted]
    for k in range(len(matrix)):
        pivot = [x / matrix[k][k] for x in matrix[k]]
        matrix = [[x - row[k] * p for x, p in zip(row, pivot, strict=True)] for row in matrix]
        matrix[k] = pivot
    return [row[-1] for row in matrix]


def horner(coefficients: Vector, x: Decimal) -> Decimal:
    return dot(coefficients, [x**k for k in range(len(coefficients))])


def solve(fit: Fit) -> tuple[Vector, Vector, Decimal]:
    """The numerator, the denominator, and the largest error at a node."""
    low, high = fit.interval
    angles = [math.pi * (k + 0.5) / NODES for k in range(NODES)]
    points = [Decimal(low + (high - low) * (1 - math.cos(angle)) / 2) for angle in angles]
    samples = [(x, *fit.target(x)) for x in points]
    rows = [
        [x**k for k in range(fit.degree + 1)]
        + [-y * x**k for k in range(1, fit.denominator_degree + 1)]
        + [y]
        for x, y, _ in samples
    ]
    emphasis, q = [ONE] * NODES, [ONE]
    for round_number in range(ROUNDS):
        scales = [(cost / horner(q, x)) ** 2 for x, _, cost in samples]
        solution = least_squares(rows, [e * s for e, s in zip(emphasis, scales, strict=True)])
        p, q = solution[: fit.degree + 1], [ONE, *solution[fit.degree + 1 :]]
        errors = [abs(cost * (horner(p, x) / horner(q, x) - y)) for x, y, cost in samples]
        # The denominator has to settle first.
        if round_number >= 5:
            emphasis = [e * error / max(errors) for e, error in zip(emphasis, errors, strict=True)]
    return p, q, max(errors)


def literal(name: str, value: Decimal) -> str:
    if "F64" in name:
        return repr(float(value))
    return f"{struct.unpack('f', struct.pack('f', float(value)))[0]:.9g}"


EXP, LOG, QUADRANT = (-0.3467, 0.3467), (0, 0.02944), (0, 0.6172)
FITS = [
    Fit("expSlopeF32", "exp(r) = 1 + r P(r)", exp_slope, EXP, 4),
    Fit("expTailF32", "exp(r) = 1 + r + r² P(r)", exp_tail, EXP, 5),
    Fit("expTailF64", "The same", exp_tail, EXP, 9),
    Fit("logTailF32", "log((1 + s) / (1 - s)) = 2s + 2s³/3 + s⁵ P(s²)", log_tail, LOG, 2),
    Fit("logTailF64", "The same", log_tail, LOG, 7),
    Fit("sinTailF32", "sin(r) = r + r³ P(r²)", sin_tail, QUADRANT, 2),
    Fit("sinTailF64", "The same", sin_tail, QUADRANT, 5),
    Fit("cosTailF32", "cos(r) = 1 + r² P(r²)", cos_tail, QUADRANT, 3),
    Fit("cosTailF64", "The same", cos_tail, QUADRANT, 6),
    Fit("tanhF32", "tanh(x) = x P(x²) / Q(x²)", relative(tanh_over_x), (0, 81), 4, 4),
    Fit("tanhTailF64", "tanh(x) = x + x³ P(x²)", tanh_tail, (0, 0.390625), 10),
    Fit("erfF32", "erf(x) = x P(x²) / Q(x²)", relative(erf_over_x), (0, 15), 5, 5),
    Fit("erfF64", "erf(x) = x P(x²)", relative(erf_over_x), (0, 1), 11),
    Fit("erfcF64", "erfc(x) = exp(-x²) P(1 / (x + 2) - 1/4)", erfc_scaled, (-0.125, 0.0834), 11),
]

HEADER = """\
// Written by fit.py. Coefficients ascend by degree. With each comes the interval of P's argument,
// and the largest relative error that the fit, before any rounding, causes in its function.

#pragma once

namespace corbel::expansion::coefficients {"""


def main() -> None:
    print(HEADER)
    for fit in FITS:
        p, q, error = solve(fit)
        low, high = fit.interval
        print(f"\n/// {fit.meaning} on [{low}, {high}], within {error:.1e}.")
        tables = {"Numerator": p, "Denominator": q} if fit.denominator_degree else {"": p}
        for suffix, values in tables.items():
            listed = ", ".join(literal(fit.name, value) for value in values)
            print(f"inline constexpr double {fit.name}{suffix}[] = {{{listed}}};")
    print("\n} // namespace corbel::expansion::coefficients")


if __name__ == "__main__":
    main()
