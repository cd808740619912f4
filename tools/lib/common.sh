# shellcheck shell=bash
# What the commands in tools/, bench/ and .ci/ share: a scratch folder, a private installation of
# the package, and a count of steps. Nothing here changes a file of the checkout.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cores=$(getconf _NPROCESSORS_ONLN)
export MAKEFLAGS=${MAKEFLAGS:--j$cores}

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local log
  log=$(mktemp "$scratch/log.XXXXXX")
  "$@" >"$log" 2>&1 || {
    cat "$log" >&2
    return 1
  }
}

# Copies what an installation needs into the new folder $1.
copy_package() {
  local part
  mkdir "$1"
  for part in DESCRIPTION LICENSE NAMESPACE configure configure.ac cleanup R src man inst; do
    [[ ! -e $root/$part ]] || cp -R "$root/$part" "$1"
  done
  (cd "$1" && sh cleanup)
}

# Runs a command that installs the package only to use it briefly, with the quickest build.
with_quick_build() {
  echo "CFLAGS = -O0" >"$scratch/quick.mk"
  R_MAKEVARS_USER=$scratch/quick.mk with_cuda=no "$@"
}

# Sets `tarball`: CUDAKMEANS_TARBALL, or else a new one from `R CMD build` with these arguments.
use_tarball() {
  if [[ -z ${CUDAKMEANS_TARBALL:-} ]]; then
    (cd "$scratch" && with_quick_build quietly R CMD build "$@" "$root")
    CUDAKMEANS_TARBALL=$(echo "$scratch"/cudakmeans_*.tar.gz)
  fi
  tarball=$(realpath "$CUDAKMEANS_TARBALL")
  export CUDAKMEANS_TARBALL=$tarball
}

# Makes the package loadable: from CUDAKMEANS_LIBRARY if that is set, or else freshly built with
# the given arguments to configure.
use_package() {
  if [[ -z ${CUDAKMEANS_LIBRARY:-} ]]; then
    echo "Installing cudakmeans ($*) in a private library"
    CUDAKMEANS_LIBRARY=$scratch/library
    mkdir "$CUDAKMEANS_LIBRARY"
    copy_package "$scratch/cudakmeans"
    quietly R CMD INSTALL --library="$CUDAKMEANS_LIBRARY" --configure-args="$*" "$scratch/cudakmeans"
  fi
  [[ -d $CUDAKMEANS_LIBRARY/cudakmeans ]] || die "cudakmeans is not installed in $CUDAKMEANS_LIBRARY"
  CUDAKMEANS_LIBRARY=$(cd "$CUDAKMEANS_LIBRARY" && pwd)
  export CUDAKMEANS_LIBRARY R_LIBS=$CUDAKMEANS_LIBRARY${R_LIBS:+:$R_LIBS}
}

# The same, without the minutes that CUDA takes to compile unless there is a GPU to run it.
use_package_for_this_machine() {
  if nvidia-smi -L >/dev/null 2>&1; then
    use_package --with-cuda=auto
  else
    use_package --without-cuda
  fi
}

# build_driver NAME FILE COMPILER FLAGS...: builds a file of tools/drivers/ with core and the CPU back
# end, as $scratch/NAME/driver, and moves to that folder.
build_driver() {
  local objects
  mkdir "$scratch/$1"
  cd "$scratch/$1" || return
  cp -R "$root/src/core" "$root/src/cpu" "$root/tools/drivers/$2" .
  mapfile -t objects < <(find . -name '*.c' | sed 's/c$/o/')
  quietly make --always-make CC="$3" CFLAGS="-pthread -I. ${*:4}" "${objects[@]}"
  quietly "$3" -pthread "${@:4}" -o driver "${objects[@]}" -lm
}

# Exports CUDAKMEANS_COMMIT, the checkout's commit. Changed records do not count as a change to it.
find_commit() {
  local commit
  if [[ -e $root/.git ]] && commit=$(git -C "$root" rev-parse --short HEAD 2>/dev/null); then
    [[ -z $(git -C "$root" status --porcelain -- . ':!bench/results' ':!docs/checks') ]] ||
      commit+=-modified
    CUDAKMEANS_COMMIT=$commit
  fi
  export CUDAKMEANS_COMMIT=${CUDAKMEANS_COMMIT:-unknown}
}

# Sets `results` to the folder for records, which is CUDAKMEANS_RESULTS or else $1 of the checkout,
# and exports the commit that they describe.
prepare_records_in() {
  results=${CUDAKMEANS_RESULTS:-$root/$1}
  mkdir -p "$results"
  find_commit
}

# For records of speed.
prepare_records() {
  prepare_records_in bench/results
}

# For records of checks.
prepare_check_records() {
  prepare_records_in docs/checks
}

# Prints a record's table of the skips in $1, which holds the output of lib/run-tests.R.
skip_table() {
  local skips
  skips=$(sed -nE 's/^Skipped \(([0-9]+)\): (.*)/| \2 | \1 |/p' "$1")
  [[ -z $skips ]] || printf '%s\n' "" "| Reason for a skip | Tests |" "|---|---|" "$skips"
}

# Prepares a check under compute-sanitizer: its record, a CUDA build and a usable GPU. Sets `sanitizer`
# to that program, `sanitizer_cases` to the command for it to watch, `gpu` to the GPU's name and
# `kernels` to the names of the kernels that it can run.
# shellcheck disable=SC2034 # the caller uses them
prepare_gpu_check() {
  sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer) ||
    die "compute-sanitizer is neither on PATH nor in CUDA_HOME"
  prepare_check_records
  use_package --with-cuda
  gpu=$(Rscript "$root/tools/lib/gpu-name.R") || die "no GPU is usable"
  kernels=$(Rscript -e 'cat(cudakmeans:::kernel_names("cuda"))')
  [[ -n $kernels ]] || die "the build names no CUDA kernel"
  # R and Rscript are launchers, so the sanitizer is given the program that they end in.
  sanitizer_cases=("$(R RHOME)/bin/exec/R" --vanilla --no-echo
    -f "$root/tools/drivers/sanitizer-cases.R" --args)
}

passed=0
failed=0
skipped=0

# Ends a step that cannot run here, with the reason.
skip() {
  echo "skipped: $*"
  exit 77
}

# step NAME COMMAND...: runs the command in a subshell and counts its outcome.
step() {
  echo "== $1"
  # Under `if` or `||`, bash would ignore a failure inside the command.
  set +e
  (
    set -e
    "${@:2}"
  )
  local status=$?
  set -e
  case $status in
    0) passed=$((passed + 1)) ;;
    77) skipped=$((skipped + 1)) ;;
    *)
      failed=$((failed + 1))
      echo "== FAILED: $1"
      ;;
  esac
}

# Prints the counts, and fails if any step did.
finish() {
  echo "$passed passed, $failed failed, $skipped skipped"
  ((failed == 0))
}
