"""job.py with-cuda|without-cuda: uses the installed Python package."""

import bz2
import importlib.metadata
import sys
from pathlib import Path

import numpy as np

import lanewise as lw
import lanewise.follow

folder = Path(lw.__file__).parent
assert folder.is_relative_to(sys.prefix)
assert (folder / "py.typed").exists()
assert (folder / "_native.pyi").exists()
assert importlib.metadata.version("lanewise") == lw.__version__

reason = lw.info()["no_gpu_reason"] or ""
assert ("built without CUDA" in reason) == (sys.argv[1] == "without-cuda"), reason

x = np.random.default_rng(1).integers(0, 1000, 1_000_000)
for device in ["cpu", "cuda"] if lw.info()["gpus"] else ["cpu"]:
    assert np.array_equal(lw.sort(x, device=device), np.sort(x))
    assert np.array_equal(lw.scan(x, device=device), np.cumsum(x))
assert bz2.decompress(lw.bz2.compress(x[:50_000].tobytes())) == x[:50_000].tobytes()

midi = lanewise.follow.midi_bytes([(0, 2, 1, 0, 0, 69, 80)])
assert lanewise.follow.Score(midi).notes["pitch"].tolist() == [69]
print(f"lanewise {lw.__version__} works from {folder}")
