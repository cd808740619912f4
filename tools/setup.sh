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

# Debian names a package after its repository.
need_r_packages() {
  local absent
  absent=$(Rscript -e 'wanted <- commandArgs(TRUE)' \
    -e 'absent <- tolower(setdiff(wanted, .packages(TRUE)))' \
    -e 'cat(sprintf("r-%s-%s", ifelse(startsWith(absent, "bioc"), "bioc", "cran"), absent))' "$@")
  read -ra absent <<<"$absent"
  apt_install "${absent[@]}"
}

# The packages that DESCRIPTION suggests, less those that only build the vignettes.
need_test_packages() {
  local names
  names=$(Rscript -e 'field <- read.dcf(commandArgs(TRUE), "Suggests")' \
    -e 'suggested <- trimws(sub("[(].*", "", strsplit(field, ",")[[1]]))' \
    -e 'cat(setdiff(suggested, c("knitr", "rmarkdown")))' "${root:?}/DESCRIPTION")
  read -ra names <<<"$names"
  need_r_packages "${names[@]}"
}

need_fashion_mnist() {
  # The tests that read it skip themselves on a system that does not package it.
  if [[ ! -d /usr/share/datasets/fashion-mnist ]] && command -v apt-get >/dev/null; then
    apt_install dataset-fashion-mnist
  fi
}
