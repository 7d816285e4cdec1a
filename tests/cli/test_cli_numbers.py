"""Parsing and formatting, against Python's own."""

from decimal import Decimal, localcontext

import numpy as np
import pytest


def awkward_floats(dtype):
    """Random bit patterns, and the neighbours of every power of two and of ten."""
    limits = np.finfo(dtype)
    random = np.random.default_rng(2)
    twos = np.ldexp(1.0, np.arange(limits.minexp - limits.nmant, limits.maxexp))
    tens = np.array([float(f"1e{power}") for power in range(-323, 309)])
    powers = np.concatenate([twos, tens[tens < limits.max]]).astype(dtype)
    bits = np.frombuffer(random.bytes(400_000), dtype)
    short = (random.integers(0, 10**6, 5000) / 10.0 ** random.integers(0, 9, 5000)).astype(dtype)
    tiny = np.arange(200).astype(dtype) * limits.smallest_subnormal
    around = [np.nextafter(powers, dtype(0)), powers, np.nextafter(powers, limits.max)]
    return np.sort(np.concatenate([bits[np.isfinite(bits)], short, tiny, [limits.max], *around]))


def assert_parsed_as_python_does(program, texts):
    (program.folder / "in.txt").write_text("\n".join(texts))
    program.output("sort", "in.txt", "--column", 1, "--float", "-o", "out.npy")
    expected = np.sort([float(text) for text in texts], kind="stable")
    assert np.load(program.folder / "out.npy").tobytes() == expected.tobytes()


def test_doubles_print_as_python_prints_them(program):
    x = awkward_floats(np.float64)
    np.save(program.folder / "in.npy", x)
    assert program.values("sort", "in.npy") == [repr(value) for value in x.tolist()]


def test_floats_print_in_their_fewest_digits(program):
    x = awkward_floats(np.float32)
    np.save(program.folder / "in.npy", x)
    assert program.values("sort", "in.npy") == [repr(float(str(value))) for value in x]


@pytest.mark.parametrize("form", ["{!r}", "{:.18e}", "{:.5G}", "{:+.25e}"])
def test_doubles_are_rounded_correctly(program, form):
    x = awkward_floats(np.float64).tolist()
    assert_parsed_as_python_does(program, [form.format(value) for value in x])


def test_numbers_at_and_beside_half_way(program):
    texts = ["1e400", "-1e-400", "1e99999999999999999999", "0e999", "-0", ".5", "5.", "-Infinity"]
    with localcontext(prec=100):
        for value in 2.0 ** np.random.default_rng(3).uniform(45, 66, 3000):
            middle = (Decimal(value) + Decimal(np.nextafter(value, np.inf))) / 2
            texts += [str(middle + Decimal(step)) for step in ("0", "1", "-1", "0.01", "1e-30")]
    assert_parsed_as_python_does(program, texts)


def test_fortran_exponents(program):
    assert program.values("scan", "-", text="1.5D+02\n2.5d-1\n") == ["150.0", "150.25"]


@pytest.mark.parametrize(
    "integers", [[-(2**63), -1, 0, 2**53 + 1, 2**63 - 1], [0, 10**19 - 1, 10**19, 2**64 - 1]]
)
def test_integers_stay_exact(program, integers):
    lines = [str(integer) for integer in integers]
    assert program.values("sort", "-", "--column", 1, text="\n".join(reversed(lines))) == lines


@pytest.mark.parametrize("integers", [[1, 2**64], [1, -(2**63) - 1], [-1, 2**63]])
def test_integers_that_do_not_fit_are_refused(program, integers):
    text = "\n".join(map(str, integers))
    assert f"line 2: '{integers[1]}' does not fit" in program.error("reduce", "-", text=text)
    assert program.values("reduce", "-", "--float", text=text) == [repr(float(sum(integers)))]


@pytest.mark.parametrize(("op", "wrapped"), [("sum", -(2**63)), ("product", 0)])
def test_wrapping_brings_a_warning(program, op, wrapped):
    status, output, errors = program.run("reduce", "-", "--op", op, text=f"{2**62}\n{2**62}\n")
    assert (status, output) == (0, f"{wrapped}\n")
    assert f"the {op} passes 64 bits" in errors


@pytest.mark.parametrize("cell", ["1e", "1e+", "--1", "1.2.3", "0x10", "1_000", "5%", "+", "infi"])
def test_malformed_numbers(program, cell):
    assert f"line 3: '{cell}'" in program.error("reduce", "-", text=f"1\n2\n{cell}\n4\n")
