import dataclasses
import os
import subprocess
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

import lanewise as lw

# JAX would otherwise take most of the GPU's memory from the other libraries.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

ROOT = Path(__file__).resolve().parents[2]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """The score follower's packages are optional."""
    try:
        return (yield)
    except RuntimeError as error:
        if str(error).startswith("install the package"):
            pytest.skip(str(error))
        raise


def need_gpu():
    info = lw.info()
    if not info["gpus"]:
        pytest.skip(info["no_gpu_reason"])


@dataclasses.dataclass
class Kind:
    """One library's arrays on one device."""

    name: str
    put: Callable  # copies an ndarray there
    fetch: Callable  # copies back
    owns: Callable  # says whether a result is of this kind and on this device
    options: dict = dataclasses.field(default_factory=dict)

    def get(self, result):
        if isinstance(result, tuple):
            return tuple(self.get(part) for part in result)
        assert self.owns(result), type(result)
        return self.fetch(result)

    def run(self, function, *arguments, **options):
        """Call with every ndarray converted to this kind, and convert the results back."""

        def convert(value):
            if isinstance(value, tuple):
                return tuple(map(convert, value))
            return self.put(value) if isinstance(value, np.ndarray) else value

        options = {name: convert(value) for name, value in options.items()}
        return self.get(function(*convert(arguments), **options, **self.options))


def make_kind(name):
    library, _, device = name.partition("-")
    if device == "cuda":
        need_gpu()
    if library == "numpy":
        options = {"device": "cuda"} if device == "cuda" else {}
        return Kind(
            name, np.array, np.asarray, lambda x: isinstance(x, np.ndarray | np.generic), options
        )
    module = pytest.importorskip(library)
    if library == "cupy":
        return Kind(name, module.array, module.asnumpy, lambda x: isinstance(x, module.ndarray))
    if library == "torch":
        if device == "cuda" and not module.cuda.is_available():
            pytest.skip("this PyTorch has no CUDA")
        return Kind(
            name,
            lambda x: module.from_numpy(x.copy()).to(device),
            lambda x: x.cpu().numpy(),
            lambda x: isinstance(x, module.Tensor) and x.device.type == device,
        )
    try:
        place = module.devices(device)[0]
    except RuntimeError:
        pytest.skip("this JAX has no CUDA")

    def put(x):
        with module.enable_x64(True):
            return module.device_put(x.copy(), place)

    return Kind(name, put, np.asarray, lambda x: isinstance(x, module.Array) and x.device == place)


WRITABLE_KINDS = ["numpy-cpu", "numpy-cuda", "torch-cpu", "torch-cuda", "cupy-cuda"]


@pytest.fixture(params=[*WRITABLE_KINDS, "jax-cpu", "jax-cuda"])
def kind(request):
    return make_kind(request.param)


@pytest.fixture(params=WRITABLE_KINDS)
def writable_kind(request):
    return make_kind(request.param)


@pytest.fixture
def kind_named():
    return make_kind


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def real_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("there is no ../shared/data")
    return folder


@pytest.fixture
def run_script():
    """Run Python source in a new process, and return what it printed."""

    def run(source, **environment):
        # AddressSanitizer's quarantine would look like a leak.
        environment["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"
        done = subprocess.run(
            [
                sys.executable,
                "-c",
                "import numpy as np, lanewise as lw\n" + textwrap.dedent(source),
            ],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
