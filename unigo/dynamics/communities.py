"""Communities, for parameters that differ between them (Eq. 3)."""

import heapq
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from unigo.checks import whole_number
from unigo.data.graphs import as_adjacency


def communities(graph: Any, count: int = 5, *, seed: int = 0) -> np.ndarray:
    """Each node's community, in the graph's node order, numbered from the largest.

    Louvain cannot be asked for a number, so its smallest communities are merged into their
    best-connected neighbours until at most `count` are left. Direction is ignored.
    """
    import networkx as nx
    from community import community_louvain

    whole_number("count", count)
    adjacency, nodes = as_adjacency(graph)
    ties = sparse.triu(adjacency + adjacency.T, format="coo")
    undirected = nx.empty_graph(len(nodes))
    undirected.add_weighted_edges_from(
        zip(ties.row.tolist(), ties.col.tolist(), ties.data.tolist(), strict=True)
    )
    found = community_louvain.best_partition(
        undirected, random_state=whole_number("seed", seed, least=0)
    )
    labels = _merge_smallest(np.array([found[i] for i in range(len(nodes))]), ties, count)
    largest_first = np.argsort(-np.bincount(labels), kind="stable")
    return np.argsort(largest_first)[labels]


def by_community(graph: Any, values: Sequence[float], *, seed: int = 0) -> np.ndarray:
    """One value per node from one per community, largest community first: a `Rule` parameter."""
    return np.asarray(values)[communities(graph, len(values), seed=seed)]


def _merge_smallest(labels: np.ndarray, ties: sparse.coo_array, count: int) -> np.ndarray:
    """Merge the smallest community into its best-connected neighbour until `count` are left."""
    sizes = dict(enumerate(np.bincount(labels).tolist()))
    between = sparse.coo_array((ties.data, (labels[ties.row], labels[ties.col])), [len(sizes)] * 2)
    links: dict[int, Counter] = {label: Counter() for label in sizes}
    for (a, b), weight in (between + between.T).todok().items():
        if a != b:
            links[a][b] = weight
    queue = sorted((size, label) for label, size in sizes.items())
    merges = []

    def smallest() -> int:
        while sizes.get(queue[0][1]) != queue[0][0]:  # outdated by a merge
            heapq.heappop(queue)
        return queue[0][1]

    while len(sizes) > count:
        small = smallest()
        size = sizes.pop(small)
        neighbours = links.pop(small)
        into = neighbours.most_common(1)[0][0] if neighbours else smallest()
        for other, weight in neighbours.items():
            del links[other][small]
            if other != into:
                links[other][into] = links[into][other] = links[into][other] + weight
        sizes[into] += size
        heapq.heappush(queue, (sizes[into], into))
        merges.append((small, into))
    final = np.arange(labels.max() + 1)
    for small, into in reversed(merges):
        final[small] = final[into]
    return final[labels]
