"""python3 many_peer.py BATCHES OUT: times 20 passes of flashlib's k-means on each batch in the
table BATCHES, in half precision and on the GPU, and writes the milliseconds to the table OUT."""

import csv
import sys

import torch
from flashlib.primitives.kmeans import flash_kmeans
from peer import seconds, typical


def batch_ms(problems: int, rows: int, columns: int, k: int) -> float:
    x = torch.randn((problems, rows, columns), dtype=torch.float16, device="cuda")

    def trial() -> float:
        start = x[:, :k].clone()  # flashlib overwrites it
        settings = {"max_iters": 20, "tol": 0.0, "init_centroids": start, "backend": "triton"}
        return seconds(lambda: flash_kmeans(x, k, **settings))

    trial()
    return 1000 * typical(trial)


if __name__ == "__main__":
    with open(sys.argv[1], newline="") as table:
        batches = [{name: int(size) for name, size in row.items()} for row in csv.DictReader(table)]
    with open(sys.argv[2], "w", newline="") as table:
        csv.writer(table).writerows([["flashlib_ms"], *([batch_ms(**sizes)] for sizes in batches)])
