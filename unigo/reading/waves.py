"""Which columns of a table with a row per person are the waves, and the time of each."""

from contextlib import suppress

import numpy as np
import pandas as pd

from unigo.reading.answers import may_be_answers
from unigo.reading.dates import parse_times
from unigo.reading.headings import STAGES, Heading, is_nomination, parse_heading, questions
from unigo.reading.layouts import is_topic
from unigo.reading.tables import Settings, Table, plain, words_in

# Words in the headings of columns that describe a person, and so are no wave.
ATTRIBUTES = set(
    "age sex gender female male girl boy education educ edu school class classroom grade cohort "
    "income ses race ethnicity religion region state country city urban party married employed "
    "household group condition treatment arm weight id".split()
)


def waves_of(table: Table, columns: list[int], given: Settings) -> pd.Series:
    """The time of each wave's column. Those that the user lists are in the order of time."""
    if isinstance(given.names.get("opinion"), list):
        columns = table.find_all("opinion", given.names["opinion"])
        waves = {i: parse_heading(table.header[i]) for i in columns}
        waves |= {i: Heading("") for i in waves if not waves[i].is_surely_time}
        with suppress(ValueError):  # then the headings' times cannot be read, and are not needed
            times = _times(table, waves, given.dayfirst)
            if times is not None and times.is_monotonic_increasing:
                return times
    elif table.header:
        return _waves_of_topic(table, columns, given)
    return pd.Series(range(1, len(columns) + 1), columns)


def _waves_of_topic(table: Table, columns: list[int], given: Settings) -> pd.Series:
    """The times in the headings of the chosen question, or of the only one."""
    topic = given.topic
    if topic is None:  # friends' columns are no topic, unless there is nothing else
        columns = [i for i in columns if not is_nomination(table.header[i])] or columns
    asked = questions(table, columns)
    if not asked:
        raise _ask_for_waves(table, "its headings name no waves", columns)
    timed = [each for each in asked if any(wave.is_surely_time for wave in asked[each].values())]
    if topic is None and timed == [""]:  # beside wave1 and wave2, parent1 and parent2 are no waves
        topic = ""
    chosen = [each for each in asked if topic is None or plain(each) == plain(topic)]
    chosen = chosen or [each for each in asked if is_topic(each, topic)]
    if len(chosen) != 1:
        problem = f"its topics are {sorted(asked)!r:.300}; choose one with topic="
        raise _ask_for_waves(table, problem, columns)

    waves = asked[chosen[0]]
    for i in sorted(set(columns).difference(*asked.values())):
        if _may_be_a_wave(table, i, chosen[0], [*waves]) and may_be_answers(table.cells[i], given):
            problem = f"the column {table.header[i]!r} may be a wave, or be about something else"
            raise _ask_for_waves(table, problem, sorted([i, *waves]))
    stages = sorted((i for i in waves if waves[i].kind == "stage"), key=lambda i: waves[i].time)
    times = _times(table, {i: waves[i] for i in stages} | waves, given.dayfirst)
    # Beside numbered waves, only a baseline has a sure place, and only if that is wave 0 or 1.
    is_mixed = 0 < len(stages) < len(waves)
    has_later_stage = any(waves[i].time >= STAGES.index("mid") for i in stages)
    if times is None or (is_mixed and (has_later_stage or times.min() not in (0, 1))):
        raise _ask_for_waves(table, "its headings leave the waves' times in doubt", [*waves])
    return times


def _may_be_a_wave(table: Table, i: int, question: str, waves: list[int]) -> bool:
    """Whether a column is next to the waves or names their question, and is no known attribute."""
    name = table.header[i]
    heading = parse_heading(name)
    is_stage = heading.kind == "stage" and not heading.question
    is_near = heading.kind != "wave" and min(waves) - 1 <= i <= max(waves) + 1
    is_attribute = ATTRIBUTES.intersection(words_in(name)).difference(words_in(question))
    is_other = not plain(name) or is_nomination(name) or is_attribute
    return not is_other and (is_stage or is_near or plain(question) in plain(name))


def _ask_for_waves(table: Table, problem: str, columns: list[int]) -> ValueError:
    names = [str(table.header[i]) for i in columns]
    return table.error(
        f"{problem}; to say which are the waves, list them from first to last, as in "
        f"columns={{'opinion': {names!r:.300}}}"
    )


def _times(table: Table, waves: dict[int, Heading], dayfirst: bool | None) -> pd.Series | None:
    """The time of each column, or None if that is in doubt.

    Columns without a time of their own keep their order, before or after the numbered ones.
    """
    timed = [i for i in waves if waves[i].kind not in (None, "stage")]
    if not timed:
        return pd.Series(range(1, len(waves) + 1), list(waves))
    written = pd.Series([waves[i].time for i in timed], ["of headings"] * len(timed), object)
    times = parse_times(table, written, dayfirst).to_numpy()
    kinds = {waves[i].kind for i in timed}
    if kinds == {"month"}:
        running = times[0] + np.cumsum(np.diff(times, prepend=times[0]) % 12)
        is_shuffled = written.is_unique and np.ptp(running) >= 12
        times = times if is_shuffled else running  # a January after December is month 13
    elif "month" in kinds:
        return None

    before = list(waves).index(timed[0])
    after = list(waves)[::-1].index(timed[-1])
    if times.dtype.kind == "i":
        gap = np.gcd.reduce(np.diff(times)) or 1
        earlier = times.min() - gap * np.arange(before, 0, -1)
        later = times.max() + gap * np.arange(1, after + 1)
        times = np.concatenate([earlier, times, later])
    return pd.Series(times, list(waves)) if len(set(times)) == len(waves) else None
