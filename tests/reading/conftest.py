import pytest

import unigo
from tests.reading.samples import EDGES, POSTS


@pytest.fixture
def read(tmp_path):
    def from_text(edges=EDGES, posts=POSTS, **options):
        for name, text in ("edges.csv", edges), ("posts.csv", posts):
            (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return unigo.read(tmp_path / "edges.csv", tmp_path / "posts.csv", **options)

    return from_text
