# shellcheck shell=bash
# What the benchmark commands share: the choice of workloads, a build for a back end, and the native
# helpers. Source it after tools/lib/common.sh.

# Writes the workloads of the tables $2... in bench/, by default workloads.csv, to
# $scratch/workloads.csv, with their rows multiplied by $1. A scaled workload keeps at least 100
# rows and ten rows a cluster, and loses kmcuda's time.
scale_workloads() {
  local tables=("${@:2}")
  ((${#tables[@]})) || tables=(workloads.csv)
  [[ $1 =~ ^[0-9]*\.?[0-9]+$ && $1 =~ [1-9] ]] || die "--scale takes a positive number"
  awk -F, -v OFS=, -v scale="$1" 'FNR > 1 && scale != 1 {
    $3 = sprintf("%d", $3 * scale < 100 ? 100 : $3 * scale)
    if ($5 > $3 / 10) $5 = int($3 / 10)
    if (NF >= 7) $7 = "NA"
  } FNR > 1 || NR == 1' "${tables[@]/#/"${root:?}/bench/"}" >"${scratch:?}/workloads.csv"
}

# Checks that $scratch/workloads.csv lists each of `names`, and otherwise fails with the usage line
# $1. If `names` is empty, it becomes the whole list.
choose_workloads() {
  local known name
  known=$(sed '1d; s/,.*//' "${scratch:?}/workloads.csv")
  ((${#names[@]})) || mapfile -t names <<<"$known"
  for name in "${names[@]}"; do
    grep -qxFe "$name" <<<"$known" || die "$1"$'\n'"workloads: ${known//$'\n'/ }"
  done
}

# Makes the package loadable for the back end $1, and sets `hardware` to what it runs on.
use_backend() {
  local processor
  if [[ $1 == cuda ]]; then
    use_package --with-cuda
    processor=$(Rscript "${root:?}/tools/lib/gpu-name.R") ||
      die "no GPU is usable: try --backend=cpu"
  else
    use_package --without-cuda
    processor=$(LC_ALL=C lscpu | sed -n 's/^Model name: *//p' | head -n 1)
  fi
  export hardware="$processor with ${cores:?} cores"
}

# Builds the release for the back end $1. It needs tools/lib/release.sh.
use_release_for() {
  if [[ $1 == cuda ]]; then
    use_release --with-cuda
  else
    use_release --without-cuda
  fi
}

# Compiles the C files of bench/ in $scratch. R loads matrix.so, which has them all. Python loads
# generate.so, which does not need R's libraries.
build_helpers() (
  cp "${root:?}"/bench/*.[ch] "${scratch:?}"
  cd "$scratch" || exit
  PKG_CFLAGS="-fopenmp -ffp-contract=off" PKG_LIBS=-fopenmp \
    quietly R CMD SHLIB -o matrix.so ./*.c
  cc -shared -fopenmp -o generate.so generate.o -lm
)

# Prints the name of a Python that has the module $1, or fails. /usr/bin/python3 is tried too, since
# only it finds Debian's packages, and another Python may come before it on the PATH.
python_with() {
  local python
  for python in python3 /usr/bin/python3; do
    if "$python" -c "import importlib.util as u, sys; sys.exit(not u.find_spec('$1'))"; then
      echo "$python"
      return
    fi
  done 2>/dev/null
  return 1
}
