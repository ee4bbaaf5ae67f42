"""Which settings each variable was made from, so that cells may run in any order.

A variable inherits from everything that its cell reads. It is stale once one of those settings has
changed, or if its cell did not finish.
"""

import dis
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from types import CodeType, ModuleType
from typing import Any

Sources = set[tuple[str, Any]]  # settings, each with its fingerprint
UNFINISHED = ("", None)
WRAPPERS = re.compile(r"^%%(time|capture|prun)\b.*|^%time +", re.M)  # magics that hide their code


def reads_and_writes(source: str) -> tuple[set[str], set[str], set[str]]:
    """The names that some code needs from earlier cells, all that it reads, and all it assigns."""
    needs, reads, writes = set(), set(), set()
    for step in _instructions(compile(source, "<cell>", "exec")):
        if step.opname == "STORE_NAME":
            writes.add(step.argval)
        elif step.opname in ("LOAD_NAME", "LOAD_GLOBAL"):
            reads.add(step.argval)
            needs |= {step.argval} - writes
    return needs, reads, writes


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        yield from _instructions(step.argval) if isinstance(step.argval, CodeType) else [step]


class Lineage:
    """Follows the cells that an IPython shell runs."""

    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.settings: Callable[[], dict[str, Any]] = dict  # gives their fingerprints, by name
        self.sources: dict[str, Sources] = {}
        self.needs, self.reads, self.writes = reads_and_writes("")
        shell.events.register("pre_run_cell", self._begin)
        shell.events.register("post_run_cell", self._end)

    def require_fresh(self) -> None:
        """Refuse if the running cell uses something that today's settings would not give."""
        current = set(self.settings().items())
        for name in sorted(self.needs):
            if stale := {setting for setting, _ in self.sources.get(name, set()) - current}:
                changed = " and ".join(sorted(stale))
                cause = "did not finish" if "" in stale else f"ran before {changed} changed"
                raise ValueError(
                    f"nothing was saved, because the cell that makes `{name}` {cause}; "
                    "run again from that cell down"
                )

    def _begin(self, cell: Any) -> None:
        self.needs, self.reads, self.writes = reads_and_writes("")
        with suppress(SyntaxError):  # which the shell is about to report
            source = self.shell.transform_cell(WRAPPERS.sub("", cell.raw_cell))
            self.needs, self.reads, self.writes = reads_and_writes(source)

    def _end(self, result: Any) -> None:
        settings = self.settings()
        sources: Sources = {(name, settings[name]) for name in self.reads & settings.keys()}
        sources = sources.union(*(self.sources.get(name, ()) for name in self.needs))
        for name in self.writes - settings.keys() - {"run"}:
            if not isinstance(self.shell.user_ns.get(name), ModuleType):
                self.sources[name] = sources if result and result.success else {UNFINISHED}


# One for each shell: variables outlive the run that made them.
lineage_of = cache(Lineage)
