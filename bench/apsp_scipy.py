"""Times SciPy's Dijkstra on an edge list, and checks a table of distances against it."""

import sys
import time

import numpy as np  # type: ignore[import-not-found, unused-ignore]
from scipy.sparse import (  # type: ignore[import-not-found, import-untyped, unused-ignore]
    csgraph,
    csr_array,
)


def main(graph: str, table: str) -> None:
    edges = np.loadtxt(graph)
    # SciPy would add duplicates up, so keep only the lightest.
    edges = edges[np.argsort(edges[:, 2])]
    ends, first = np.unique(edges[:, :2].astype(np.int32), axis=0, return_index=True)
    vertices = int(ends.max()) + 1
    matrix = csr_array((edges[first, 2], (ends[:, 0], ends[:, 1])), shape=(vertices, vertices))
    start = time.perf_counter()
    distances = csgraph.dijkstra(matrix)
    print("seconds", time.perf_counter() - start)
    if not np.array_equal(distances, np.loadtxt(table)):
        sys.exit("the distances differ from SciPy's")


if __name__ == "__main__":
    main(*sys.argv[1:])
