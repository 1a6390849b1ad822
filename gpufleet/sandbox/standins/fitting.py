"""Whether a pod fits a node: taints, selectors, required node affinity and resources."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

from kubernetes.utils import parse_quantity

from gpufleet.sandbox.kube import Object

Amounts = Mapping[str, Decimal]


@dataclass(frozen=True)
class Room:
    """A node, real or imagined, and what is still free on it. Pods are given by their `spec`."""

    labels: Mapping[str, str]
    taints: tuple[Object, ...]
    free: Amounts

    def admits(self, pod: Object) -> bool:
        barring = (taint for taint in self.taints if taint["effect"] != "PreferNoSchedule")
        affinity = pod.get("affinity", {}).get("nodeAffinity", {})
        terms = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms")
        return (
            all(any(_tolerates(each, taint) for each in pod.get("tolerations", ())) for taint in barring)
            and pod.get("nodeSelector", {}).items() <= self.labels.items()
            and (not terms or any(map(self._matches, terms)))
        )

    def fits(self, pod: Object) -> bool:
        return self.admits(pod) and all(
            self.free.get(name, 0) >= need for name, need in requests(pod).items() if need
        )

    def less(self, pods: Iterable[Object]) -> "Room":
        used = _total(map(requests, pods))
        return replace(self, free={name: amount - used.get(name, 0) for name, amount in self.free.items()})

    def _matches(self, term: Object) -> bool:
        expressions = term.get("matchExpressions", ())
        return "matchFields" not in term and all(_holds(e, self.labels.get(e["key"])) for e in expressions)


def amounts(quantities: Mapping[str, str]) -> dict[str, Decimal]:
    return {name: parse_quantity(quantity) for name, quantity in quantities.items()}


def requests(pod: Object) -> Amounts:
    def of(container: Object) -> Amounts:
        resources = container.get("resources", {})
        return amounts(resources.get("limits", {}) | resources.get("requests", {}))

    starters = pod.get("initContainers", ())
    sidecars = [c for c in starters if c.get("restartPolicy") == "Always"]
    peaks = [_total(map(of, [*pod["containers"], *sidecars])), *map(of, starters), {"pods": Decimal(1)}]
    return {name: max(peak.get(name, Decimal(0)) for peak in peaks) for name in set().union(*peaks)}


def _total(parts: Iterable[Amounts]) -> Amounts:
    total: dict[str, Decimal] = {}
    for part in parts:
        total |= {name: total.get(name, 0) + amount for name, amount in part.items()}
    return total


def _tolerates(toleration: Object, taint: Object) -> bool:
    same_value = toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get(
        "value", ""
    )
    return same_value and all(toleration.get(part) in (None, "", taint[part]) for part in ("key", "effect"))


def _holds(expression: Object, value: str | None) -> bool:
    operator, values = expression["operator"], expression.get("values", ())
    if operator in ("Gt", "Lt"):
        difference = int(value) - int(values[0]) if value and value.isdigit() else 0
        return difference > 0 if operator == "Gt" else difference < 0
    found = value in values if operator in ("In", "NotIn") else value is not None
    return found == (operator in ("In", "Exists"))
