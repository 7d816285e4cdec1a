"""Starts checks.py and the examples of docs/mpi.md under mpirun."""

import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import pytest

import lanewise as lw

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = Path(lw.__file__).resolve().parents[2]

needs_mpi = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ["mpi4py", "lanewise._mpi_link"])),
    reason="needs mpi4py, and a build with MPI",
)


def launch(ranks, *command):
    return subprocess.check_output([HERE / "launch", str(ranks), *command], text=True)


def check(ranks, mode):
    output = launch(ranks, sys.executable, "-m", "mpi4py", HERE / "checks.py", mode)
    assert f"check_sort passed on {ranks} ranks ({mode})" in output


def example(language):
    page = (ROOT / "docs/mpi.md").read_text("utf-8")
    [source] = re.findall(rf"^```{language}\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    return source


def test_importing_loads_no_mpi():
    code = "import lanewise.mpi; print(open('/proc/self/maps').read())"
    maps = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "_native" in maps
    assert "libmpi" not in maps


@needs_mpi
@pytest.mark.parametrize("ranks", [1, 2, 3, 5])
def test_results_equal_those_of_one_process(ranks):
    check(ranks, "cpu")


@needs_mpi
@pytest.mark.parametrize("mode", ["cuda", "cupy"])
def test_two_ranks_share_a_gpu(mode):
    try:
        lw.reduce([1], device="cuda")
    except RuntimeError as error:
        pytest.skip(str(error))
    if mode == "cupy":
        pytest.importorskip("cupy")
    check(2, mode)


@needs_mpi
def test_python_example():
    assert "sorted" in launch(2, sys.executable, "-m", "mpi4py", "-c", example("python"))


@needs_mpi
def test_c_example(tmp_path):
    if not (BUILD / "liblanewise-mpi.so").exists():
        pytest.skip("needs the package in a CMake build with the shared library")
    (tmp_path / "example.c").write_text(example("c"))
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'include'}"]
    libraries = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-llanewise-mpi"]
    subprocess.run(["mpicc", *flags, "example.c", *libraries], cwd=tmp_path, check=True)
    assert sorted(launch(2, tmp_path / "a.out").splitlines()) == ["0: 0 1 10", "1: 11 20 21"]
