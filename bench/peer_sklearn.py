"""python3 peer_sklearn.py FOLDER WORKLOAD...: times a pass of scikit-learn's Lloyd in single
precision on each workload, with as many threads as ours had, and writes FOLDER/peer-WORKLOAD.csv."""

import csv
import ctypes
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy
import sklearn
import threadpoolctl
from sklearn.cluster import KMeans

BLOCK_CELLS = 1 << 22
PASSES = 10


def load(generator: Path, rows: int, columns: int, blobs: bool) -> Any:
    """The values that R gets, rounded to single, by row."""
    generate = ctypes.CDLL(str(generator)).bench_generate
    generate.argtypes = [ctypes.c_void_p, *[ctypes.c_int64] * 3, ctypes.c_bool]
    generate.restype = None
    x = numpy.empty((rows, columns), dtype=numpy.float32)
    step = BLOCK_CELLS // columns
    for first in range(0, rows, step):
        block = numpy.empty((columns, min(step, rows - first)))
        generate(block.ctypes.data, first, block.shape[1], columns, blobs)
        x[first : first + step] = block.T
    return x


def fit(x: Any, k: int, passes: int) -> tuple[float, int]:
    """The seconds that a fit took, and the passes that it made."""
    model = KMeans(k, init=x[:k], n_init=1, max_iter=passes, tol=0, algorithm="lloyd", copy_x=False)
    started = time.perf_counter()
    model.fit(x)
    return time.perf_counter() - started, model.n_iter_


def pass_ms(x: Any, k: int) -> float:
    """The median of up to five trials, as many as start within a second."""
    fit(x[: 10 * k], k, 2)  # starts the threads
    trials: list[float] = []
    started = time.perf_counter()
    while len(trials) < 5 and time.perf_counter() - started < 1:
        short, _ = fit(x, k, 1)
        long, passes = fit(x, k, PASSES + 1)
        trials.append((long - short) / (passes - 1))
    return 1000 * statistics.median(trials)


def version() -> str:
    libraries = {
        f"{pool['internal_api']} {pool['version']} ({pool.get('architecture')})"
        for pool in threadpoolctl.threadpool_info()
        if pool["user_api"] == "blas"
    }
    return f"scikit-learn {sklearn.__version__} with {' and '.join(sorted(libraries))}"


def read_rows(path: Path) -> list[dict[str, str]]:
    with open(path, newline="") as table:
        return list(csv.DictReader(table))


def measure(folder: Path, workload: dict[str, str]) -> None:
    name = workload["workload"]
    print(f"scikit-learn: {name}", flush=True)
    rows, columns, k = (int(workload[key]) for key in ("rows", "columns", "k"))
    x = load(folder / "generate.so", rows, columns, workload["data"] == "blobs")
    with threadpoolctl.threadpool_limits(int(read_rows(folder / f"ours-{name}.csv")[0]["threads"])):
        result = pass_ms(x, k)
    (folder / f"peer-{name}.csv").write_text(f"sklearn_ms,peer\n{result},{version()}\n")


if __name__ == "__main__":
    for row in read_rows(Path(sys.argv[1]) / "workloads.csv"):
        if row["workload"] in sys.argv[2:]:
            measure(Path(sys.argv[1]), row)
