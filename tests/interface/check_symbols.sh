#!/usr/bin/env bash
# usage: check_symbols.sh LIBRARY HEADER...
# The shared library exports the headers' functions and nothing else, and needs no C++ or CUDA
# library at run time. DECLARATION, if set, is the pattern that finds their names.
set -euo pipefail
library=$1
shift

lanewise_declaration='^LW_API [^(]*\b\Klw_\w+(?=\()'
declared=$(grep -hoP "${DECLARATION:-$lanewise_declaration}" "$@" | sort)
exported=$(nm --dynamic --defined-only --format=just-symbols "$library" | sort)
diff --label declared --label exported -u <(echo "$declared") <(echo "$exported")

needed=$(readelf --dynamic "$library" | grep NEEDED)
if grep -E 'libstdc\+\+|libcuda' <<<"$needed"; then
    exit 1
fi
