# Runs R CMD check, with the tests, on Linux, macOS and Windows. These machines have no CUDA, so it
# covers the CPU back end. .ci/run has the project's other checks.
name: R CMD check

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: ${{ matrix.os }}, R ${{ matrix.r }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        r: [release]
        include:
          - { os: ubuntu-latest, r: "4.2" }
          - { os: ubuntu-latest, r: devel }
    env:
      GITHUB_PAT: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4

      - uses: r-lib/actions/setup-pandoc@v2

      - uses: r-lib/actions/setup-r@v2
        with:
          r-version: ${{ matrix.r }}
          use-public-rspm: true

      # The oldest R cannot install every suggested package, and tests skip those that are missing.
      - uses: r-lib/actions/setup-r-dependencies@v2
        with:
          dependencies: ${{ matrix.r == '4.2' && '"hard"' || '"all"' }}
          extra-packages: any::rcmdcheck, any::testthat, any::withr, any::knitr, any::rmarkdown

      - uses: r-lib/actions/check-r-package@v2
        env:
          _R_CHECK_FORCE_SUGGESTS_: "false"

      # A build without threads or vector kernels would pass the check, only slowly.
      - name: Expect OpenMP and a vector kernel
        shell: Rscript {0}
        run: |
          library(cudakmeans, lib.loc = "check/cudakmeans.Rcheck")
          report <- gpu_diagnose()$report
          stopifnot(!any(grepl("without OpenMP|kernel portable", report)))
