"""Kubernetes resource quantities."""

import re
from decimal import Decimal

_SUFFIXES = {
    "": Decimal(1),
    "m": Decimal("0.001"),
    **{s: Decimal(1000) ** n for n, s in enumerate("kMGTPE", 1)},
    **{f"{s}i": Decimal(1024) ** n for n, s in enumerate("KMGTPE", 1)},
}
_QUANTITY = re.compile(r"\+?((?:\d{1,20}\.?\d{0,20}|\.\d{1,20})(?:[eE][-+]?\d{1,2})?)([A-Za-z]{0,2})")


def parse_quantity(value: object) -> Decimal:
    match = _QUANTITY.fullmatch(str(value))
    if not match or match[2] not in _SUFFIXES:
        raise ValueError("is not a Kubernetes quantity. Write it like 200m, 2 or 256Mi.")
    return Decimal(match[1]) * _SUFFIXES[match[2]]
