# shellcheck shell=bash
# Builds the release that today's results and speed are compared with. Source it after common.sh.

release_commit=ea2843e4ca8de9b4c6608115fb5898cfbcc1dde4
release_version=0.1.0

# Sets CUDAKMEANS_RELEASE_LIBRARY, unless it is set, to a new library that holds the release, built
# from git's history with the given arguments to configure. R's search path is left as it is, so a
# process that wants the release has to ask for that library.
use_release() {
  if [[ -z ${CUDAKMEANS_RELEASE_LIBRARY:-} ]]; then
    git -C "${root:?}" cat-file -e "$release_commit^{commit}" 2>/dev/null ||
      die "the release's commit, ${release_commit:0:7}, is not in this checkout. In a shallow" \
        "clone, run \`git fetch --unshallow\`. Without git, set CUDAKMEANS_RELEASE_LIBRARY to a" \
        "library that holds cudakmeans $release_version."
    echo "Installing cudakmeans $release_version ($*) in a private library"
    CUDAKMEANS_RELEASE_LIBRARY=${scratch:?}/release-library
    mkdir "$CUDAKMEANS_RELEASE_LIBRARY" "$scratch/release"
    git -C "$root" archive "$release_commit" | tar -x -C "$scratch/release"
    quietly R CMD INSTALL --library="$CUDAKMEANS_RELEASE_LIBRARY" --configure-args="$*" \
      "$scratch/release"
  fi
  grep -qsxF "Version: $release_version" "$CUDAKMEANS_RELEASE_LIBRARY/cudakmeans/DESCRIPTION" ||
    die "cudakmeans $release_version is not installed in $CUDAKMEANS_RELEASE_LIBRARY"
  CUDAKMEANS_RELEASE_LIBRARY=$(cd "$CUDAKMEANS_RELEASE_LIBRARY" && pwd)
  [[ ! $CUDAKMEANS_RELEASE_LIBRARY -ef ${CUDAKMEANS_LIBRARY:-} ]] ||
    die "CUDAKMEANS_LIBRARY holds the release, which would be compared with itself"
  export CUDAKMEANS_RELEASE_LIBRARY CUDAKMEANS_RELEASE="$release_version (${release_commit:0:7})"
}
