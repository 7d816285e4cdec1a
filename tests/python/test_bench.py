"""The benchmark scripts run, and their tables say what was measured. No time is judged."""

import ctypes.util
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

BENCH = Path(__file__).resolve().parents[2] / "bench"
HEADER = "interface device hardware threads case distribution count seconds peer peer_seconds"


def script(name, *arguments):
    return subprocess.run(
        [sys.executable, BENCH / name, *arguments], capture_output=True, text=True
    )


def write_tsv(path, *lines):
    path.write_text("".join(line.replace(" ", "\t") + "\n" for line in lines))
    return path


def test_every_case_agrees_with_numpy_and_makes_a_table(tmp_path):
    tsv, page = tmp_path / "python.tsv", tmp_path / "page.md"
    done = script("python_bench.py", "--device=cpu", "-n1500", "-dskewed", f"--tsv={tsv}")
    assert done.returncode == 0, done.stdout + done.stderr
    assert script("tables.py", tsv, "-o", page).returncode == 0
    assert "| sort-u32 | 1,500 | " in page.read_text()


def test_bzip2_makes_a_table(tmp_path, monkeypatch):
    if shutil.which("lbzip2") is None:
        pytest.skip("lbzip2 is not installed")
    if "LANEWISE_PROGRAM" not in os.environ:
        monkeypatch.setenv("LANEWISE_PROGRAM", str(BENCH.parent / "build/bin/lanewise"))
    tsv, page = tmp_path / "bzip2.tsv", tmp_path / "page.md"
    options = ["--device=cpu", "-igenome", "-n5000", "--budget=1e-9", f"--tsv={tsv}"]
    done = script("bzip2_bench.py", *options)
    assert done.returncode == 0, done.stdout + done.stderr
    assert script("tables.py", tsv, "-o", page).returncode == 0
    assert "| input | bytes | command -z | command -d | compress |" in page.read_text()


def test_text_makes_a_table(tmp_path):
    if ctypes.util.find_library("divsufsort") is None:
        pytest.skip("libdivsufsort is not installed")
    tsv, page = tmp_path / "text.tsv", tmp_path / "page.md"
    options = ["--device=cpu", "-ifibonacci", "-n5000", "--budget=1e-9", f"--tsv={tsv}"]
    done = script("text_bench.py", *options)
    assert done.returncode == 0, done.stdout + done.stderr
    assert script("tables.py", tsv, "-o", page).returncode == 0
    assert "| input | bytes | suffix array | bwt | unbwt |" in page.read_text()


def test_nearest_neighbours_have_a_section(tmp_path):
    tsv, page = tmp_path / "knn.tsv", tmp_path / "page.md"
    done = script("knn_bench.py", "--device=cpu", "--alone", "-csmall*", f"--tsv={tsv}")
    assert done.returncode == 0, done.stdout + done.stderr
    assert script("tables.py", tsv, "-o", page).returncode == 0
    assert ", nearest neighbours\n" in page.read_text()
    assert "| small-3d-k8 |  | 2,000 | " in page.read_text()


def test_commands_and_first_calls_have_sections(tmp_path, monkeypatch):
    if "LANEWISE_PROGRAM" not in os.environ:
        monkeypatch.setenv("LANEWISE_PROGRAM", str(BENCH.parent / "build/bin/lanewise"))
    files, page = [tmp_path / "commands.tsv", tmp_path / "first.tsv"], tmp_path / "page.md"
    options = ["-csort-numbers,sort-table,scan*,sort-array", "-n100", "--budget=1e-9"]
    for done in [
        script("command_bench.py", *options, f"--tsv={files[0]}"),
        script("journey_bench.py", "--device=cpu", f"--tsv={files[1]}"),
        script("tables.py", *files, "-o", page),
    ]:
        assert done.returncode == 0, done.stdout + done.stderr
    assert "| sort-table | GNU sort | 100 | " in page.read_text()
    assert "| argsort | NumPy | 2^20 | " in page.read_text()


def test_the_chart_has_a_dot_for_each_ratio_and_losses_are_listed(tmp_path):
    page = tmp_path / "page.md"
    tsv = write_tsv(
        tmp_path / "some.tsv",
        HEADER + " copy_seconds",
        "c cpu Chip 2 sum uniform 1024 1e-6 loop 4e-6 2e-6",
        "c cuda Card 2 sum uniform 1024 5e-3   1e-3",
        "c cuda Card 2 scan uniform 1024 2e-6 CUB 1e-6 1e-6",
    )
    script("tables.py", tsv, "-o", page)
    assert script("chart.py", page).stdout.splitlines() == [
        "0.50x scan, 2^10 (GPU: Card, from C)",
        "1 of 2 cells are under 1x",
    ]
    paths = ElementTree.parse(tmp_path / "page.svg").iterfind(".//{*}path")
    assert sum(path.get("d").count("h0") for path in paths) == 2


def test_only_the_measured_sections_are_replaced(tmp_path):
    page = tmp_path / "page.md"
    header = HEADER + " copy_seconds"
    both = write_tsv(
        tmp_path / "both.tsv",
        header,
        "c cpu Chip 2 sum uniform 1024 1e-6 loop 4e-6 2e-6",
        "c cuda Card 2 sum uniform 1024 5e-3   1e-3",
    )
    script("tables.py", both, "-o", page)
    assert "| sum | loop | 1 µs, 4.0x | 0.5 |" in page.read_text()
    page.write_text(page.read_text() + "\n## Notes\n\nKept.\n")
    before = page.read_text()
    one = write_tsv(
        tmp_path / "one.tsv", header, "c cpu Chip 2 sum uniform 1024 8e-6 loop 4e-6 2e-6"
    )
    script("tables.py", one, "-o", page)
    assert "| sum |  | 5 ms | 5.0 |" in before
    assert page.read_text() == before.replace("1 µs, 4.0x | 0.5", "8 µs, 0.50x | 4.0")

    cut_short = write_tsv(tmp_path / "cut.tsv", header, "c cpu Chip 2 sum")
    assert "cut.tsv" in script("tables.py", cut_short, "-o", page).stderr
    assert "8 µs" in page.read_text()
