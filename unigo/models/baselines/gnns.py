"""The six general-purpose GNNs, from torch-geometric's own layers."""

from torch import Tensor, nn
from torch_geometric import nn as geometric

from unigo.datasets.windows import STEPS_IN, STEPS_OUT
from unigo.models.base import Batch, Model


class _GNN(Model):
    """Three rounds of message passing, then a linear layer and a sigmoid. Edges count alike."""

    activate = True

    def __init__(self, width: int = 64, layers: int = 3) -> None:
        super().__init__(width=width, layers=layers)
        self.body = self.make_body(width, layers)
        self.head = nn.Linear(width, STEPS_OUT)

    def make_body(self, width: int, layers: int) -> nn.Module:
        raise NotImplementedError

    def forward(self, batch: Batch) -> Tensor:
        h = self.body(batch.centred, batch.graph.edge_index)
        return self.head(h.relu() if self.activate else h).sigmoid()


class GCN(_GNN):
    def make_body(self, width: int, layers: int) -> nn.Module:
        return geometric.GCN(STEPS_IN, width, layers)


class GAT(_GNN):
    def make_body(self, width: int, layers: int) -> nn.Module:
        return geometric.GAT(STEPS_IN, width, layers, heads=4)


class GIN(_GNN):
    def make_body(self, width: int, layers: int) -> nn.Module:
        return geometric.GIN(STEPS_IN, width, layers, train_eps=True)


class GraphSAGE(_GNN):
    def make_body(self, width: int, layers: int) -> nn.Module:
        return geometric.GraphSAGE(STEPS_IN, width, layers)


class EdgeConv(_GNN):
    """A message is a small network of h_i and h_j − h_i, so this one can see a gap."""

    def make_body(self, width: int, layers: int) -> nn.Module:
        # Its default, the largest message, cannot express a mean of neighbours.
        return geometric.EdgeCNN(STEPS_IN, width, layers, aggr="mean")


class SGC(_GNN):
    activate = False  # being linear up to the output is the method

    def make_body(self, width: int, layers: int) -> nn.Module:
        return geometric.SGConv(STEPS_IN, width, K=layers)
