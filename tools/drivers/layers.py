"""python3 layers.py SRC: checks how the C and CUDA files under SRC depend on each other.

It prints a line for each file that breaks one of these rules, and fails if there is any:

1. Every folder has a place in the order of the layers below.
2. A file includes only files of its own folder and of the folders that its folder may use.
3. An include gives its path from src/, in quotes.
4. No files include each other in a circle. A source file and its header count as one.
5. A .c file's external functions are declared in the header of the same name.
"""

import graphlib
import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# The layers, lowest first. Each may use those before it in its list.
SHARED = ["core/base", "core/math", "core/data", "core/backend"]
CORE = [*SHARED, "core/array", "core/io", "core/local", "core/shard", "core/distributed"]
ENTRY_POINTS = ["core/kmeans", "core/neighbours"]  # on CORE, and not on each other
# The files at the top of src/cuda put the back end together, so they come last. Its interface,
# gpu.h, is among them but comes first, since the folders implement it.
CUDA = [
    *SHARED,
    "cuda/gpu.h",
    "cuda/runtime",
    "cuda/common",
    "cuda/filter",
    "cuda/assign",
    "cuda/knn",
    "cuda/update",
    "cuda/batch",
    "cuda/array",
    "cuda",
]
# The folders within each of these lists may use one another. "." holds init.c.
CPU = ["cpu", "cpu/kernels", "cpu/sparse"]
GLUE = ["r", "r/array", "."]

MAY_USE = {
    **{layer: order[: i + 1] for order in (CORE, CUDA) for i, layer in enumerate(order)},
    **{layer: [*CORE, layer] for layer in ENTRY_POINTS},
    **{layer: [*SHARED, *CPU] for layer in CPU},
    **{layer: [*CORE, *ENTRY_POINTS, *CPU, *CUDA, *GLUE] for layer in GLUE},
}

R_HEADER = re.compile(r"R\.h|R_ext/.*|R[a-zA-Z]+\.h")
# The header for other packages, which the glue implements, lies outside src/.
PUBLIC_HEADER = re.compile(r"(\.\./)+inst/include/cudakmeans\.h")
# These implement what is declared elsewhere: by gpu.h, by R and by kernel.h.
WITHOUT_OWN_HEADER = re.compile(r"cuda/absent\.c|init\.c|cpu/kernels/kernel_\w+\.c")

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*([<"])([^>"]+)[>"]', re.MULTILINE)


def layer_of(file: str) -> str:
    return file if file in MAY_USE else str(PurePosixPath(file).parent)


def without_suffix(file: str) -> str:
    return str(PurePosixPath(file).with_suffix(""))


def check_includes(includes: dict[str, list[tuple[str, str]]]) -> Iterator[str]:
    for file, included in includes.items():
        layer = layer_of(file)
        if layer not in MAY_USE:
            yield f"{file}: the folder {layer} has no place in tools/drivers/layers.py"
            continue
        for delimiter, target in included:
            if target in includes and delimiter == '"':
                if layer_of(target) not in MAY_USE[layer]:
                    yield f"{file}: includes {target}, but {layer} may not use {layer_of(target)}"
            elif R_HEADER.fullmatch(target) or PUBLIC_HEADER.fullmatch(target):
                if layer not in GLUE:
                    yield f"{file}: includes {target}, but only r/ and init.c may use R"
            elif target in includes or delimiter == '"':
                yield f"{file}: includes {target}, but not by its path from src/ in quotes"


def check_circles(includes: dict[str, list[tuple[str, str]]]) -> Iterator[str]:
    uses: dict[str, set[str]] = defaultdict(set)
    for file, included in includes.items():
        for _, target in included:
            if target in includes and without_suffix(target) != without_suffix(file):
                uses[without_suffix(file)].add(without_suffix(target))
    # The sorter names one circle at a time, so each is cut in order to find the next.
    while True:
        try:
            graphlib.TopologicalSorter({node: sorted(uses[node]) for node in uses}).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            yield f"{circle[0]}: is in a circle of includes: {' -> '.join(circle)}"
            uses[circle[0]].remove(circle[1])


def check_declarations(src: Path, files: list[str]) -> Iterator[str]:
    # Kinds f and p are definitions and prototypes. Leaving out extra F leaves out static functions.
    ctags = ["ctags-universal", "--output-format=json", "--language-force=C", "--kinds-C=fp"]
    output = subprocess.check_output([*ctags, "--extras=-F", *files], cwd=src, text=True)
    tags = [json.loads(line) for line in output.splitlines()]
    declared = {(tag["path"], tag["name"]) for tag in tags if tag["kind"] == "prototype"}
    for tag in tags:
        file, name = tag["path"], tag["name"]
        if tag["kind"] == "function" and file.endswith(".c"):
            header = without_suffix(file) + ".h"
            if (header, name) not in declared and not WITHOUT_OWN_HEADER.fullmatch(file):
                yield f"{file}: defines {name}(), which {header} does not declare"


def main() -> None:
    src = Path(sys.argv[1])
    includes = {
        path.relative_to(src).as_posix(): INCLUDE.findall(path.read_text())
        for path in sorted(src.rglob("*"))
        if path.suffix in (".c", ".h", ".cu", ".cuh")
    }
    if not includes:
        sys.exit(f"there are no sources in {src}")
    findings = [
        *check_includes(includes),
        *check_circles(includes),
        *check_declarations(src, [file for file in includes if file.endswith((".c", ".h"))]),
    ]
    for finding in sorted(findings):
        print(f"src/{finding}")
    sys.exit(len(findings) > 0)


if __name__ == "__main__":
    main()
