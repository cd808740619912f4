#!/usr/bin/env python3
"""Has NumPy write the files in tests/testthat/npy. test-matrix-file.R knows their values."""

from pathlib import Path
from typing import Any

import numpy as np

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "testthat" / "npy"
TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"]


def save(name: str, array: Any, version: int = 1) -> None:
    with open(FOLDER / f"{name}.npy", "wb") as file:
        np.lib.format.write_array(file, array, (version, 0))  # type: ignore[no-untyped-call]


def values(code: str) -> Any:
    """Five rows of three. The first two cells of a number type hold its extremes."""
    counts = np.arange(15).reshape(5, 3)
    if code == "b1":
        return counts % 4 == 0
    is_float = code[0] == "f"
    array = (counts / 4 - 2 if is_float else counts).astype(code)
    limits: Any = np.finfo(code) if is_float else np.iinfo(code)
    array[0, 0] = limits.min
    array[0, 1] = limits.smallest_subnormal if is_float else limits.max
    return array


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    for i, code in enumerate(TYPES):
        # Each type comes in both orders and both byte orders, which pair up differently in turn.
        for j, (name, mark) in enumerate([("little", "<"), ("big", ">")]):
            array = values(code).astype(mark + code)
            order = "CF"[(i + j) % 2]
            version = (i + j) % 3 + 1
            array = np.asfortranarray(array) if order == "F" else array
            save(f"{code}-{name}-{order}-{version}", array, version)
    save("vector", np.arange(5, dtype="<f4"))
    save("no-rows", np.zeros((0, 3)))
    save("no-columns", np.zeros((3, 0)))
    save("scalar", np.array(1.0))
    save("cube", np.zeros((2, 2, 2)))
    save("complex", np.zeros((2, 2), dtype="<c8"))
    save("text", np.array([["a", "b"]]))
    save("records", np.zeros(2, dtype=[("x", "<f4"), ("y", "<i4")]))


if __name__ == "__main__":
    main()
