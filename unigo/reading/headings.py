"""The times that headings name, as in `2019`, `Jan-25`, `guns_w2`, `friend1_w2` or `baseline`."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from unigo.reading.dates import DATE, MONTH, MONTHS, YEAR
from unigo.reading.tables import Table, plain

WAVE_WORDS = "wave|round|sweep|welle"
_UNITS = f"{WAVE_WORDS}|visit|follow[-_ ]?up|fu|time|step|period|day|week|month|year|[wt]"
# Words for waves, in the order of time. Numbered waves rank with the second lot.
STAGES = (
    "base(?:line)?|bl|pre(?:[-_ ]?test)?|before|initial|intake",
    "mid(?:line|term)?|during|spring|summer|autumn|fall|winter",
    "post(?:[-_ ]?test)?|after",
    "follow[-_ ]?up|final|endline|exit",
)
_STAGES = "|".join(STAGES)
# Each kind of time, the surest first. The group `time` is the time itself.
PATTERNS = {
    "date": rf"(?:(?<![a-z\d])|(?<=[a-z])(?=\d))(?P<time>{DATE})(?!\d)",
    "wave": rf"(?:(?<![a-z])(?:{_UNITS})|wave)[-_. ]?(?P<time>\d+)",
    "stage": rf"(?<![a-z])(?P<time>{_STAGES})(?:[-_ ]?(?:{YEAR}|{WAVE_WORDS}))?(?![a-z\d])",
    "year": rf"(?<!\d)(?P<time>{YEAR}(?:\d\d)*)(?!\d)",
    "month": rf"(?<![a-z])(?P<time>{MONTH})(?![a-z])",
    "count": rf"(?P<time>\d+)(?:st|nd|rd|th)?[-_ ]?(?:{WAVE_WORDS}|day|week|month|year)s?(?![a-z])",
    "number": r"(?P<time>\d+)(?=\D*$)",
}


class Heading(NamedTuple):
    """`guns_w2` is the question "guns" at the time 2, which is of the kind "wave"."""

    question: str
    kind: str | None = None
    time: Any = None

    @property
    def is_surely_time(self) -> bool:
        """q1 and q2 may well be two questions."""
        if self.kind == "number":
            return self.question in ("", "opinion")
        return self.kind is not None

    @property
    def rank(self) -> int:
        """Where the wave comes among STAGES."""
        if self.kind != "stage":
            return 1
        return [bool(re.fullmatch(words, self.time.lower())) for words in STAGES].index(True)


def parse_heading(name: Any) -> Heading:
    text = str(name).strip().removesuffix(".0") if plain(name) else ""
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", text)
    for kind, pattern in PATTERNS.items():
        if match := re.search(pattern, text, re.IGNORECASE):
            question = f"{text[: match.start()]}_{text[match.end() :]}".lower().strip(" _.-[]()")
            time = match["time"]
            if kind == "month":
                time = MONTHS.index(time[:3].lower()) + 1
            return Heading(question, kind, int(time) if str(time).isdigit() else time)
    return Heading(text.lower())


def questions(table: Table, columns: list[int]) -> dict[str, dict[int, Heading]]:
    """The columns of each question that was asked at several times, with their headings."""
    headings = {i: parse_heading(table.header[i]) for i in columns} if table.header else {}
    timed: dict[str, dict[int, Heading]] = defaultdict(dict)
    staged: dict[str, dict[int, Heading]] = defaultdict(dict)
    for i, heading in headings.items():
        if heading.kind:
            (staged if heading.kind == "stage" else timed)[heading.question][i] = heading

    found = {}
    for question, waves in timed.items():
        waves = waves | staged.get(question, {})
        if len(waves) > 1 or not question:
            # A first wave is often headed `baseline`, or by the question alone.
            bare = [i for i in headings if question and headings[i] == Heading(question)]
            waves |= dict.fromkeys(bare, Heading(question, "stage", "baseline"))
            found[question] = waves | staged.get("", {})
    return found or {question: waves for question, waves in staged.items() if len(waves) > 1}


def wave_times(table: Table, waves: dict[int, Heading]) -> pd.Series:
    """The time of each of one question's columns. A word such as `baseline` goes by its rank."""
    columns = sorted(waves, key=lambda i: (waves[i].rank, i))
    kinds = {heading.kind for heading in waves.values()}
    times = pd.Series({i: waves[i].time for i in columns if waves[i].kind != "stage"})
    is_clear = True
    if kinds == {"stage"}:
        times = pd.Series(range(1, len(columns) + 1), columns)
        # A heading among them that we do not know may be a wave too.
        is_clear = all(
            parse_heading(name).kind for name in table.header[min(columns) : max(columns)]
        )
    elif kinds == {"month"}:
        running = times.iloc[0] + (times.diff().fillna(0).astype(int) % 12).cumsum()
        is_shuffled = times.is_unique and np.ptp(running) >= 12
        times = times if is_shuffled else running  # a January after December is month 13
    elif "stage" in kinds and kinds <= {"stage", "wave", "count", "number"}:
        before = [i for i in columns if waves[i].rank < 1]
        after = [i for i in columns if waves[i].rank > 1]
        times = times.sort_values()
        gap = int(np.gcd.reduce(np.diff(times))) or 1
        earlier = pd.Series(times.min() - gap * np.arange(len(before), 0, -1), before)
        later = pd.Series(times.max() + gap * np.arange(1, len(after) + 1), after)
        times = pd.concat([earlier, times, later])
        is_clear = len(times) == len(columns) and times.min() in (0, 1)
    elif kinds & {"stage", "month"}:
        is_clear = False
    if not is_clear or not times.is_unique:
        raise ask_for_waves(table, columns)
    return times


def ask_for_waves(table: Table, columns: list[int]) -> ValueError:
    names = [str(table.header[i]) for i in columns]
    return table.error(
        "its headings do not show which columns are waves, or in what order; head them like wave1 "
        f"or 2019, or list them from first to last, as in columns={{'opinion': {names!r:.300}}}"
    )
