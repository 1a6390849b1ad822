"""Reads the series `gpufleet:nodes`, which the stack's Prometheus records once a minute."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby, pairwise

from gpufleet.clients.prometheus import Prometheus

TREND_LENGTH = 12
# Prometheus gives at most 11,000 points for one series.
_MOST_POINTS = 10_000
_SHORTEST_GAP = 300


@dataclass(frozen=True)
class Reading:
    """The hours of whole nodes in one part of a period, for one set of labels."""

    labels: dict[str, str]
    hours: float


@dataclass(frozen=True)
class History:
    """A period in equal `parts`. A part with no data is None. `gaps` has the stretches with no data."""

    since: datetime
    until: datetime
    parts: list[list[Reading] | None]
    gaps: list[tuple[datetime, datetime]]

    @property
    def readings(self) -> list[Reading]:
        """The readings of all the parts."""
        return [each for part in self.parts for each in part or ()]

    @property
    def hours_without_data(self) -> float:
        """The time for which Prometheus has recorded nothing, including gaps too short to be listed."""
        recorded = sum(each.hours for each in self.readings if each.labels["measure"] == "recorded")
        return max((self.until - self.since).total_seconds() / 3600 - recorded, 0)


def read_history(prometheus: Prometheus, since: datetime, until: datetime, measures: str = ".+") -> History:
    """Reads a period, rounded down to whole minutes. Raises `OSError`."""
    start, end = (int(time.timestamp()) // 60 * 60 for time in (since, until))
    edges = sorted({start + (end - start) // 60 * n // TREND_LENGTH * 60 for n in range(TREND_LENGTH + 1)})

    def part(edge: tuple[int, int]) -> list[Reading] | None:
        # A range leaves out its own start, so no sample is in two parts.
        query = f'sum_over_time(gpufleet:nodes{{measure=~"{measures}"}}[{edge[1] - edge[0]}s])'
        return [
            Reading(labels, minutes / 60) for labels, minutes in prometheus.query(query, time=edge[1])
        ] or None

    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(part, pairwise(edges)))
    return History(_time(start), _time(end), parts, _gaps(prometheus, start, end))


def _gaps(prometheus: Prometheus, start: int, end: int) -> list[tuple[datetime, datetime]]:
    step = _SHORTEST_GAP * max(math.ceil((end - start) / _SHORTEST_GAP / _MOST_POINTS), 1)
    ends = range(start + step, end + 1, step)
    query = f'count_over_time(gpufleet:nodes{{measure="recorded"}}[{step}s])'
    seen = prometheus.times_with_values(query, ends[0], ends[-1], step) if ends else set()
    runs = (list(run) for has_data, run in groupby(ends, seen.__contains__) if not has_data)
    return [(_time(run[0] - step), _time(run[-1])) for run in runs]


def _time(unix: int) -> datetime:
    return datetime.fromtimestamp(unix, UTC)
