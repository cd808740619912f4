# Finds OpenMP, the BLAS, the CPU kernels that compile and CUDA, and writes src/Makevars. Run
# autoconf after changing this file.
AC_PREREQ([2.69])
AC_INIT
AC_CONFIG_SRCDIR([src/Makevars.in])

AC_ARG_WITH([cuda],
  [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@],
    [require CUDA, from the toolkit in DIR; --without-cuda builds the CPU back end alone])],
  [], [with_cuda=auto])
AC_ARG_WITH([cuda-arch],
  [AS_HELP_STRING([--with-cuda-arch=LIST],
    [require CUDA, and build for these architectures, such as 80,90
     (default: those of the visible GPUs, or else a range)])],
  [], [with_cuda_arch=no])
AC_ARG_ENABLE([openmp],
  [AS_HELP_STRING([--disable-openmp], [build the CPU back end for one thread])])
AC_ARG_VAR([CUDA_HOME], [the CUDA toolkit's folder])
AC_ARG_VAR([CUDAHOSTCXX], [the C++ compiler for nvcc to use on host code])
AC_ARG_VAR([NVCCFLAGS], [more flags for nvcc])

# ---- R's compiler ----

: ${R_HOME=`R RHOME`}
AS_IF([test -z "$R_HOME"], [AC_MSG_ERROR([cannot find R: put it on PATH, or set R_HOME])])
CC=`"$R_HOME/bin/R" CMD config CC`
CFLAGS=`"$R_HOME/bin/R" CMD config CFLAGS`
CPPFLAGS=`"$R_HOME/bin/R" CMD config CPPFLAGS`
LDFLAGS=`"$R_HOME/bin/R" CMD config LDFLAGS`
AC_PROG_CC

logged() {
  echo "$as_me: $*" >&AS_MESSAGE_LOG_FD
  "$@" >&AS_MESSAGE_LOG_FD 2>&1
}

# ---- OpenMP ----

# try_openmp CFLAGS LIBS: sets OPENMP_CFLAGS, OPENMP_LIBS and OPENMP_CPPFLAGS if these flags work.
# R's own libraries come first, as when R links. src/core/base/openmp.h explains CK_OLD_LIBOMP.
try_openmp() {
  for define in "" -DCK_OLD_LIBOMP; do
    logged $CC -Isrc $define $CPPFLAGS $CFLAGS $1 -c conftest.c -o conftest.o &&
      logged $CC $CFLAGS "-L$R_HOME/lib" $LDFLAGS -o conftest conftest.o $2 || continue
    OPENMP_CFLAGS=$1
    OPENMP_LIBS=$2
    OPENMP_CPPFLAGS=$define
    return 0
  done
  return 1
}

# Apple's clang refuses -fopenmp, since it has no runtime library, but its front end takes the flag.
# CRAN's R has that library, libomp. Two copies of it crash a process, so Homebrew's is tried only
# if R has none.
find_openmp() {
  try_openmp -fopenmp -fopenmp && return
  try_openmp "-Xclang -fopenmp" -lomp && return
  logged ls "$R_HOME"/lib/libomp.* && return
  for homebrew in $HOMEBREW_PREFIX /opt/homebrew /usr/local; do
    try_openmp "-Xclang -fopenmp" "-L$homebrew/opt/libomp/lib -lomp" && return
  done
}

OPENMP_CFLAGS=
OPENMP_LIBS=
OPENMP_CPPFLAGS=
AS_IF([test "$enable_openmp" != no], [
  cat >conftest.c <<'EOF'
#include "core/base/openmp.c"
#ifndef _OPENMP
#error The flags do not enable OpenMP.
#endif
int main(void) {
  int sum = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : sum)
  for (int i = 0; i < 100; i++)
    sum += omp_get_thread_num();
  return sum;
}
EOF
  AC_MSG_CHECKING([for OpenMP])
  find_openmp
  AC_MSG_RESULT([${OPENMP_CFLAGS:-no}])
])

# ---- The 8-bit kernels ----

# try_kernel NAME FILE MACRO: leaves a kernel out if it is for this architecture but does not
# compile, as when the assembler is older than its instruction. Link-time optimisation is off,
# since it would put off assembling.
try_kernel() {
  printf '#include "cpu/kernels/int8_kernel.h"\n#ifndef CK_HAS_%s_KERNEL\n#error\n#endif\n' $3 \
    >conftest.c
  logged $CC -Isrc $CPPFLAGS $CFLAGS -E conftest.c -o conftest.i || return 0
  AC_MSG_CHECKING([whether the kernel $1 compiles])
  AS_IF([logged $CC -Isrc $CPPFLAGS $CFLAGS -fno-lto -c src/cpu/kernels/$2 -o conftest.o],
    [AC_MSG_RESULT([yes])],
    [KERNEL_CPPFLAGS="$KERNEL_CPPFLAGS -DCK_NO_$3"; AC_MSG_RESULT([no, building without it])])
}

KERNEL_CPPFLAGS=
try_kernel amx int8_amx.c AMX
try_kernel avx512-vnni int8_avx512_vnni.c AVX512_VNNI
try_kernel avx-vnni int8_avx_vnni.c AVX_VNNI
try_kernel neon-dot int8_neon_dot.c NEON_DOT

# ---- The BLAS ----

# R asks that its BLAS be followed by the Fortran libraries. On macOS those are a separate download,
# and the BLAS is a shared library that finds its own copy.
echo 'int main(void) { return 0; }' >conftest.c
AC_MSG_CHECKING([for the Fortran libraries])
AS_IF([logged $CC $CFLAGS $LDFLAGS -o conftest conftest.c `"$R_HOME/bin/R" CMD config FLIBS`],
  [BLAS='$(BLAS_LIBS) $(FLIBS)'; AC_MSG_RESULT([yes])],
  [BLAS='$(BLAS_LIBS)'; AC_MSG_RESULT([no, linking without them])])

# ---- CUDA ----

oldest_arch=75

listed() {
  case " $2 " in *" $1 "*) return 0 ;; esac
  return 1
}

