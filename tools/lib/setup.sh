# shellcheck shell=bash
# Installs what a command lacks from Debian's or Ubuntu's packages, or else from conda-forge. What
# is already there, from whatever source, is left alone. Source it after common.sh.

apt_install() {
  (($#)) || return 0
  command -v apt-get >/dev/null || die "install these Debian packages' equivalents first: $*"
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  echo "Installing with apt: $*"
  quietly "${apt[@]}" update
  quietly "${apt[@]}" install -y --no-install-recommends "$@"
}

# Each argument is PROGRAM, or PROGRAM:PACKAGE where the names differ.
need_programs() {
  local entry absent=()
  for entry; do
    command -v "${entry%:*}" >/dev/null || absent+=("${entry#*:}")
  done
  apt_install "${absent[@]}"
}

# Environments of conda-forge's packages are kept here for the next call.
conda_cache=${XDG_CACHE_HOME:-$HOME/.cache}/cudakmeans

# need_conda_packages FOLDER PACKAGE...: each is NAME, or NAME=VERSION for a version that starts so.
need_conda_packages() {
  local package version action=create absent=()
  for package in "${@:2}"; do
    [[ $package == *=* ]] && version=${package#*=} || version='[0-9]'
    compgen -G "$1/conda-meta/${package%=*}-$version*.json" >/dev/null || absent+=("$package")
  done
  ((${#absent[@]})) || return 0
  command -v micromamba >/dev/null || die "install micromamba first, to get ${absent[*]}"
  echo "Installing with micromamba, in $1: ${absent[*]}"
  [[ ! -d $1/conda-meta ]] || action=install
  quietly micromamba "$action" -y -p "$1" -c conda-forge "${absent[@]}"
}

# Puts a program that Debian lacks on PATH. Its package has the same name.
need_conda_program() {
  command -v "$1" >/dev/null && return
  need_conda_packages "$conda_cache/$1" "$1"
  PATH=$PATH:$conda_cache/$1/bin
}

# Sets CUDA_HOME to conda-forge's CUDA 12, which is kept in CUDAKMEANS_CONDA_CUDA if that is set.
need_conda_cuda() {
  export CUDA_HOME=${CUDAKMEANS_CONDA_CUDA:-$conda_cache/cuda-12}
  need_conda_packages "$CUDA_HOME" cuda-nvcc=12 cuda-cudart-static
}

need_r() {
  need_programs Rscript:r-base-dev make cc:build-essential
  Rscript -e 'quit(status = getRversion() < "4.2")' ||
    die "R 4.2 or later is needed: Debian has it from release 12, and Ubuntu from 24.04"
}

# The packages that only tools/table-check needs, in an environment of their own.
table_packages=(arrow dbplyr duckdb nanoarrow)

# Neither source has every suggested package: conda-forge lacks Bioconductor's, and Debian these.
bioconductor=(BiocNeighbors BiocParallel bluster DelayedArray HDF5Array scran)
conda_only=(float mirai "${table_packages[@]}")

# Whether the R on PATH is the one of tools/with-conda, which brings its own packages.
under_conda() {
  [[ -n ${CUDAKMEANS_UNDER_CONDA:-} ]]
}

is_among() {
  [[ " ${*:2} " == *" $1 "* ]]
}

# Puts an R on PATH that has the packages for streamed tables, and builds the package for it unless
# CUDAKMEANS_TABLE_LIBRARY names such a build.
use_table_r() {
  local prefix=$conda_cache/conda-tables
  need_conda_packages "$prefix" r-base "${table_packages[@]/#/r-}" \
    r-{dbi,dplyr,rsqlite,testthat,withr}
  # A library that the system's R has built is of no use to this one.
  unset R_HOME R_LIBS R_LIBS_SITE
  export PATH=$prefix/bin:$PATH R_LIBS_USER=${scratch:?}
  export CUDAKMEANS_LIBRARY=${CUDAKMEANS_TABLE_LIBRARY:-}
  # The system's R may have a build in the scratch folder already.
  scratch=$(mktemp -d "$scratch/tables.XXXXXX") use_package --without-cuda
}

# Debian names a package after its repository.
need_r_packages() {
  ! under_conda || return 0
  local name absent=()
  for name in $(Rscript -e 'cat(setdiff(commandArgs(TRUE), .packages(TRUE)))' "$@"); do
    if is_among "$name" "${bioconductor[@]}"; then
      absent+=("r-bioc-${name,,}")
    elif ! is_among "$name" "${conda_only[@]}"; then
      absent+=("r-cran-${name,,}")
    fi
  done
  apt_install "${absent[@]}"
}

# The packages that DESCRIPTION suggests, one a line.
suggested_packages() {
  sed -n '/^Suggests:/,/^[^ ]/s/^ \+\([[:alnum:].]\+\).*/\1/p' "${root:?}/DESCRIPTION"
}

need_test_packages() {
  local names
  mapfile -t names < <(suggested_packages)
  need_r_packages "${names[@]}"
  need_programs pandoc
}

# What `R CMD build` and `R CMD check` call.
need_check_tools() {
  need_r
  need_test_packages
  need_programs qpdf autoreconf:autoconf aclocal:automake checkbashisms:devscripts
}

need_fashion_mnist() {
  # The tests that read it skip themselves on a system that does not package it.
  if [[ ! -d /usr/share/datasets/fashion-mnist ]] && command -v apt-get >/dev/null; then
    apt_install dataset-fashion-mnist
  fi
}
