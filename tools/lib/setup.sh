# shellcheck shell=bash
# Installs what a command lacks from Debian's or Ubuntu's packages. What is already there, from
# whatever source, is left alone. Source it after common.sh.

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

need_r() {
  need_programs Rscript:r-base-dev make cc:build-essential
  Rscript -e 'quit(status = getRversion() < "4.2")' ||
    die "R 4.2 or later is needed: Debian has it from release 12, and Ubuntu from 24.04"
}

# Neither source has every suggested package: conda-forge lacks Bioconductor's, and Debian these two.
bioconductor=(BiocNeighbors bluster DelayedArray HDF5Array)
conda_only=(float mirai)

# Whether the R on PATH is the one of tools/with-conda, which brings its own packages.
under_conda() {
  [[ -n ${CUDAKMEANS_UNDER_CONDA:-} ]]
}

is_among() {
  [[ " ${*:2} " == *" $1 "* ]]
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
