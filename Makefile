# The everyday commands. On Debian and Ubuntu each installs the packages that it lacks.
#
#   make          the libraries and the program, in build/
#   make demo     reduce, scan and sort FILE (an array, a table's COLUMN, or any bytes), checked
#   make test     the C and Python tests
#   make test-install   install by each of WAYS, and run real jobs (docs/installing.md)
#   make races    the CPU's conformance tests under ThreadSanitizer, or those in TESTS
#   make fuzz     fuzz each parser, or those in FORMATS, for FUZZ_SECONDS
#   make bench    time everything beside its peers, and write the tables in docs/performance.md
#
# INSTALL=no leaves the system's packages alone.

BUILD ?= build
CMAKE_OPTIONS ?=
CTEST_OPTIONS ?=
PYTEST_OPTIONS ?=
# Given to both benchmark programs, for example --sizes 2^16,2^20.
BENCH_OPTIONS ?=
FUZZ_SECONDS ?= 600
JOBS ?= $(shell nproc)
PYTHON ?= python3
VENV ?= .venv
INSTALL ?= yes
WAYS ?= cmake wheel sdist git aarch64

export PATH := $(PATH):/usr/local/cuda/bin
export CMAKE_GENERATOR ?= Ninja

# CUDA code is built for this machine's GPUs, or else for one architecture.
gpus := $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | \
                grep -x '[0-9.]*' | tr -d . | sort -u | sed 's/$$/-real/' | paste -sd ';')
export CUDAARCHS ?= $(or $(gpus),90-real)

build_packages := gcc g++ libc6-dev cmake ninja-build
# For the score follower, which says what to install if it was built without one that it needs.
build_packages += libkissfft-dev libsamplerate0-dev libsndfile1-dev portaudio19-dev liblo-dev \
                  libfluidsynth-dev
# For compressed PCD files, likewise.
build_packages += liblzf-dev
python_packages := python3-dev python3-venv
mpi_packages := libopenmpi-dev openmpi-bin
test_packages := pkg-config libcmocka-dev libbz2-dev timgm6mb-soundfont lbzip2 bzip2 \
                 libdivsufsort-dev $(mpi_packages)
installing_packages = git gfortran pkg-config bzip2 dpkg-dev file man-db ccache $(mpi_packages) \
                      $(if $(filter aarch64,$(WAYS)),g++-aarch64-linux-gnu qemu-user)

install = $(if $(filter no,$(INSTALL)),:,tools/install-packages) $(build_packages)
configure = cmake -S . -B '$(BUILD)' --log-level=WARNING $(1) $(CMAKE_OPTIONS)
compile = cmake --build '$(BUILD)' --parallel $(JOBS)
python = $(abspath $(VENV))/bin/python
with_python = -DLANEWISE_PYTHON=ON -DPython_EXECUTABLE='$(python)'
in_build = PYTHONPATH='$(abspath $(BUILD))/python' \
           LANEWISE_PROGRAM='$(abspath $(BUILD))/bin/lanewise'
