# What tests/install/run does with an installed lanewise. Each function works in the current folder,
# and takes only its own sources from $checkout.

fail() {
    echo "$*" >&2
    exit 1
}

# expect TEXT COMMAND...: what the command prints, even if it fails, holds the text.
expect() {
    local wanted=$1 printed
    shift
    printed=$("$@" 2>&1) || true
    [[ $printed == *"$wanted"* ]] || fail "$*: wanted '$wanted', and got: $printed"
}

# use_program PROGRAM...
use_program() {
    seq 300000 | rev >lines
    "$@" sort lines | cmp - <(LC_ALL=C sort lines)
    "$@" bzip2 <lines | bzip2 --decompress | cmp - lines
    printf 'fruit,price\nfig,1.5\npear,2.25\n' >fruit.csv
    expect 3.75 "$@" reduce fruit.csv --column price
}

# completions WORD...: what Tab offers for the last word.
completions() {
    local COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY
    _lanewise "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    echo "[${COMPREPLY[*]}]"
}

use_programs() {
    local bin=$1/bin share=$1/share
    use_program "$bin/lanewise"
    bzip2 <lines | "$bin/lwbzip2" --decompress | cmp - lines

    local command option page
    for command in $("$bin/lanewise" --help | awk '/^  /{print $1}'); do
        expect "$command" man --manpath "$share/man" lanewise
        page=$(LC_ALL=C man --warnings --manpath "$share/man" "lanewise-$command" 2>warnings)
        [[ ! -s warnings ]] || fail "man lanewise-$command: $(<warnings)"
        for option in $("$bin/lanewise" "$command" --help | grep -oP '^ +(-., )?\K--\S+'); do
            expect "$option" echo "$page"
        done
    done
    expect "lwbzip2 [OPTION]" man --manpath "$share/man" lwbzip2

    # shellcheck source=cli/manual/lanewise.bash
    source "$share/bash-completion/completions/lwbzip2"
    expect "[scan sort]" completions "$bin/lanewise" s
    expect "[--column]" completions "$bin/lanewise" reduce --col
    expect "[]" completions "$bin/lanewise" knn -k -
    expect "[--decompress --device]" completions "$bin/lwbzip2" --de
}

copy_consumer() {
    rm -rf consumer
    cp -r "$checkout/tests/install/consumer" .
    cp "$checkout"/examples/{lennard_jones.c,from_fortran.f90} "$checkout/tests/mpi/launch" consumer
    sed -n '/^```c$/,/^```$/{/^```/d;p}' "$checkout/docs/following.md" >consumer/follow.c
}

use_prefix() {
    use_programs "$1"
    copy_consumer
    cmake -S consumer -B consumer/build --log-level=WARNING -DCMAKE_PREFIX_PATH="$1"
    cmake --build consumer/build -- --quiet
    ctest --test-dir consumer/build --output-on-failure --no-tests=error
}

check_headers() {
    local strict=(-fsyntax-only -Wall -Wextra -pedantic -Werror) headers
    mapfile -t headers < <(find "$1/include" -name '*.h')
    if [[ -e $1/include/lanewise_mpi.h ]]; then
        strict+=(-isystem "$(pkg-config --variable includedir mpi-c)")
    fi
    "$CC" -std=c11 "${strict[@]}" -x c "${headers[@]}"
    c++ -std=c++11 "${strict[@]}" -x c++ "${headers[@]}"
}

# An archive's inner names start with lwi_, or are a kernel's C++ names.
check_libraries() {
    local library strays
    for library in "$1"/lib*/liblanewise*.so; do
        expect "soname: [${library##*/}.0]" readelf --dynamic "$library"
        strays=$(nm --dynamic --defined-only --just-symbols "$library" | sed '/^lw_/d'
            nm --extern-only --defined-only --just-symbols "${library%.so}.a" |
                sed -E '/^(lwi?_|_Z|$)|:$/d')
        [[ ! $strays ]] || fail "$library or its archive exports: $strays"
    done
}

use_pkg_config() {
    local folder job module flags
    folder=$(echo "$1"/lib*)
    local -x PKG_CONFIG_PATH=$folder/pkgconfig
    for job in lanewise:lennard_jones.c lanewise-follow:follow.c; do
        module=${job%:*}
        read -ra flags < <(pkg-config --cflags --libs "$module")
        "$CC" -o shared "consumer/${job#*:}" "${flags[@]}" -lm
        expect "$folder/" env LD_LIBRARY_PATH="$folder" ldd shared
        LD_LIBRARY_PATH=$folder ./shared

        read -ra flags < <(pkg-config --cflags --libs "$module-static")
        "$CC" -o static "consumer/${job#*:}" "${flags[@]}"
        ./static
    done
}

# use_venv with-cuda|without-cuda
use_venv() {
    use_programs "$PWD/venv"
    cp "$checkout/tests/install/job.py" .
    venv/bin/python job.py "$1"
}

use_venv_with_mpi() {
    pip install --quiet mpi4py
    "$checkout/tests/mpi/launch" 2 venv/bin/python -c '
from lanewise import mpi
from mpi4py.MPI import COMM_WORLD
assert mpi.reduce(list(range(1000)), COMM_WORLD) == 2 * 499500'
}

check_missing_packages() {
    expect "install the package libopenmpi-dev" use_venv_with_mpi

    expect "install the package libkissfft-dev" venv/bin/python -c '
from lanewise import follow
follow.Follower(follow.midi_bytes([(0, 2, 1, 0, 0, 69, 80)]))'

    printf '%s\n' 'FIELDS x y z' 'SIZE 4 4 4' 'TYPE F F F' 'WIDTH 1' 'HEIGHT 1' 'POINTS 1' \
        'DATA binary_compressed' >point.pcd
    printf '\x0d\0\0\0\x0c\0\0\0\x0b\0\0\0\0\0\0\0\0\0\0\0\0' >>point.pcd
    expect "install the package liblzf-dev" venv/bin/lanewise knn point.pcd
}
