"""Fits the polynomials of the CPU's maths functions and writes coefficients.rs. Needs mpmath.

    python3 kernels/tools/fit_polynomials.py

Each is a weighted minimax fit by Remez's exchange. The weight turns the polynomial's error into
that of the function which uses it, so no term is spent where it would not show.
"""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mpmath import mp

Real = Any  # mpmath has no type annotations.
Curve = Callable[[Real], Real]

OUTPUT = Path(__file__).parents[1] / "src/cpu/maths/coefficients.rs"
PRECISION = {"f32": 24, "f64": 53}
GRID_POINTS = 400
MOST_EXCHANGES = 40
# These many leading coefficients are rounded one by one, and the rest refitted to make up for it.
REFITS = 3


@dataclass
class Fit:
    """A polynomial P of `terms` coefficients that minimises `weight * |P - target|` over `span`."""

    name: str
    doc: str
    terms: int
    span: tuple[Real, Real]
    target: Curve
    weight: Curve
    # Whether it is also used beyond its span, where it must keep rising.
    rises: bool = False


def fits(dtype: str) -> list[Fit]:
    """The polynomials of one type. One that only the other type uses has no terms."""

    def pick(single: Any, double: Any) -> Any:
        return single if dtype == "f32" else double

    def odd(name: str, doc: str, terms: int, end: Real, function: Curve) -> Fit:
        """For `function(x) = x + x^3 P(x^2)`."""
        return Fit(
            name,
            doc,
            terms,
            (0, end**2),
            lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
            lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        )

    def atanh_series(z: Real) -> Real:
        return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z

    def normal_root(x: Real) -> Real:
        return (2 * mp.ncdf(-x)) ** (-mp.one / 16)

    def normal_tail(v: Real) -> Real:
        x = 4 * v / (1 - v)
        return mp.ncdf(-x) * mp.exp(x**2 / 2)

    def scaled_erfc(t: Real) -> Real:
        x = 4 * (1 + t) / (1 - t)
        return (1 + 2 * x) * mp.exp(x**2) * mp.erfc(x)

    epsilon = mp.ldexp(1, 1 - PRECISION[dtype])
    half_ln2 = mp.ln2 / 2 * 1.001
    ln_span = (0, (3 - 2 * mp.sqrt(2)) ** 2)
    # A large angle's quadrant can be off by a little.
    eighth_turn = mp.pi / 4 * 1.01
    return [
        Fit(
            "EXP",
            "`exp(r) = 1 + r P(r)` for `|r| <= ln(2) / 2`.",
            pick(5, 11),
            (-half_ln2, half_ln2),
            lambda r: mp.expm1(r) / r,
            lambda r: abs(r) * (2 if r < 0 else 1),
        ),
        Fit(
            "EXP2",
            "`exp2(r) = 1 + r P(r)` for `|r| <= 1 / 2`.",
            pick(5, 11),
            (-0.5, 0.5),
            lambda r: mp.expm1(r * mp.ln2) / r,
            lambda r: abs(r) * (2 if r < 0 else 1),
        ),
        Fit(
            "EXPM1",
            "`expm1(r) = r + r^2 P(r)` for `|r| <= ln(2) / 2`.",
            pick(5, 11),
            (-half_ln2, half_ln2),
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: r**2 / abs(mp.expm1(r)),
        ),
        Fit(
            "LN",
            "`2 atanh(s) = 2 s + s^3 P(s^2)` for `|s| <= 3 - sqrt(8)`.",
            pick(3, 7),
            ln_span,
            atanh_series,
            lambda z: z / 2,
        ),
        Fit(
            "LN_TAIL",
            "`2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2)` there, to 66 bits. Only for `f64`.",
            pick(0, 8),
            ln_span,
            lambda z: (atanh_series(z) - mp.mpf(2) / 3) / z,
            lambda z: z**2 / 2,
        ),
        Fit(
            "ERF",
            "`erfc(x) = exp(-x - x P(x))` from 0 to where `erf` rounds to 1.",
            pick(8, 23),
            (0, pick(4, 6)),
            lambda x: -mp.log(mp.erfc(x)) / x - 1,
            lambda x: x * max(mp.erfc(x), 2 * epsilon) / mp.erf(x),
        ),
        Fit(
            "ERFC",
            "`(1 + 2 x) exp(x^2) erfc(x) = 1 + P((x - 4) / (x + 4))` up to 28. Only for `f64`.",
            pick(0, 23),
            (-1, 0.75),
            lambda t: scaled_erfc(t) - 1,
            lambda t: 1 / scaled_erfc(t),
        ),
        Fit(
            "NORMAL",
            "`2 normal_cdf(-x) = (1 + x P(x))^-16` for `x >= 0`, weighted for `gelu`. Only for `f32`.",
            pick(7, 0),
            (0, 5.6),
            lambda x: (normal_root(x) - 1) / x,
            lambda x: 16 * x * max(mp.ncdf(-x), epsilon / 4) / normal_root(x) * max(x, 1),
            rises=True,
        ),
        Fit(
            "TAIL",
            "`normal_cdf(-x) = exp(-x^2 / 2) (1/2 + v P(v))` for `v = x / (4 + x) >= 0`, for `gelu_slope`.",
            pick(7, 19),
            (0, pick(0.8, 0.91)),
            lambda v: (normal_tail(v) - 0.5) / v,
            lambda v: v / (normal_tail(v) + 4 * v / (1 - v) * mp.npdf(0)),
        ),
        odd(
            "SIN", "`sin(r) = r + r^3 P(r^2)` for `|r| <= pi / 4`.", pick(3, 6), eighth_turn, mp.sin
        ),
        Fit(
            "COS",
            "`cos(r) = 1 + r^2 P(r^2)` for `|r| <= pi / 4`.",
            pick(4, 7),
            (0, eighth_turn**2),
            lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
            lambda z: z / mp.cos(mp.sqrt(z)),
        ),
        odd("ASIN", "`asin(x) = x + x^3 P(x^2)` for `|x| <= 1 / 2`.", pick(5, 12), 0.5, mp.asin),
        odd("ATAN", "`atan(x) = x + x^3 P(x^2)` for `|x| <= 1`.", pick(8, 20), 1, mp.atan),
    ]


