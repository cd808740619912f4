"""python3 peer.py FOLDER WORKLOAD...: times flashlib's k-means in half precision on each workload,
by the pass and from NumPy's doubles, and writes FOLDER/peer-WORKLOAD.csv."""

import csv
import ctypes
import functools
import multiprocessing
import os
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from flashlib.primitives.kmeans import flash_kmeans

Workload = dict[str, str]


def load(folder: Path, workload: Workload) -> torch.Tensor:
    """The doubles that R gets, stored by row. Data that is not generated is in a file from R."""
    shape = int(workload["rows"]), int(workload["columns"])
    if workload["data"] not in ("blobs", "uniform"):
        return torch.from_numpy(np.fromfile(folder / workload["data"]).reshape(shape))
    generate = ctypes.CDLL(str(folder / "generate.so")).bench_generate_rows
    generate.argtypes = [ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_bool]
    generate.restype = None
    x = np.empty(shape)
    generate(x.ctypes.data, *shape, workload["data"] == "blobs")
    return torch.from_numpy(x)


def blank(workload: Workload) -> torch.Tensor:
    """Arbitrary values in the workload's shape. Triton's kernels depend only on the shape."""
    shape = int(workload["rows"]), int(workload["columns"])
    return torch.rand(shape, dtype=torch.float16, device="cuda")


def seconds(action: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    started = time.perf_counter()
    action()
    torch.cuda.synchronize()
    return time.perf_counter() - started


def typical(trial: Callable[[], float]) -> float:
    """The median of up to five trials, as many as start within a quarter of a second."""
    trials: list[float] = []
    while len(trials) < 5 and sum(trials) < 0.25:
        trials.append(trial())
    return statistics.median(trials)


def fit(x: torch.Tensor, workload: Workload, passes: int) -> list[torch.Tensor]:
    """Runs flashlib from the first k rows, and gives its labels and centres."""
    k = int(workload["k"])
    metric = "cosine" if workload.get("metric") == "cos" else "euclidean"
    start = x[:k].clone()  # flashlib overwrites it
    result = flash_kmeans(
        x, k, max_iters=passes, tol=0.0, init_centroids=start, metric=metric, backend="triton"
    )
    return list(result[:2])


def compile_for(workload: Workload) -> None:
    fit(blank(workload), workload, 1)


def pass_ms(x: torch.Tensor, workload: Workload) -> float:
    def run(passes: int) -> float:
        return seconds(lambda: fit(x, workload, passes))

    updates = int(workload["updates"])
    run(1)  # loads the kernels and fills the allocator's cache
    return 1000 * typical(lambda: run(updates + 1) - run(1)) / updates


@functools.cache
def gpu_rates() -> dict[str, float]:
    """The GPU's rates of multiplying and of reading halves, which give the dense limit."""
    side, repeats = 8192, 50
    a = torch.randn((side, side), dtype=torch.float16, device="cuda")
    long = torch.randn(1 << 30, dtype=torch.float16, device="cuda")

    def each(action: Callable[[], object]) -> float:
        def repeat() -> None:
            for _ in range(repeats):
                action()

        action()
        return typical(lambda: seconds(repeat)) / repeats

    return {
        "product_tflops": 2e-12 * side**3 / each(lambda: a @ a.t()),
        "read_tbs": 1e-12 * long.nbytes / each(long.sum),
    }


def write_figures(folder: Path, workload: Workload, figures: dict[str, object]) -> None:
    with open(folder / f"peer-{workload['workload']}.csv", "w", newline="") as table:
        csv.writer(table).writerows([figures.keys(), figures.values()])


def measure(folder: Path, workload: Workload) -> None:
    host = load(folder, workload)
    x = torch.empty(host.shape, dtype=torch.float16, device="cuda")
    uploads = {
        "GPU": typical(lambda: seconds(lambda: x.copy_(host.cuda()))),
        "host": typical(lambda: seconds(lambda: x.copy_(host.half()))),
    }
    where = min(uploads, key=lambda name: uploads[name])
    figures: dict[str, object] = {"flashlib_ms": pass_ms(x, workload), **gpu_rates()}
    rest = typical(lambda: seconds(lambda: [part.cpu() for part in fit(x, workload, 20)]))
    figures.update(
        flashlib_s=uploads[where] + rest, flashlib_upload_s=uploads[where], flashlib_rounds_on=where
    )
    write_figures(folder, workload, figures)


def measure_all(
    prepare: Callable[[Workload], None],
    one: Callable[[Path, Workload], None],
    folder: Path,
    names: list[str],
) -> int:
    """Measures each workload with `one`, and gives the exit status. Triton compiles kernels for
    each shape, so `prepare` first fills its cache from several processes."""
    with open(folder / "workloads.csv", newline="") as table:
        known = {row["workload"]: row for row in csv.DictReader(table)}
    jobs = min(len(names), int(os.environ.get("CUDAKMEANS_JOBS", len(os.sched_getaffinity(0)))))
    if jobs > 1:
        with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork")) as pool:
            # The widest workloads come last and take longest to compile, so they start first.
            # A failure is ignored here, since the measurement below repeats and reports it.
            for name in reversed(names):
                pool.submit(prepare, known[name])
    status = 0
    for name in names:
        print(f"flashlib: {name}", flush=True)
        try:
            one(folder, known[name])
        except Exception:  # the other workloads may still run
            traceback.print_exc()
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(measure_all(compile_for, measure, Path(sys.argv[1]), sys.argv[2:]))
