"""python3 peer_sklearn.py FOLDER WORKLOAD...: times scikit-learn's Lloyd in single precision on each
workload, with as many threads as ours had, and writes FOLDER/peer-WORKLOAD.csv."""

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
UPDATES = 20


def load(folder: Path, data: str, rows: int, columns: int) -> Any:
    """The values that R gets, rounded to single, by row. Data that is not generated is in a file
    from R."""
    if data not in ("blobs", "uniform"):
        return numpy.fromfile(folder / data).reshape(-1, columns).astype(numpy.float32)
    generate = ctypes.CDLL(str(folder / "generate.so")).bench_generate
    generate.argtypes = [ctypes.c_void_p, *[ctypes.c_int64] * 3, ctypes.c_bool]
    generate.restype = None
    x = numpy.empty((rows, columns), dtype=numpy.float32)
    step = BLOCK_CELLS // columns
    for first in range(0, rows, step):
        block = numpy.empty((columns, min(step, rows - first)))
        generate(block.ctypes.data, first, block.shape[1], columns, data == "blobs")
        x[first : first + step] = block.T
    return x


def fit(x: Any, k: int, updates: int) -> tuple[float, int]:
    """The seconds that a fit took, and the passes that it made. A fit that has not converged labels
    the rows again after its last update, as ours does."""
    model = KMeans(
        k, init=x[:k], n_init=1, max_iter=updates, tol=0, algorithm="lloyd", copy_x=False
    )
    started = time.perf_counter()
    model.fit(x)
    return time.perf_counter() - started, model.n_iter_ + (model.n_iter_ == updates)


def time_fits(x: Any, k: int) -> dict[str, object]:
    """The median of up to five whole calls, as many as start within ten seconds, and the time of a
    pass: what they take beyond a short fit, for each further pass."""
    fit(x[: 10 * k], k, 2)  # starts the threads
    short, short_passes = fit(x, k, 1)
    trials: list[float] = []
    while len(trials) < 5 and sum(trials) < 10:
        seconds, passes = fit(x, k, UPDATES)
        trials.append(seconds)
    whole = statistics.median(trials)
    further = passes - short_passes
    pass_ms = 1000 * (whole - short) / further if further else "NA"
    return {"sklearn_s": whole, "sklearn_passes": passes, "sklearn_ms": pass_ms}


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
    x = load(folder, workload["data"], rows, columns)
    with threadpoolctl.threadpool_limits(int(read_rows(folder / f"ours-{name}.csv")[0]["threads"])):
        figures = time_fits(x, k)
    figures["peer"] = version()
    with open(folder / f"peer-{name}.csv", "w", newline="") as table:
        csv.writer(table).writerows([figures.keys(), figures.values()])


if __name__ == "__main__":
    for row in read_rows(Path(sys.argv[1]) / "workloads.csv"):
        if row["workload"] in sys.argv[2:]:
            measure(Path(sys.argv[1]), row)