# Compiles conftest.cu with the flags so far and the given ones, and links it as R will.
cuda_links() {
  logged "$NVCC" $CUDA_FLAGS "$@" -c conftest.cu -o conftest.o &&
    logged $CC $CFLAGS $LDFLAGS -o conftest conftest.o $OPENMP_LIBS "$CUDART" $CUDART_NEEDS
}

# Sets NVCC, CUDART, CUDA_FLAGS and cuda_version, or else sets cuda_problem and fails.
try_nvcc() {
  NVCC=$1
  cuda_version=`"$NVCC" --version 2>&1 | sed -n 's/.*release \(@<:@0-9.@:>@*\).*/\1/p'`
  AS_CASE([$cuda_version], [1[[2-9]].* | [[2-9]][[0-9]].*], [],
    [cuda_problem="$NVCC is release ${cuda_version:-unknown}, and 12 or later is needed"; return 1])

  # nvcc knows its own toolkit even behind a link or a wrapper. Debian keeps the runtime where the
  # linker looks anyway.
  top=`"$NVCC" --dryrun -c conftest.cu 2>&1 | sed -n 's/^#\$ TOP=//p' | tail -n 1`
  root=`dirname "$NVCC"`/..
  CUDART=-lcudart_static
  for dir in "${top:-$root}/lib64" "${top:-$root}/lib" "$root/lib64" "$root/lib" \
    "$root"/targets/*/lib; do
    AS_IF([test -f "$dir/libcudart_static.a"],
      [CUDART=`cd "$dir" && pwd`/libcudart_static.a; break])
  done

  # Neither the device nor the host may fuse a multiply and an add: see src/core/base/base.h. The
  # rules of arithmetic come last, so that NVCCFLAGS cannot change them.
  CUDA_FLAGS="-std=c++17 -O3${CUDAHOSTCXX:+ -ccbin $CUDAHOSTCXX}${NVCCFLAGS:+ $NVCCFLAGS}"
  CUDA_FLAGS="$CUDA_FLAGS -fmad=false -ftz=false -prec-div=true -prec-sqrt=true"
  CUDA_FLAGS="$CUDA_FLAGS -Xcompiler=-fPIC,-fvisibility=hidden,-ffp-contract=off"
  cuda_links && return 0
  cuda_problem="$NVCC cannot build a test program (config.log says why; if nvcc refuses the C++"
  cuda_problem="$cuda_problem compiler, name another in CUDAHOSTCXX)"
  return 1
}

# Chooses the first of the given compilers that works. The first problem is the one to report.
choose_nvcc() {
  first_problem=
  for candidate in "$@"; do
    test -f "$candidate" && test -x "$candidate" || continue
    try_nvcc "$candidate" && return 0
    first_problem=${first_problem:-$cuda_problem}
  done
  cuda_problem=${first_problem:-$cuda_problem}
  NVCC=
}

AS_IF([test "$with_cuda" = auto && test "$with_cuda_arch" != no], [with_cuda=yes])
NVCC=
CUDART_NEEDS="-lstdc++ -ldl -lrt -lpthread"
cuda_problem="--without-cuda was given"

AS_IF([test "$with_cuda" != no], [
  # The test program also prints the architecture of each visible GPU.
  cat >conftest.cu <<'EOF'
#include <cstdio>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
__global__ void narrow(__half *out, float value) { *out = __float2half(value); }
int main() {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess)
    return 0;
#ifdef _OPENMP
#pragma omp parallel for num_threads(1)
#endif
  for (int device = 0; device < count; device++) {
    int major = 0, minor = 0;
    if (cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device) == cudaSuccess &&
        cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device) == cudaSuccess)
      std::printf("%d%d\n", major, minor);
  }
  return 0;
}
EOF
  AC_MSG_CHECKING([for a working nvcc])
  AS_CASE([$with_cuda],
    [auto | yes], [
      cuda_problem="no nvcc was found in CUDA_HOME, on PATH or in the usual places"
      choose_nvcc "${CUDA_HOME:+$CUDA_HOME/bin/nvcc}" "`command -v nvcc`" \
        "${CUDA_PATH:+$CUDA_PATH/bin/nvcc}" "${CONDA_PREFIX:+$CONDA_PREFIX/bin/nvcc}" \
        /usr/local/cuda/bin/nvcc /opt/cuda/bin/nvcc /usr/local/cuda-13*/bin/nvcc \
        /usr/local/cuda-12*/bin/nvcc /usr/bin/nvcc],
    [/*], [
      cuda_problem="there is no $with_cuda/bin/nvcc"
      choose_nvcc "$with_cuda/bin/nvcc"],
    [cuda_problem="--with-cuda takes an absolute path, not $with_cuda"])
  AC_MSG_RESULT([${NVCC:-no}])
  AS_IF([test -z "$NVCC" && test "$with_cuda" != auto],
    [AC_MSG_ERROR([CUDA was asked for, but $cuda_problem])])
])

AS_IF([test -n "$NVCC"], [
  known=`"$NVCC" --list-gpu-arch | sed -n 's/^compute_\(@<:@0-9@:>@*\)$/\1/p' | sort -n | xargs`
  archs=

  AS_IF([test "$with_cuda_arch" != no], [
    arch_origin="from --with-cuda-arch"
    for name in `echo "$with_cuda_arch" | tr ',;' '  '`; do
      arch=`echo "$name" | sed -e 's/^sm_//' -e 's/\.//' -e 's/^90a$/90/'`
      listed "$arch" "$known" ||
        AC_MSG_ERROR([--with-cuda-arch: '$name' is none of this nvcc's architectures: $known])
      test "$arch" -ge $oldest_arch ||
        AC_MSG_ERROR([--with-cuda-arch: '$name' is older than sm_$oldest_arch, the oldest supported])
      archs="$archs $arch"
    done
    test -n "$archs" || AC_MSG_ERROR([--with-cuda-arch needs a list, such as 80,90])
  ], [
    arch_origin="for the visible GPUs"
    AC_MSG_CHECKING([for visible GPUs])
    visible=`./conftest 2>&AS_MESSAGE_LOG_FD | sort -nu | xargs`
    AC_MSG_RESULT([${visible:-none}])
    for gpu in $visible; do
      AS_IF([test "$gpu" -lt $oldest_arch],
        [AC_MSG_WARN([an sm_$gpu GPU is older than sm_$oldest_arch, and will not be used]); continue])
      # A GPU that is newer than nvcc runs the PTX of the newest architecture before it.
      for arch in $known; do
        test "$arch" -le "$gpu" && nearest=$arch
      done
      archs="$archs $nearest"
    done
    AS_IF([test -z "$archs"], [
      arch_origin="a range, since no supported GPU is visible"
      for arch in 75 80 90 100 120; do
        listed $arch "$known" && archs="$archs $arch"
      done
    ])
  ])

  # Hopper's own instructions need sm_90a. PTX for an "a" architecture would run on no later GPU.
  CUDA_TARGETS=
  CUDA_ARCHITECTURES=
  for arch in `printf '%s\n' $archs | sort -nu`; do
    AS_CASE([$arch], [90], [target=90a], [target=$arch])
    CUDA_TARGETS="${CUDA_TARGETS}-gencode arch=compute_$target,code=sm_$target "
    CUDA_ARCHITECTURES="${CUDA_ARCHITECTURES}sm_$target "
  done
  CUDA_TARGETS="${CUDA_TARGETS}-gencode arch=compute_$arch,code=compute_$arch"
  CUDA_ARCHITECTURES="${CUDA_ARCHITECTURES}compute_$arch"

  # A build with CUDA 12 should run on any driver for CUDA 12, but those before 12.4's cannot load
  # what --compress-mode=size writes. All of them read the older compression.
  AS_CASE([$cuda_version],
    [12.*], [compress=-Xfatbin=-compress-all], [compress=--compress-mode=size])
  for flag in ${OPENMP_CFLAGS:+-Xcompiler=-fopenmp} $compress; do
    AC_MSG_CHECKING([whether nvcc works with $flag])
    AS_IF([cuda_links $flag],
      [CUDA_FLAGS="$CUDA_FLAGS $flag"; AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
  done
  CUDA_LIBS="\"$CUDART\" $CUDART_NEEDS"
  # cuBLAS is looked for here when the first product needs it.
  AS_CASE([$CUDART], [/*], [CUDA_LIBRARIES=`dirname "$CUDART"`], [CUDA_LIBRARIES=/usr/lib])
])

# ---- src/Makevars ----

sources() {
  (cd src && find . -name "$1" | sed 's|^\./||' | LC_ALL=C sort)
}

AS_IF([test -n "$NVCC"],
  [c_sources=`sources '*.c' | grep -v '^cuda/absent\.c$'`; cuda_sources=`sources '*.cu'`],
  [c_sources=`sources '*.c'`; cuda_sources=])
C_OBJECTS=`printf '%s\n' $c_sources | sed 's/\.c$/.o/' | xargs`
CUDA_OBJECTS=`printf '%s\n' $cuda_sources | sed 's/\.cu$/.o/' | xargs`
C_HEADERS=`sources '*.h' | xargs`
CUDA_HEADERS=`sources '*.cuh' | xargs`

m4_foreach_w([name],
  [NVCC CUDA_FLAGS CUDA_TARGETS CUDA_ARCHITECTURES CUDA_LIBS C_OBJECTS CUDA_OBJECTS C_HEADERS
   CUDA_HEADERS CUDA_LIBRARIES KERNEL_CPPFLAGS OPENMP_CPPFLAGS OPENMP_CFLAGS OPENMP_LIBS BLAS],
  [AC_SUBST(name)])
AC_CONFIG_FILES([src/Makevars.new:src/Makevars.in])
AC_OUTPUT

# R resets make's suffixes, and pattern rules are GNU's alone, so each CUDA file gets its own rule.
for source in $cuda_sources; do
  printf '\n%s: %s $(CUDA_HEADERS)\n\t$(CUDA_COMPILE) -c %s -o $''@\n' \
    "${source%.cu}.o" "$source" "$source" >>src/Makevars.new
done

# Objects depend on Makevars, so it keeps its date unless it changes.
AS_IF([cmp -s src/Makevars.new src/Makevars],
  [rm src/Makevars.new], [mv src/Makevars.new src/Makevars])

AS_IF([test -n "$OPENMP_CFLAGS"], [threads="OpenMP threads"], [threads="one thread (no OpenMP)"])
echo "cudakmeans will be built with:"
echo "  CPU back end:  $threads"
AS_IF([test -n "$NVCC"], [
  echo "  CUDA back end: CUDA $cuda_version, $NVCC"
  echo "  Architectures: $CUDA_ARCHITECTURES ($arch_origin)"
], [
  echo "  CUDA back end: none, because $cuda_problem"
])
