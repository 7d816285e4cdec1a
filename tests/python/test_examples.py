"""Every Python and C example in README.md and docs/ runs.

A Python block follows the imports of its page's first one. A C block without `main` goes where a
program on its page has the comment PLACE.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import lanewise as lw

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(lw.__file__).resolve().parents[2]
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
PAGES.remove(ROOT / "docs/mpi.md")  # tests/mpi runs its examples under mpirun
PLACE = "/* The example goes here. */"


def blocks(page, language):
    text = page.read_text("utf-8")
    found = re.finditer(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    return {text.count("\n", 0, block.start()) + 1: block[1] for block in found}


def examples(language):
    return [
        pytest.param(page, source, id=f"{page.name}:{line}")
        for page in PAGES
        for line, source in blocks(page, language).items()
    ]


def test_examples_are_found():
    assert examples("python")
    assert examples("c")


@pytest.mark.parametrize(("page", "source"), examples("python"))
def test_python(page, source, kind_named, tmp_path, monkeypatch):
    first = next(iter(blocks(page, "python").values()))
    imports = re.findall(r"^import (?:numpy|lanewise)\b.*\n", first, re.MULTILINE)
    device = "cuda" if re.search(r"cuda|cupy", re.sub("#.*", "", source)) else "cpu"
    for library in ["numpy", *re.findall(r"^import (torch|cupy|jax)", source, re.MULTILINE)]:
        kind_named(f"{library}-{device}")
    monkeypatch.chdir(tmp_path)
    exec("".join(imports) + source, {})


@pytest.mark.parametrize(("page", "source"), examples("c"))
def test_c(page, source, kind_named, tmp_path):
    compiler = shutil.which(os.environ.get("CC", "cc"))
    if compiler is None or not (BUILD / "liblanewise.so").exists():
        pytest.skip("needs a C compiler, and the package in a CMake build with the shared library")
    if "LW_DEVICE_CUDA" in source:
        kind_named("numpy-cuda")
    if "main(" not in source:
        [frame] = [block for block in blocks(page, "c").values() if PLACE in block]
        source = frame.replace(PLACE, source)
    (tmp_path / "example.c").write_text(source)
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'include'}"]
    library = "lanewise_follow" if "lanewise_follow.h" in source else "lanewise"
    libraries = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", f"-l{library}", "-lm"]
    subprocess.run([compiler, *flags, "example.c", *libraries], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "a.out"], cwd=tmp_path, check=True)
