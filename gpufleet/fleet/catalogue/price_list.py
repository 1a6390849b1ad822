"""A region's own prices, in the file that `gpufleet prices` writes into a project."""

from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Annotated

from pydantic import Field, ValidationError

from gpufleet.base.errors import UserError
from gpufleet.base.yamlfile import read_text
from gpufleet.config.fields import Model
from gpufleet.fleet.catalogue.instances import InstanceType

Price = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class PriceList(Model):
    """Hourly prices in US dollars. `on_demand` is keyed by instance type, and `spot` by type and zone."""

    region: str
    dated: date
    on_demand: dict[str, Price]
    spot: dict[str, dict[str, Price]] = {}  # noqa: RUF012 (pydantic copies it)

    @property
    def source(self) -> str:
        """Says in words which prices these are."""
        return f"{self.region} prices of {self.dated}"

    def applied_to(self, kind: InstanceType) -> InstanceType:
        """A type with this list's prices. If the list lacks the type, the type keeps its price."""
        kind = replace(kind, spot=tuple(self.spot.get(kind.name, {}).items()))
        price = self.on_demand.get(kind.name)
        return replace(kind, hourly=price, price_source=self.source) if price else kind


def price_file(base: Path, region: str) -> Path:
    """Where a project keeps a region's prices."""
    return base / f"gpufleet.prices.{region}.json"


def read_price_list(base: Path, region: str) -> PriceList | None:
    """Reads a project's prices for a region, if it has any. Raises `UserError`."""
    if not (path := price_file(base, region)).exists():
        return None
    fix = "Run `gpufleet prices` again, or delete the file."
    try:
        found = PriceList.model_validate_json(read_text(path))
    except ValidationError as failure:
        error = failure.errors()[0]
        place = ".".join(map(str, error["loc"]))[:100]
        raise UserError(f"{path.name} is damaged: {place and f'{place}: '}{error['msg']}. {fix}") from None
    if found.region != region:
        raise UserError(f"{path.name} holds the prices of another region. {fix}")
    return found