def alternating_peaks(errors: list[Real], count: int, level: Real) -> list[int]:
    """The places of `count` peaks of alternating sign that reach `level`, the highest among them."""
    peaks: list[int] = []
    for place, error in enumerate(errors):
        if abs(error) < 0.999 * level:
            continue
        if not peaks or (error > 0) != (errors[peaks[-1]] > 0):
            peaks.append(place)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = place
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def residuals(coefficients: list[Real], samples: list[tuple[Real, Real, Real]]) -> list[Real]:
    """The weighted error at each sample of (point, target, weight)."""
    return [w * (mp.polyval(coefficients[::-1], x) - y) for x, y, w in samples]


def remez(samples: list[tuple[Real, Real, Real]], terms: int) -> list[Real]:
    """The minimax coefficients, lowest power first."""
    peaks = [(2 * i + 1) * len(samples) // (2 * terms + 2) for i in range(terms + 1)]
    for _ in range(MOST_EXCHANGES):
        chosen = [samples[place] for place in peaks]
        rows = [
            [x**k for k in range(terms)] + [(-1) ** i / w] for i, (x, _, w) in enumerate(chosen)
        ]
        *coefficients, level = mp.lu_solve(rows, [y for _, y, _ in chosen])
        errors = residuals(coefficients, samples)
        if max(map(abs, errors)) <= 1.01 * abs(level):
            return list(coefficients)
        peaks = alternating_peaks(errors, terms + 1, abs(level))
    raise ArithmeticError("the exchange does not converge")


def solve(fit: Fit, bits: int) -> tuple[list[Real], Real]:
    """The coefficients rounded to `bits`, and their greatest weighted error."""

    def rounded(value: Real) -> Real:
        with mp.workprec(bits):
            return +value

    start, end = fit.span
    angles = (mp.pi * (i + 0.5) / GRID_POINTS for i in range(GRID_POINTS))
    grid = [start + (end - start) * (1 - mp.cos(angle)) / 2 for angle in angles]
    samples = [(x, fit.target(x), fit.weight(x)) for x in grid]
    coefficients: list[Real] = []
    rest = samples
    for _ in range(min(REFITS, fit.terms - 1)):
        coefficients.append(rounded(remez(rest, fit.terms - len(coefficients))[0]))
        rest = [(x, (y - coefficients[-1]) / x, w * abs(x)) for x, y, w in rest]
    coefficients += map(rounded, remez(rest, fit.terms - len(coefficients)))

    if fit.rises:
        beyond = [mp.polyval(coefficients[::-1], end * 1.01**i) for i in range(1000)]
        if beyond != sorted(beyond):
            raise ValueError(f"{fit.name} falls beyond its span: change its number of terms")
    return coefficients, max(map(abs, residuals(coefficients, samples)))


def literal(value: Real, bits: int) -> str:
    """The shortest decimal that rounds to `value`."""
    with mp.workprec(bits):
        texts = (f"{float(value):.{digits}e}" for digits in range(17))
        return next(text for text in texts if mp.mpf(text) == value)


def main() -> None:
    mp.prec = 256
    lines = [
        "//! Polynomials, lowest power first. Written by `kernels/tools/fit_polynomials.py`.",
        "",
        "#![allow(clippy::approx_constant, clippy::excessive_precision)]",
        "",
        "pub trait Coefficients: Sized + 'static {",
    ]
    for fit in fits("f64"):
        lines += [f"/// {fit.doc}", f"const {fit.name}: &[Self];"]
    lines.append("}")
    for dtype, bits in PRECISION.items():
        lines += ["", f"impl Coefficients for {dtype} {{"]
        for fit in fits(dtype):
            if not fit.terms:
                lines.append(f"const {fit.name}: &[Self] = &[];")
                continue
            coefficients, error = solve(fit, bits)
            print(f"{dtype} {fit.name}: {mp.nstr(mp.ldexp(error, bits - 1), 2)} epsilons")
            values = ", ".join(literal(value, bits) for value in coefficients)
            lines.append(f"const {fit.name}: &[Self] = &[{values}];")
        lines.append("}")
    OUTPUT.write_text("\n".join(lines) + "\n")
    subprocess.run(["rustfmt", "--edition", "2024", OUTPUT], check=True)


if __name__ == "__main__":
    main()
