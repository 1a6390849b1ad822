"""Whether this calendar month is on course to pass `budget.maxMonthly`."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from gpufleet.clients.prometheus import Prometheus
from gpufleet.fleet.cost import fixed_items
from gpufleet.fleet.fleet import Fleet
from gpufleet.operate.usage.accounting import Accountant
from gpufleet.operate.usage.history import read_history

# A whole week, so that neither a weekend nor a working day decides the rate.
RECENT = timedelta(days=7)


@dataclass(frozen=True)
class Forecast:
    """A month's cost so far and at its end, in dollars. With no `projected`, there is too little data."""

    limit: float
    spent: float
    projected: float | None

    @property
    def is_over(self) -> bool:
        """Whether the month has passed the limit, or is on course to."""
        return max(self.spent, self.projected or 0) > self.limit


def month_start(time: datetime) -> datetime:
    """The first moment of a time's month."""
    return time.replace(day=1, hour=0, minute=0, second=0, microsecond=0)


def forecast(prometheus: Prometheus, fleet: Fleet, limit: float, now: datetime) -> Forecast:
    """The month so far, and the rest of it at the rate of the last week. Raises `OSError`."""
    fixed, accountant = sum(item.hourly for item in fixed_items(fleet)), Accountant(fleet)
    month, week = (
        read_history(prometheus, since, now, "up|recorded") for since in (month_start(now), now - RECENT)
    )
    of_month, of_week = (sum(row.cost for row in accountant.rows(each, "group")) for each in (month, week))
    spent = of_month + fixed * _hours(now - month_start(now))
    # The time before the first sample says nothing of the rate. A later gap is taken for hibernation.
    first = week.gaps[0][1] if week.gaps and week.gaps[0][0] == week.since else week.since
    if not week.readings or accountant.unpriced_types:
        return Forecast(limit, spent, None)
    left = month_start(month_start(now) + timedelta(days=32)) - now
    return Forecast(limit, spent, spent + (of_week / _hours(now - first) + fixed) * _hours(left))


def _hours(time: timedelta) -> float:
    return time.total_seconds() / 3600
