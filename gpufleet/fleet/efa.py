"""A node's network interfaces, with EFA."""

from dataclasses import dataclass

from gpufleet.fleet.boot.steps import Step, shipped_script
from gpufleet.fleet.catalogue.instances import InstanceType

# What AWS's own EFA installer sets aside, in pages of 2 MiB.
HUGE_PAGES = 5128
HUGE_PAGES_SECONDS = 60


@dataclass(frozen=True)
class Interface:
    """A network interface in a launch template."""

    card: int
    device: int
    kind: str


def interfaces(kind: InstanceType) -> tuple[Interface, ...]:
    """A type's interfaces, one on each network card.

    Only the first has an IP address. On a type with a spare card, the first has no EFA.
    """
    first = Interface(0, 0, "interface" if kind.network_cards > kind.efa_interfaces else "efa")
    cards = max(kind.network_cards, kind.efa_interfaces)
    return first, *(Interface(card, 1, "efa-only") for card in range(1, cards))


def huge_pages_step() -> Step:
    """The boot step that sets aside the huge pages that EFA needs."""
    script = shipped_script("huge-pages")
    return Step("huge-pages", f"{script.path} {HUGE_PAGES}", HUGE_PAGES_SECONDS, [script])
