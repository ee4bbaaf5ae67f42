import numpy as np
import pandas as pd
import pyreadstat
from numpy.testing import assert_array_equal

EDGES = "source,target,weight\na,b,1.5\nb,007,2\n"
POSTS = "user,time,opinion\na,1,0.25\nb,1,-0.5\n007,2,1\na,4,0.75\n"
NAN = np.nan


def assert_clean(panel):
    assert list(panel.nodes) == ["007", "a", "b"]
    assert list(panel.times) == [1, 2, 3, 4]
    assert_array_equal(
        panel.values, [[NAN, 0.25, -0.5], [1, NAN, NAN], [NAN] * 3, [NAN, 0.75, NAN]]
    )
    assert_array_equal(panel.adjacency.toarray(), [[0, 0, 2], [0, 0, 1.5], [2, 1.5, 0]])
    assert panel.scale == (-1, 1)


def at_times(*times):
    return "user,time,opinion\n" + "".join(f'a,"{time}",0.5\n' for time in times)


def pairs(graph):
    return sorted(f"{a}{b}" for a, b in graph.edges)


def history(panel):
    return [pairs(panel.graph_at(time)) for time in panel.times]


def told(panel):
    """All that the summary says, as one text."""
    return "\n".join(f"{row}: {value}" for row, value in panel.summary().items())


def save_labelled(path, columns, labels, **options):
    """A Stata or SPSS file with value labels, as column → code → label."""
    write = pyreadstat.write_dta if path.suffix == ".dta" else pyreadstat.write_sav
    write(pd.DataFrame(columns), path, variable_value_labels=labels, **options)
    return path
