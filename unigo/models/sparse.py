"""Products with a sparse graph, in time and memory proportional to its edges.

Torch's own gradient transposes the matrix at every call. Here that is done once per graph.
"""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor


class Graph:
    """A CSR matrix on a torch device. Row i holds the weights of those whom i listens to."""

    def __init__(self, matrix: sparse.csr_array, device: torch.device) -> None:
        self.scipy = matrix
        self.device = device
        self._pattern = self._indices(matrix)
        self.weights = self._tensor(matrix.data, torch.float32)
        # An isolated node has nothing to divide, so any degree but 0 will do.
        degree = matrix.sum(axis=1)
        self.degree = self._tensor(np.where(degree > 0, degree, 1), torch.float32)[:, None]

    def sum(self, x: Tensor, weights: Tensor | None = None) -> Tensor:
        """Σ_j w_ij x_j for each node i, with the graph's weights or one given for each edge."""
        return _Sum.apply(self, self.weights if weights is None else weights, x)

    def mean(self, x: Tensor) -> Tensor:
        """Each node's weighted mean over its neighbours, or 0 if it has none."""
        return self.sum(x) / self.degree

    def laplacian(self, x: Tensor) -> Tensor:
        """(I − D^-½ A D^-½) x."""
        scale = self.degree.rsqrt()
        return x - scale * self.sum(scale * x)

    def dots(self, x: Tensor) -> Tensor:
        """x_i · x_j for each edge."""
        return _Dots.apply(self, x)

    @cached_property
    def shares(self) -> Tensor:
        """Each edge's weight over its listener's degree."""
        return self.weights / self.degree[self.edge_index[1], 0]

    @cached_property
    def edge_index(self) -> Tensor:
        """For torch-geometric, whose messages flow from row 0 to row 1: speaker to listener."""
        edges = self.scipy.tocoo()
        return self._tensor(np.stack([edges.col, edges.row]), torch.int64)

    def matrix(self, weights: Tensor, transposed: bool = False) -> Tensor:
        pattern = self._pattern
        if transposed:
            *pattern, order = self._transposed
            weights = weights[order]
        with warnings.catch_warnings(action="ignore"):  # that CSR support is "in beta"
            return torch.sparse_csr_tensor(
                pattern[0], pattern[1], weights, self.scipy.shape, check_invariants=False
            )

    def sampled_product(self, left: Tensor, right: Tensor) -> Tensor:
        """left_i · right_j for each edge."""
        pattern = self.matrix(self.weights.to(left.dtype))
        return torch.sparse.sampled_addmm(pattern, left, right.T, beta=0).values()

    @cached_property
    def _transposed(self) -> list[Tensor]:
        """The CSR indices of the transpose, and the order in which it holds the edges."""
        matrix = self.scipy
        numbered = (np.arange(matrix.nnz), matrix.indices, matrix.indptr)
        columns = sparse.csr_array(numbered, shape=matrix.shape).tocsc()
        return [*self._indices(columns), self._tensor(columns.data, torch.int64)]

    def _indices(self, matrix: Any) -> list[Tensor]:
        return [self._tensor(part, torch.int32) for part in (matrix.indptr, matrix.indices)]

    def _tensor(self, array: np.ndarray, dtype: torch.dtype) -> Tensor:
        return torch.tensor(array, dtype=dtype).to(self.device, non_blocking=True)


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, graph: Graph, weights: Tensor, x: Tensor) -> Tensor:
        context.graph = graph
        context.save_for_backward(weights, x)
        return graph.matrix(weights.to(x.dtype)) @ x

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple:
        graph = context.graph
        weights, x = context.saved_tensors
        gradient = gradient.contiguous()
        by_weights = graph.sampled_product(gradient, x) if context.needs_input_grad[1] else None
        return None, by_weights, graph.matrix(weights.to(x.dtype), transposed=True) @ gradient


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, graph: Graph, x: Tensor) -> Tensor:
        context.graph = graph
        context.save_for_backward(x)
        return graph.sampled_product(x, x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple:
        graph = context.graph
        (x,) = context.saved_tensors
        gradient = gradient.contiguous()
        return None, graph.matrix(gradient) @ x + graph.matrix(gradient, transposed=True) @ x
