"""Rules for `budget` and `allow`."""

import math
from collections.abc import Iterator
from datetime import timedelta

from gpufleet.base.errors import Finding
from gpufleet.config.limits import MAX_ALLOWED_DAYS, Allowance, today
from gpufleet.fleet.cost import Cost, per_hour
from gpufleet.fleet.fleet import Fleet

BUDGET = "gpufleet:budget.maxHourly"


def check_limits(fleet: Fleet) -> Iterator[Finding]:
    """Checks the cost ceiling against the budget, and the dates in `allow`."""
    yield from _budget(fleet)
    latest = today() + timedelta(MAX_ALLOWED_DAYS)
    for entry in map(Allowance.parse, fleet.stack.allow):
        if entry.until > latest:
            message = f'"{entry}" is more than {MAX_ALLOWED_DAYS} days ahead. Write {latest} or earlier.'
            yield Finding("gpufleet:allow", message)
        elif entry.until < today():
            yield Finding("gpufleet:allow", f'"{entry}" has expired, and is ignored. Remove it.', "warning")


def _budget(fleet: Fleet) -> Iterator[Finding]:
    limit = fleet.stack.budget.max_hourly if fleet.stack.budget else None
    if limit is None or not (cost := Cost.of(fleet)).items:
        return
    most_expensive = max(cost.items, key=lambda item: item.of(item.most))
    if cost.ceiling == math.inf:
        message = (
            f"cannot be checked, since a type of the {most_expensive.name} has no known price. "
            "Give its `hourly` under gpufleet:instanceSpecs."
        )
        yield Finding(BUDGET, message, is_verdict=True)
    elif round(cost.ceiling, 2) > limit:
        message = (
            f"{per_hour(limit)} is below the cost ceiling of {per_hour(cost.ceiling)}, of which "
            f"{per_hour(most_expensive.of(most_expensive.most))} is the {most_expensive.name}. "
            "Lower a maxSize, or raise the budget."
        )
        yield Finding(BUDGET, message, is_verdict=True)
