import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]


class Program:
    """Runs lanewise in a test's own folder."""

    def __init__(self, folder):
        self.path = Path(os.environ.get("LANEWISE_PROGRAM", ROOT / "build/bin/lanewise")).resolve()
        self.folder = folder
        # A sanitized program brings its own runtime, and unlike Python it must not leak.
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if name not in ("LD_PRELOAD", "ASAN_OPTIONS")
        }

    def start(self, *arguments, **options):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [self.path, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, **streams | options)

    def run(self, *arguments, text="", **options):
        with self.start(*arguments, **options) as process:
            output, errors = process.communicate(text.encode() if isinstance(text, str) else text)
        return process.returncode, (output or b"").decode(), errors.decode()

    def output(self, *arguments, **options):
        status, output, errors = self.run(*arguments, **options)
        assert (status, errors) == (0, "")
        return output

    def values(self, *arguments, **options):
        return self.output(*arguments, **options).splitlines()

    def error(self, *arguments, status=1, **options):
        actual, output, errors = self.run(*arguments, **options)
        assert (actual, output) == (status, "")
        assert errors.startswith("lanewise: ")
        assert errors.count("\n") == 1
        return errors

    def array(self, command, array, *arguments):
        np.save(self.folder / "in.npy", array)
        assert self.output(command, "in.npy", *arguments, "-o", "out.npy") == ""
        return np.load(self.folder / "out.npy")


@pytest.fixture
def program(tmp_path):
    return Program(tmp_path)


@pytest.fixture
def real_data():
    folder = ROOT.parent / "shared/data"
    if not folder.is_dir():
        pytest.skip("there is no ../shared/data")
    return folder
