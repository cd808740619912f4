"""python3 sweep_peer.py FOLDER WORKLOAD...: times a pass of flashlib's k-means on each case that
sweep.R listed, and writes FOLDER/peer-WORKLOAD.csv."""

import functools
import importlib
import sys
from pathlib import Path

import torch

from peer import Workload, compile_for, load, measure_all, pass_ms, write_figures

# flashlib sums a whole row in one tile, which above 1,024 columns does not compile within a minute.
# Its kernel can also sum the columns in parts, so wider rows are given tiles of 128 columns.
update = vars(importlib.import_module("flashlib.primitives.kmeans.triton.update"))
whole_row = update["_next_power_of_2"]
update["_next_power_of_2"] = lambda columns: whole_row(columns) if columns <= 1024 else 128


@functools.lru_cache(maxsize=1)
def on_gpu(folder: Path, data: str, rows: str, columns: str) -> torch.Tensor:
    return load(folder, {"data": data, "rows": rows, "columns": columns}).cuda().half()


def measure(folder: Path, workload: Workload) -> None:
    x = on_gpu(folder, workload["data"], workload["rows"], workload["columns"])
    write_figures(folder, workload, {"flashlib_ms": pass_ms(x, workload)})


if __name__ == "__main__":
    sys.exit(measure_all(compile_for, measure, Path(sys.argv[1]), sys.argv[2:]))
