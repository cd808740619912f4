"""python3 neighbours_peer.py FOLDER WORKLOAD...: times flashlib's search for neighbours in half
precision on each workload, and writes FOLDER/peers-WORKLOAD.csv."""

import statistics
import sys
import time
from pathlib import Path

import torch
from flashlib.primitives.knn import flash_knn

from peer import Workload, blank, load, measure_all

# Enough queries to occupy the GPU, and to get the kernel that flashlib picks for all the rows.
QUERIES = 131_072


def seconds(queries: torch.Tensor, x: torch.Tensor, k: int) -> float:
    torch.cuda.synchronize()
    started = time.perf_counter()
    flash_knn(queries, x, k + 1, backend="triton")  # it finds the row itself too
    torch.cuda.synchronize()
    return time.perf_counter() - started


def compile_for(workload: Workload) -> None:
    x = blank(workload)
    seconds(x[:QUERIES], x, int(workload["k"]))


def measure(folder: Path, workload: Workload) -> None:
    rows, k = int(workload["rows"]), int(workload["k"])
    x = load(folder, workload).cuda().half()
    queries = x[:QUERIES]
    seconds(queries, x, k)  # loads the kernels and fills the allocator's cache
    trials: list[float] = []
    while len(trials) < 3 and sum(trials) < 0.3:
        trials.append(seconds(queries, x, k))
    result = statistics.median(trials) * rows / len(queries)
    (folder / f"peers-{workload['workload']}.csv").write_text(
        f"peer,queries,seconds\nflashlib in half,{len(queries)},{result}\n"
    )


if __name__ == "__main__":
    sys.exit(measure_all(compile_for, measure, Path(sys.argv[1]), sys.argv[2:]))
