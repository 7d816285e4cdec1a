"""lanewise sort on lines gives the bytes that GNU sort gives in the C locale."""

import os
import random
import shutil
import subprocess

import numpy as np
import pytest

FLAGS = ["", "-r", "-u", "-ru", "-n", "-nr", "-nu", "-nru"]


def ours(program, *arguments, text=b""):
    with program.start("sort", *arguments) as process:
        output, errors = process.communicate(text)
    assert (process.returncode, errors) == (0, b"")
    return output


def assert_like_gnu(program, *arguments, text=b"", options=()):
    if shutil.which("sort") is None:
        pytest.skip("there is no sort")
    expected = subprocess.check_output(
        ["sort", *arguments], input=text, cwd=program.folder, env=os.environ | {"LC_ALL": "C"}
    )
    assert ours(program, *arguments, *options, text=text).split(b"\n") == expected.split(b"\n")


def awkward_lines(count):
    pieces = [b"0", b"00", b"1", b"9", b"5", b"-", b".", b" ", b"\t", b"+", b",", b"e", b"\0"]
    pieces += [b"\r", b"\v", b"\x7f", b"\xff", "é".encode(), b"1" * 125, b"0" * 130]
    chance = random.Random(count)
    return b"\n".join(b"".join(chance.choices(pieces, k=chance.randrange(7))) for _ in range(count))


def test_known_answers(program):
    assert ours(program, text=b"b\na\nb\n\na") == b"\na\na\nb\nb\n"
    assert ours(program, "-n", text=b"10\n9\n-1.5\nx\n-1.25\n") == b"-1.5\n-1.25\nx\n9\n10\n"
    assert ours(program, "-nru", text=b"1 b\n01 a\n2\n") == b"2\n1 b\n"


@pytest.mark.parametrize("flags", FLAGS)
@pytest.mark.parametrize(("count", "threads"), [(40, 1), (70_000, 3)])
def test_any_bytes(program, flags, count, threads):
    text = awkward_lines(count)
    assert_like_gnu(program, *flags.split(), text=text, options=["--threads", threads])


@pytest.mark.parametrize("flags", ["-n", "-nru"])
def test_numbers_of_any_length(program, flags):
    lines = [
        f"{sign}{first}{'0' * length}{last}{fraction}"
        for sign in ["", "-"]
        for first in ["1", "9", "."]
        for length in [0, 17, 123, 124, 125, 254, 255, 70_000]
        for last in "012"
        for fraction in ["", ".0", ".01"]
    ]
    random.Random(1).shuffle(lines)
    assert_like_gnu(program, flags, text="\n".join(lines).encode())


@pytest.mark.parametrize("lines_before", [0, 1000, 131_000, 200_000])
def test_one_long_line_among_empty_ones(program, lines_before):
    """Output is given room by the longest line, which may span the pieces that threads search."""
    text = b"\r\n" * lines_before + b"x" * 300_000 + b"\n" * (200_000 - lines_before)
    assert_like_gnu(program, text=text)


@pytest.mark.parametrize("text", [b"", b"\n", b"\n\n", b"a", b"\0", b"a\na"])
def test_nearly_empty_input(program, text):
    assert_like_gnu(program, text=text)
    assert_like_gnu(program, "-nu", text=text)


@pytest.mark.parametrize("flags", ["", "-u", "-nru"])
def test_several_files(program, flags):
    contents = {"open": b"2 b\n1 z", "empty": b"", "large": awkward_lines(9000) + b"\n"}
    for name, text in contents.items():
        (program.folder / name).write_bytes(text)
    assert_like_gnu(program, *flags.split(), "empty", "open", "-", "large", "open", text=b"01\n2")


def test_output_may_be_an_input(program):
    text = awkward_lines(9000)
    (program.folder / "lines").write_bytes(text)
    assert ours(program, "lines", "-o", "lines") == b""
    assert (program.folder / "lines").read_bytes() == b"\n".join([*sorted(text.split(b"\n")), b""])


def test_on_the_gpu(program):
    if "no CUDA" in program.output("info"):
        pytest.skip("there is no GPU")
    for flags in ["-r", "-nu"]:
        assert_like_gnu(program, flags, text=awkward_lines(70_000), options=["--device", "cuda"])


def test_real_files(program, real_data):
    for path in sorted((real_data / "text").iterdir()):
        assert_like_gnu(program, path)
        assert_like_gnu(program, "-nru", path)


def test_refusals(program):
    np.save(program.folder / "x.npy", [2, 1])
    (program.folder / "text").write_text("2\n1\n")
    for arguments, cause in [
        ("text --separator ,", "--separator needs --column"),
        ("text --no-header", "--no-header needs --column"),
        ("text -o out.npy", "needs --column"),
        ("text text -c 1", "several files"),
        ("x.npy -u", "--unique"),
        ("text x.npy", "x.npy is an array"),
    ]:
        assert cause in program.error("sort", *arguments.split(), status=2)
    assert "absent" in program.error("sort", "text", "absent", "-o", "text")
    assert (program.folder / "text").read_text() == "2\n1\n"
