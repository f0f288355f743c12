#!/usr/bin/env bash
# Style and types. It needs the `lint` extra, and the templates rendered, as any build leaves them.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

failed=0
check() { "$@" || failed=1; }

mapfile -t written < <(git ls-files '*.pyx' '*.pxd')
mapfile -t rendered < <(git ls-files 'cyact/*.p[xy][dx].in' | sed 's/\.in$//')

check ruff check
check ruff format --check
check cython-lint "${written[@]}"
check cython-lint --no-pycodestyle "${rendered[@]}"  # Nobody lays out rendered lines.
check mypy
check mypy cyact/__init__.py  # Its stub hides it from the run above.
exit "$failed"
