"""Runs clang-tidy on the sources of configured builds: tidy.py BUILD... [--only PATTERN]."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The analyser's default budget for a function takes several times as long over all sources.
ANALYSER = ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=10000"]
FLAGS = ["-Wno-unknown-warning-option", "-UNDEBUG", *ANALYSER]
# These are checked for every instruction set, to reach each one's headers. The rest use AVX2.
EVERY_INSTRUCTION_SET = ("compact_cpu.c", "network_cpu.c")

Command = dict[str, str]


def commands(builds: list[Path]) -> Iterator[Command]:
    """One command a source. Kernels go as the stand-in compiles them: clang cannot read nvcc's."""
    seen: set[tuple[str, bool, bool]] = set()
    for build in builds:
        for entry in json.loads((build / "compile_commands.json").read_text()):
            file, words = entry["file"], entry["command"].split()
            baseline, avx512 = "-DLWI_ISA=baseline" in words, "-DLWI_ISA=avx512" in words
            wanted = not (baseline or avx512) or file.endswith(EVERY_INSTRUCTION_SET)
            if wanted and Path(words[0]).name != "nvcc" and (file, baseline, avx512) not in seen:
                seen.add((file, baseline, avx512))
                yield entry


def passes(command: Command) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "compile_commands.json").write_text(json.dumps([command]))
        extra = [f"--extra-arg={flag}" for flag in FLAGS]
        run = subprocess.run(
            ["clang-tidy-14", "--quiet", "-p", folder, *extra, command["file"]],
            capture_output=True,
            text=True,
        )
    if run.returncode != 0:
        print(run.stdout or run.stderr, flush=True)
    return run.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="+", type=Path)
    parser.add_argument("--only", default="*", help="for example 'src/sort/*'")
    options = parser.parse_args()
    chosen = [each for each in commands(options.builds) if Path(each["file"]).match(options.only)]
    if not chosen:
        parser.error("no source matches")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = sum(not passed for passed in pool.map(passes, chosen))
    print(f"clang-tidy objects to {failed} of {len(chosen)} sources")
    return int(failed != 0)


if __name__ == "__main__":
    sys.exit(main())
