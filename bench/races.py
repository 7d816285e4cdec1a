"""What the Python benchmark's cases are written with: array libraries, inputs and a race."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import lanewise as lw

TOP = (1 << 63) - 1

Call = Callable[[], Any]


class NumPy:
    device = "cpu"
    name = "NumPy"
    key32, key64 = "uint32", "uint64"
    lacks: tuple[str, ...] = ()
    xp: Any = np
    wait: Call | None = None

    def __init__(self) -> None:
        self.generator: Any = np.random.default_rng(1)

    def hardware(self) -> str:
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        return f"{model[1] if model else 'CPU'} with {lw.info()['isa']}"

    def random(self, count: int) -> Any:
        return self.generator.integers(0, TOP, count)

    def positions(self, count: int) -> Any:
        return np.arange(count)

    def convert(self, x: Any, dtype: str) -> Any:
        return x.astype(dtype)


class PyTorch(NumPy):
    device = "cuda"
    name = "PyTorch"
    key32, key64 = "int32", "int64"  # it does not sort unsigned keys
    lacks = ("uint16", "uint32", "uint64")

    def __init__(self) -> None:
        import torch

        self.xp = torch
        self.generator = torch.Generator("cuda").manual_seed(1)
        self.wait = torch.cuda.current_stream().synchronize

    def hardware(self) -> str:
        return lw.info()["gpus"][0]["name"]

    def random(self, count: int) -> Any:
        return self.xp.randint(0, TOP, (count,), device="cuda", generator=self.generator)

    def positions(self, count: int) -> Any:
        return self.xp.arange(count, device="cuda")

    def convert(self, x: Any, dtype: str) -> Any:
        return x.to(getattr(self.xp, dtype))


def draw(peer: NumPy, distribution: str, count: int) -> Any:
    """Return int64 numbers from 0 to TOP."""
    bits = peer.random(count)
    if distribution == "normal":
        return sum((peer.random(count) >> 2 for _ in range(3)), bits >> 2)
    if distribution in ("sorted", "reversed"):
        step = TOP // count
        ascending = peer.positions(count) * step + bits % step
        return ascending if distribution == "sorted" else TOP - ascending
    if distribution == "skewed":
        return bits >> peer.random(count) % 32
    return peer.random(16)[bits % 16] if distribution == "few-valued" else bits


@dataclass
class Input:
    peer: NumPy
    draws: Any
    dtype: str = "float32"

    @property
    def on_gpu(self) -> bool:
        return self.peer.device == "cuda"

    def numbers(self, dtype: str) -> Any:
        if dtype.startswith("float"):
            digits = np.finfo(dtype).nmant + 1
            return self.peer.convert(self.draws >> (63 - digits), dtype) / float(1 << digits)
        return self.peer.convert(self.draws >> max(0, 63 - 8 * np.dtype(dtype).itemsize), dtype)

    @functools.cached_property
    def floats(self) -> Any:
        return self.numbers("float32")

    @functools.cached_property
    def elements(self) -> Any:
        return self.floats if self.dtype == "float32" else self.numbers(self.dtype)

    def rows(self, length: int) -> Any:
        return self.elements[: len(self.elements) // length * length].reshape(-1, length)

    def widest(self, x: Any) -> Any:
        return self.peer.convert(x, "float64") if self.dtype == "float32" else x


@dataclass
class Race:
    x: Any
    ours: Call
    theirs: Call
    expected: Call | None = None  # where the peer's own result is too rough, or not unique
    tolerance: float = 0
    peer: str | None = None  # if it is not the array library