results = $(BUILD)/bench-results
# Python can load a sanitized extension only after the sanitizer, and does not free all it takes.
sanitizer = $(if $(shell grep -isE '^LANEWISE_SANITIZE:BOOL=(on|true|yes|1)' \
                               '$(BUILD)/CMakeCache.txt'), \
                 LD_PRELOAD=$(shell $(CC) -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0)

.PHONY: all demo test test-setup test-build test-install races fuzz bench clean
.NOTPARALLEL:

all:
	@$(install)
	$(configure)
	$(compile)

# The default file is the C compiler, which is large and certain to be there.
demo:
	@$(install)
	$(configure)
	$(compile) --target lanewise_demo lanewise_program
	@'$(BUILD)/bin/lanewise_demo' "$${FILE:-$$(gcc -print-prog-name=cc1)}" $${COLUMN:+"$$COLUMN"}

test-setup: $(VENV)/ready
	@$(install) $(python_packages) $(test_packages)

test-build: test-setup
	$(call configure,-DLANEWISE_TESTS=ON $(with_python))
	$(compile)

test: test-build
	ctest --test-dir '$(BUILD)' --parallel $(JOBS) --output-on-failure $(CTEST_OPTIONS)
	$(in_build) $(sanitizer) '$(python)' -m pytest tests $(PYTEST_OPTIONS)

test-install:
	@$(install) $(python_packages) $(installing_packages)
	PYTHON='$(PYTHON)' CMAKE_ARGS='$(CMAKE_OPTIONS)' tests/install/run $(WAYS)

races: BUILD := $(BUILD)-races
races:
	@$(install) $(test_packages)
	$(call configure,-DLANEWISE_TESTS=ON -DLANEWISE_RACES=ON -DLANEWISE_CUDA=OFF -DLANEWISE_SIMT=OFF)
	$(compile) --target conformance
	TSAN_OPTIONS=die_after_fork=0 '$(BUILD)/bin/conformance' --target avx2-threads \
	  --test '$(or $(TESTS),*)'

fuzz:
	@$(install) $(test_packages) clang libclang-rt-dev
	$(call configure,-DLANEWISE_TESTS=ON)
	$(compile) --target guided_fuzzer
	tests/fuzz/run '$(BUILD)' $(FUZZ_SECONDS) $(FORMATS)

# PyTorch and CuPy, a download of several gigabytes, are peers on a GPU only.
bench: $(VENV)/ready
	@$(install) $(python_packages) libhwy-dev libabsl-dev lbzip2 datamash libdivsufsort-dev \
	  $(mpi_packages)
	'$(python)' -m pip install --quiet pandas scipy vesin pykdtree faiss-cpu
	$(if $(gpus),'$(python)' -m pip install --quiet torch cupy-cuda13x)
	$(call configure,-DLANEWISE_BENCH=ON $(with_python))
	$(compile) --target lanewise_bench lanewise_python lanewise_program $(if $(gpus),cudpp_bench)
	rm -rf '$(results)' && mkdir '$(results)'
	'$(BUILD)/bin/lanewise_bench' --tsv '$(results)/c.tsv' $(BENCH_OPTIONS)
	$(in_build) '$(python)' bench/python_bench.py --tsv '$(results)/python.tsv' $(BENCH_OPTIONS)
	$(in_build) '$(python)' bench/journey_bench.py --tsv '$(results)/journeys.tsv'
	$(in_build) '$(python)' bench/command_bench.py --tsv '$(results)/commands.tsv'
	$(in_build) '$(python)' bench/neighbor_bench.py --tsv '$(results)/neighbors.tsv'
	$(in_build) '$(python)' bench/knn_bench.py --tsv '$(results)/knn.tsv'
	$(in_build) '$(python)' bench/distance_bench.py --tsv '$(results)/distances.tsv'
	$(in_build) '$(python)' bench/text_bench.py --tsv '$(results)/text.tsv'
	$(in_build) '$(python)' bench/bzip2_bench.py --tsv '$(results)/bzip2.tsv'
	$(in_build) '$(python)' bench/vector_bench.py --tsv '$(results)/vectors.tsv'
	'$(BUILD)/bin/lanewise_bench' --tsv '$(results)/fire.tsv' --cases 'fire-*' --sizes 3e6
	$(if $(gpus),'$(BUILD)/bin/cudpp_bench' '$(results)/cudpp.tsv')
	$(in_build) '$(python)' bench/follow_bench.py --tsv '$(results)/follow.tsv'
	$(in_build) '$(python)' bench/mpi_bench.py
	'$(python)' bench/tables.py '$(results)'/*.tsv
	'$(python)' bench/chart.py

$(VENV)/ready: Makefile
	@$(install) $(python_packages)
	$(PYTHON) -m venv '$(VENV)'
	'$(python)' -m pip install --quiet 'numpy>=2' pytest ase mpi4py
	touch '$@'

clean:
	cmake --build '$(BUILD)' --target clean
