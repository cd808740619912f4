"""python3 peer.py FOLDER WORKLOAD...: times a pass of flashlib's k-means in half precision on each
workload, and writes FOLDER/peer-WORKLOAD.csv."""

import csv
import ctypes
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import torch
from flashlib.primitives.kmeans import flash_kmeans

BLOCK_CELLS = 1 << 25


def load(generator: Path, rows: int, columns: int, blobs: bool) -> torch.Tensor:
    """The values that R gets, rounded to half, by row on the GPU."""
    generate = ctypes.CDLL(str(generator)).bench_generate
    generate.argtypes = [ctypes.c_void_p, *[ctypes.c_int64] * 3, ctypes.c_bool]
    generate.restype = None
    x = torch.empty((rows, columns), dtype=torch.float16, device="cuda")
    block = torch.empty(BLOCK_CELLS, dtype=torch.float64, pin_memory=True)
    step = BLOCK_CELLS // columns
    for first in range(0, rows, step):
        count = min(step, rows - first)
        generate(block.data_ptr(), first, count, columns, blobs)
        x[first : first + count] = block[: count * columns].cuda().view(columns, count).t()
    return x


def seconds(x: torch.Tensor, k: int, passes: int) -> float:
    start = x[:k].clone()  # flashlib overwrites it
    torch.cuda.synchronize()
    started = time.perf_counter()
    flash_kmeans(x, k, max_iters=passes, tol=0.0, init_centroids=start, backend="triton")
    torch.cuda.synchronize()
    return time.perf_counter() - started


def pass_ms(x: torch.Tensor, k: int, updates: int) -> float:
    """The median of up to five trials, as many as start within a second."""
    seconds(x, k, 2)  # compiles the kernels and fills the allocator's cache
    trials: list[float] = []
    while len(trials) < 5 and sum(trials) < 1:
        trials.append(seconds(x, k, updates + 1) - seconds(x, k, 1))
    return 1000 * statistics.median(trials) / updates


def measure(folder: Path, workload: dict[str, str]) -> None:
    name = workload["workload"]
    rows, columns, k, updates = (int(workload[key]) for key in ("rows", "columns", "k", "updates"))
    x = load(folder / "generate.so", rows, columns, workload["data"] == "blobs")
    result = pass_ms(x, k, updates)
    (folder / f"peer-{name}.csv").write_text(f"workload,flashlib_ms\n{name},{result}\n")


def measure_all(
    one: Callable[[Path, dict[str, str]], None], folder: Path, names: list[str]
) -> int:
    with open(folder / "workloads.csv", newline="") as table:
        workloads = {row["workload"]: row for row in csv.DictReader(table)}
    status = 0
    for name in names:
        print(f"flashlib: {name}", flush=True)
        try:
            one(folder, workloads[name])
        except Exception:  # the other workloads may still run
            traceback.print_exc()
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(measure_all(measure, Path(sys.argv[1]), sys.argv[2:]))
