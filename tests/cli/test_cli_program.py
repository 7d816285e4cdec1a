"""Options, output files, failures, the benchmark, the demo and the documentation."""

import csv
import os
import re
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest

MANY = "123456\n" * 100_000


def has_gpu(program):
    return "cuda 0:" in program.output("info")


def files(program):
    return {path.name: path.read_text() for path in program.folder.iterdir()}


@pytest.mark.parametrize("command", ["info", "reduce", "scan", "sort", "bench"])
def test_help(program, command):
    assert command in program.output("--help")
    text = program.output(command, "--help")
    assert text.startswith(f"Usage: lanewise {command}")
    assert "--threads" in text
    assert "--device" in text


def test_info(program):
    program.environment["LANEWISE_ISA"] = "baseline"
    lines = program.values("info", "--threads", 3)
    assert lines[:2] == [*program.values("--version"), "cpu: instruction set baseline, threads 3"]
    assert lines[2].startswith("cuda")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("reduce", "give a file"),
        ("reduce a b", "'b' is one too many"),
        ("reduce - --op mean", "'argmin'"),
        ("scan - --op argmin", "'max'"),
        ("reduce - --op", "--op needs a value"),
        ("reduce - --fast", "no option --fast"),
        ("sort - -zr", "no option -z"),
        ("reduce - --threads 0", "from 1 to 1024"),
        ("reduce - --device tpu", "'cuda'"),
        ("reduce - --axis 1", "from -1 to 0"),
        ("sort - -c 1 --rows -o a.npy", "--rows"),
        ("bench --cases nothing", "argsort-u32"),
        ("bench --sizes many", "'many'"),
    ],
)
def test_wrong_command_lines(program, arguments, cause):
    assert cause in program.error(*arguments.split(), status=2)
    assert files(program) == {}


def test_missing_files(program):
    assert "absent.csv: No such file" in program.error("reduce", "absent.csv")
    assert "Is a directory" in program.error("reduce", ".")
    assert "absent/out: No such file" in program.error("reduce", "-", "-o", "absent/out")


def test_cuda_without_a_gpu_is_an_error(program):
    if has_gpu(program):
        pytest.skip("there is a GPU")
    assert "CUDA" in program.error("reduce", "-", "--device", "cuda", text="1")
    assert "CUDA" in program.error("bench", "--device", "cuda")


def test_a_gpu_gives_the_same_answers(program):
    if not has_gpu(program):
        pytest.skip("there is no GPU")
    x = np.random.default_rng(5).integers(-1000, 1000, 100_003, dtype="i4")
    for command, function in [("reduce", np.sum), ("scan", np.cumsum), ("sort", np.sort)]:
        np.testing.assert_array_equal(program.array(command, x, "--device", "cuda"), function(x))


def test_output_replaces_its_input_through_a_link(program):
    file = program.folder / "data"
    file.write_text(MANY + "1\n")
    file.chmod(0o640)
    (program.folder / "link").symlink_to("data")
    program.output("sort", "data", "-c", 1, "-o", "link")
    assert files(program) == {"data": "1\n" + MANY, "link": "1\n" + MANY}
    assert file.stat().st_mode & 0o777 == 0o640


def test_new_files_follow_the_umask(program):
    program.output("reduce", "-", "-o", "out", text="1", umask=0o027)
    assert (program.folder / "out").stat().st_mode & 0o777 == 0o640


def test_bad_input_keeps_the_old_output(program):
    (program.folder / "out").write_text("old")
    program.error("scan", "-", "-o", "out", text="1\noops\n")
    assert files(program) == {"out": "old"}


@pytest.mark.parametrize("name", ["out", "out.npy"])
def test_a_failed_write_keeps_the_old_output(program, name):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    (program.folder / name).write_text("old")
    message = program.error("scan", "-", "-o", name, text=MANY, preexec_fn=limit_file_size)
    assert f"{name}: File too large" in message
    assert files(program) == {name: "old"}


def test_progress_shows_on_a_terminal_and_is_erased(program):
    screen, terminal = os.openpty()
    os.mkfifo(program.folder / "slow")
    with program.start("reduce", "slow", stderr=terminal) as process:
        assert os.read(screen, 100).startswith(b"\rreading")
        (program.folder / "slow").write_text("1\n2\n")
        assert process.communicate()[0] == b"3\n"
    assert os.read(screen, 1000).endswith(b"\r\x1b[K")
    os.close(screen)
    os.close(terminal)


def test_bench_times_every_case(program):
    program.output("bench", "--sizes", "2^11,1500", "--device", "cpu", "--tsv", "-o", "out")
    rows = list(csv.DictReader(files(program)["out"].splitlines(), delimiter="\t"))
    assert {"sum", "argmin-segments", "scan", "argsort-u32"} <= {row["case"] for row in rows}
    assert [row["count"] for row in rows if row["case"] == "argmin-rows-64"] == ["2048", "1472"]
    assert all(float(row["seconds"]) > 0 for row in rows)


@pytest.mark.parametrize(
    ("name", "description"),
    [
        ("in.npy", "an array: 6 values of float32"),
        ("in.csv", "column 2 of a table: 2 values of int64"),
        ("in.txt", "bytes: 11 values of uint8"),
    ],
)
def test_demo(program, name, description):
    np.save(program.folder / "in.npy", np.array([[1, -2, 3], [np.inf, np.nan, 0]], "f4"))
    (program.folder / "in.csv").write_text("a,b,c\nx,5,y\nz,-7,w\n")
    (program.folder / "in.txt").write_text("hello world")
    program.path = program.path.with_name("lanewise_demo")
    text = program.output(name)
    assert description in text
    assert text.count("checked") == 3


@pytest.mark.parametrize("name", ["command-line.md", "bzip2.md"])
def test_documented_examples(program, name):
    """Each console block is commands after $, and what they print."""
    page = Path(__file__).resolve().parents[2] / "docs" / name
    blocks = re.findall(r"```console\n(.*?)```", page.read_text(), re.DOTALL)
    assert blocks
    path = f"{program.path.parent}:{os.environ['PATH']}"
    for example in re.split(r"^\$ ", "".join(blocks), flags=re.MULTILINE)[1:]:
        command, _, expected = example.partition("\n")
        printed = subprocess.run(
            ["sh", "-c", f"{command} 2>&1"],
            cwd=program.folder,
            env=program.environment | {"PATH": path},
            stdout=subprocess.PIPE,
            text=True,
        ).stdout
        assert printed == expected, command
