"""What a heading says, as `2019`, `Jan-25`, `guns_w2`, `baseline` and `friend1_w2` do."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

from unigo.reading.dates import DATE, MONTH, YEAR
from unigo.reading.tables import Table, plain

NAMED = "friend alter nominee nomination nominated named chosen followee following follows".split()
NOMINATION = (
    rf"(best|close|first|second|third)*({'|'.join(NAMED)})(s|[a-f]|\d*)(id|name)?s?\d*"
    r"|(f|fr|bf|nom|choice)\d+"
)
WAVE_WORDS = "wave|round|sweep|welle"
_UNITS = f"{WAVE_WORDS}|visit|follow[-_ ]?up|fu|time|step|period|day|week|month|year|[wt]"
MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
STAGES = "baseline pre before mid post after followup final".split()  # in the order of time
# Each kind of time, the surest first. The group `time` is the time itself.
PATTERNS = {
    "date": rf"(?:(?<![a-z\d])|(?<=[a-z])(?=\d))(?P<time>{DATE})(?!\d)",
    "wave": rf"(?:(?<![a-z])(?:{_UNITS})|wave)[-_. ]?(?P<time>\d+)",
    "year": rf"(?<!\d)(?P<time>{YEAR}(?:\d\d)*)(?!\d)",
    "stage": rf"(?<![a-z])(?P<time>{'|'.join(STAGES)}|follow.up)(?:.?test)?(?![a-z\d])",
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
        return self.question in ("", "opinion") if self.kind == "number" else bool(self.kind)


def parse_heading(name: Any) -> Heading:
    text = str(name).strip().removesuffix(".0") if plain(name) else ""
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", text)
    for kind, pattern in PATTERNS.items():
        if match := re.search(pattern, text, re.IGNORECASE):
            question = f"{text[: match.start()]}_{text[match.end() :]}".lower().strip(" _.-[]()")
            time = match["time"]
            if kind == "month":
                time = MONTHS.index(time[:3].lower()) + 1
            if kind == "stage":
                time = STAGES.index(plain(time))
            return Heading(question, kind, int(time) if str(time).isdigit() else time)
    return Heading(text.lower())


def is_nomination(name: Any) -> bool:
    """Whether a heading is that of people named, as `friend`, `alter_id` and `friend2_w1` are."""
    heading = parse_heading(name)
    question = heading.question if heading.is_surely_time else name
    return bool(re.fullmatch(NOMINATION, plain(question)))


def questions(table: Table, columns: list[int]) -> dict[str, dict[int, Heading]]:
    """The columns of each question that was asked at several times, with their headings."""
    found: dict[str, dict[int, Heading]] = defaultdict(dict)
    for i in columns if table.header else []:
        if (heading := parse_heading(table.header[i])).kind:
            found[heading.question][i] = heading
    return {
        question: waves
        for question, waves in found.items()
        if len(waves) > 1 or (not question and next(iter(waves.values())).kind != "stage")
    }
