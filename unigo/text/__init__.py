"""From raw posts to a graph and model-labelled opinions. The default labeller needs `[text]`."""

from unigo.text.adapting import adapt, agreement
from unigo.text.labelling import label
from unigo.text.samples import save_sample
from unigo.text.selection import INVENTED_POSTS, Selection, keywords, read_posts, select
from unigo.text.zero_shot import ZeroShot

__all__ = [
    "INVENTED_POSTS",
    "Selection",
    "ZeroShot",
    "adapt",
    "agreement",
    "keywords",
    "label",
    "read_posts",
    "save_sample",
    "select",
]
