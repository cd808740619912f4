"""Prints PyTorch's milliseconds for the operations that arrays.R times, by the same method."""

import statistics
import time
from typing import Callable

import torch

SIDE = 16384
PRODUCT_SIDE = 8192
TRANSFERRED = 2**25


def report(name: str, kind: str, calls: int, operation: Callable[[], object]) -> None:
    rounds = []
    for _ in range(4):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            operation()
        torch.cuda.synchronize()
        rounds.append((time.perf_counter() - start) / calls)
    print(f"{name},{kind},{1000 * statistics.median(rounds[1:])}")


def time_type(kind: str, dtype: torch.dtype) -> None:
    x = torch.rand(SIDE, SIDE, device="cuda", dtype=dtype) - 0.5
    y = x + 1
    report("add", kind, 20, lambda: x + y)
    report("exp", kind, 20, x.exp)
    report("sum", kind, 20, lambda: x.sum().item())
    # Tensors are stored by row and R's matrices by column, so the axes are swapped here to read
    # memory in the same order as R's rowSums() and colSums().
    report("rowSums", kind, 20, lambda: x.sum(0))
    report("colSums", kind, 20, lambda: x.sum(1))
    report("transposed copy", kind, 20, lambda: x.t().contiguous())
    a = x[:PRODUCT_SIDE, :PRODUCT_SIDE].contiguous()
    report("product", kind, 4, lambda: a @ a)


def main() -> None:
    print("operation,type,peer")
    for kind, dtype in ("double", torch.double), ("single", torch.float), ("half", torch.half):
        time_type(kind, dtype)
    host = torch.rand(TRANSFERRED, dtype=torch.double)
    report("upload", "double", 1, host.cuda)
    report("download", "double", 1, host.cuda().cpu)
    tiny = torch.ones(4, device="cuda", dtype=torch.double)
    report("tiny add", "double", 5000, lambda: tiny + tiny)


main()
