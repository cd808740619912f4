"""python3 search_peer.py FOLDER PEER: times flashlib or faiss on the searches in FOLDER/index.csv,
or sklearn on those in FOLDER/sparse-*.csv. Each peer is imported only when it is asked for, since
no machine needs them all."""

import csv
import ctypes
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import numpy.typing as npt

Rows = npt.NDArray[np.float32]
# Takes the samples, the queries and k, and gives the search to be timed.
Peer = Callable[[Rows, Rows, int], Callable[[], object]]


def typical(search: Callable[[], object]) -> float:
    """As typical_call() in common.R, but one more call comes first if it takes under a second."""
    trials: list[float] = []
    warm = False
    while len(trials) < 1000 and sum(trials) < 1:
        started = time.perf_counter()
        search()
        seconds = time.perf_counter() - started
        if warm or seconds > 1:
            trials.append(seconds)
        warm = True
    return statistics.median(trials)


def flashlib_search(samples: Rows, queries: Rows, k: int) -> Callable[[], object]:
    import torch
    from flashlib.primitives.knn import flash_knn

    x, q = (torch.from_numpy(rows).cuda().half() for rows in (samples, queries))

    def search() -> None:
        flash_knn(q, x, k, backend="triton")
        torch.cuda.synchronize()

    search()  # compiles the kernels
    return search


def faiss_search(samples: Rows, queries: Rows, k: int) -> Callable[[], object]:
    import faiss

    index = faiss.IndexFlatL2(samples.shape[1])
    index.add(samples)
    return lambda: index.search(queries, k)


def read_rows(path: Path) -> list[dict[str, str]]:
    with open(path, newline="") as table:
        return list(csv.DictReader(table))


def measure_index(folder: Path, name: str, peer: Peer) -> None:
    cases = read_rows(folder / "index.csv")
    rows, columns, k = (int(float(cases[0][field])) for field in ("rows", "columns", "k"))
    counts = [int(float(case["queries"])) for case in cases]
    generate = ctypes.CDLL(str(folder / "generate.so")).bench_generate_rows
    generate.argtypes = [ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_bool]
    generate.restype = None
    doubles = np.empty((rows + max(counts), columns))
    generate(doubles.ctypes.data, *doubles.shape, True)
    x = doubles.astype(np.float32)
    lines = [f"{name},{n},{typical(peer(x[:rows], x[rows : rows + n], k))}\n" for n in counts]
    (folder / "index-peer.csv").write_text("peer,key,seconds\n" + "".join(lines))


def measure_sparse(folder: Path) -> None:
    from scipy.sparse import csr_matrix
    from sklearn.neighbors import NearestNeighbors

    i, j, values = np.loadtxt(folder / "entries.csv", delimiter=",", skiprows=1).T
    lines = []
    for case in (read_rows(path)[0] for path in folder.glob("sparse-*.csv")):
        rows, columns, k = (int(case[field]) for field in ("rows", "columns", "k"))
        x = csr_matrix((values, (i.astype(int) - 1, j.astype(int) - 1)), shape=(rows, columns))
        model = NearestNeighbors(n_neighbors=k, metric="cosine", n_jobs=-1)
        lines.append(f"{columns},{typical(lambda: model.fit(x).kneighbors())}\n")
    (folder / "peer-sparse.csv").write_text("key,seconds\n" + "".join(lines))


if __name__ == "__main__":
    if sys.argv[2] == "flashlib":
        measure_index(Path(sys.argv[1]), "flashlib in half", flashlib_search)
    elif sys.argv[2] == "faiss":
        measure_index(Path(sys.argv[1]), "FAISS's flat index", faiss_search)
    else:
        measure_sparse(Path(sys.argv[1]))
