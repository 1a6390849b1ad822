"""Instance specs and us-east-1 on-demand prices, from the generated instances.json."""

import json
import math
from dataclasses import dataclass
from fractions import Fraction
from importlib.resources import files


@dataclass(frozen=True)
class InstanceType:
    """An EC2 instance type. `gpu_memory_mib` is the memory of one GPU."""

    name: str
    vcpus: int
    memory_mib: int
    max_pods: int
    architecture: str = "x86_64"
    gpus: int = 0
    gpu_name: str = ""
    gpu_memory_mib: int = 0
    fractional: bool = False
    local_disk_gb: int = 0
    efa_interfaces: int = 0
    network_cards: int = 1
    hourly: float | None = None
    retired: bool = False
    # Where `hourly` came from, unless that is the catalogue.
    price_source: str = ""
    # Each zone with its spot price, if a price file gives any.
    spot: tuple[tuple[str, float], ...] = ()

    def has_gpu(self, name: str) -> bool:
        """Whether the type has this GPU model, in any letter case and with or without the maker's name."""
        return bool(self.gpus) and self.gpu_name.lower() == name.lower().removeprefix("nvidia").strip(" -")

    @property
    def gpu_share(self) -> str:
        """For a type with part of a GPU, that part, such as `1/8`."""
        whole = max(kind.gpu_memory_mib for kind in CATALOGUE.values() if kind.gpu_name == self.gpu_name)
        return str(Fraction(self.gpu_memory_mib, whole).limit_denominator(16))

    @property
    def price(self) -> float:
        """The on-demand price for an hour, or infinity if that is not known."""
        return math.inf if self.hourly is None else self.hourly


_DATA = json.loads(files(__package__).joinpath("instances.json").read_text())
PRICES_DATED: str = _DATA["prices_dated"]
CATALOGUE = {name: InstanceType(name, **row) for name, row in _DATA["types"].items()}

SUCCESSORS = {
    "p3.2xlarge": ("g5.2xlarge", "g6.2xlarge", "g6e.2xlarge"),
    "p3.8xlarge": ("g5.12xlarge", "g6e.12xlarge"),
    "p3.16xlarge": ("p3dn.24xlarge", "p4d.24xlarge"),
}
