"""Kubernetes resource quantities."""

import math
import re
from decimal import Decimal

_SUFFIXES = {
    "": Decimal(1),
    **{s: Decimal(1000) ** -n for n, s in enumerate("mun", 1)},
    **{s: Decimal(1000) ** n for n, s in enumerate("kMGTPE", 1)},
    **{f"{s}i": Decimal(1024) ** n for n, s in enumerate("KMGTPE", 1)},
}
_QUANTITY = re.compile(r"\+?(\d{1,20}\.?\d{0,20}|\.\d{1,20})(?:([eE][-+]?\d{1,2})|([A-Za-z]{0,2}))", re.ASCII)


def parse_quantity(value: object) -> Decimal:
    """Reads a quantity such as 200m or 2Gi, rounded up to thousandths as the API server stores it."""
    match = _QUANTITY.fullmatch(str(value).strip())
    if not match or (match[3] or "") not in _SUFFIXES:
        raise ValueError("is not a Kubernetes quantity. Write it like 200m, 2 or 256Mi.")
    exact = Decimal(match[1] + (match[2] or "")) * _SUFFIXES[match[3] or ""]
    return Decimal(math.ceil(exact * 1000)) / 1000


def show_quantity(resource: str, amount: Decimal, down: bool = False) -> str:
    """Writes an amount as a quantity. Bytes come in whole Mi or Gi, rounded up unless `down` is set."""
    if resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-"):
        mib = (math.floor if down else math.ceil)(amount / 2**20)
        return f"{mib // 1024}Gi" if mib and mib % 1024 == 0 else f"{mib}Mi"
    if resource == "cpu" and amount != int(amount):
        return f"{int(amount * 1000)}m"
    return f"{amount.normalize():f}"
