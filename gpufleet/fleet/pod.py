"""The parts of a pod's spec that decide where it can run, read as Kubernetes reads them."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, model_validator
from pydantic.alias_generators import to_camel

from gpufleet.base.labels import Taint
from gpufleet.base.quantity import parse_quantity

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"

Amounts = Mapping[str, Decimal]
_Quantities = dict[str, Annotated[Decimal, PlainValidator(lambda v: parse_quantity(0 if v is None else v))]]


class Part(BaseModel):
    """A part of a Kubernetes object. The fields that gpufleet does not read stay in `model_extra`."""

    model_config = ConfigDict(frozen=True, extra="allow", alias_generator=to_camel, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, data: Any) -> Any:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data

    def other(self, field: str) -> Any:
        """The value of a field that the model does not declare."""
        return (self.model_extra or {}).get(field)


class Requirements(Part):
    """The requests and limits of a container, or of a whole pod."""

    limits: _Quantities = {}
    requests: _Quantities = {}

    @property
    def asked(self) -> Amounts:
        """The requests, in which a limit stands in for a missing request."""
        return self.limits | self.requests


class Variable(Part):
    """An environment variable of a container."""

    value: str = ""


class Container(Part):
    """A container, or an init container."""

    name: str = ""
    image: str = ""
    command: list[str] = []
    args: list[str] = []
    env: list[Variable] = []
    resources: Requirements = Field(default_factory=Requirements)
    restart_policy: str = ""
    volume_mounts: list[dict[str, Any]] = []


class Toleration(Part):
    """A pod's toleration."""

    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        """Whether this lets a pod onto a node with the taint."""
        return (
            self.key in ("", taint.key)
            and self.effect in ("", taint.effect)
            and (self.operator == "Exists" or self.value == taint.value)
        )


class Expression(Part):
    """One requirement of a selector."""

    key: str = ""
    operator: str = ""
    values: list[str] = []

    def holds(self, labels: Mapping[str, str]) -> bool:
        """Whether these labels meet the requirement."""
        value = labels.get(self.key)
        if self.operator in ("Gt", "Lt"):
            numbers = [str(value), *self.values]
            if len(numbers) != 2 or not all(re.fullmatch(r"[-+]?[0-9]{1,18}", n) for n in numbers):
                return False
            have, bound = map(int, numbers)
            return have > bound if self.operator == "Gt" else have < bound
        found = value in self.values if self.operator in ("In", "NotIn") else value is not None
        return found == (self.operator in ("In", "Exists"))


class Term(Part):
    """One term of a node affinity. A node must meet all of the term's expressions."""

    match_expressions: list[Expression] = []
    match_fields: list[Expression] = []

    def unmet(self, labels: Mapping[str, str]) -> list[Expression]:
        """The expressions that a new node with these labels does not meet.

        A new node has no name that a pod could know, and an empty term matches no node.
        """
        if not self.match_expressions and not self.match_fields:
            return [Expression()]
        by_name = [each for each in self.match_fields if not each.holds({})]
        return [*(each for each in self.match_expressions if not each.holds(labels)), *by_name]


class NodeSelector(Part):
    """The terms of a required node affinity. A node must match one of them."""

    node_selector_terms: list[Term] = []


class NodeAffinity(Part):
    """A pod's node affinity, of which only the required part is read."""

    required: NodeSelector | None = Field(default=None, alias=REQUIRED)


class LabelSelector(Part):
    """A selector of pods by their labels."""

    match_labels: dict[str, str] = {}
    match_expressions: list[Expression] = []

    def selects(self, labels: Mapping[str, Any]) -> bool:
        """Whether the labels match. An empty selector matches nothing, since a controller refuses it."""
        is_met = all(labels.get(key) == value for key, value in self.match_labels.items())
        is_given = bool(self.match_labels or self.match_expressions)
        return is_given and is_met and all(each.holds(labels) for each in self.match_expressions)


class PodTerm(Part):
    """One term of a pod affinity or anti-affinity."""

    topology_key: str = ""
    label_selector: LabelSelector = Field(default_factory=LabelSelector)


class PodAffinity(Part):
    """A pod affinity or anti-affinity, of which only the required part is read."""

    required: list[PodTerm] = Field(default=[], alias=REQUIRED)


class Affinity(Part):
    """All the affinities of a pod."""

    node_affinity: NodeAffinity = Field(default_factory=NodeAffinity)
    pod_affinity: PodAffinity = Field(default_factory=PodAffinity)
    pod_anti_affinity: PodAffinity = Field(default_factory=PodAffinity)


class PodSpec(Part):
    """A pod's spec."""

    containers: list[Container] = Field(min_length=1)
    init_containers: list[Container] = []
    resources: Requirements = Field(default_factory=Requirements)
    node_selector: dict[str, str] = {}
    affinity: Affinity = Field(default_factory=Affinity)
    tolerations: list[Toleration] = []
    volumes: list[dict[str, Any]] = []

    @property
    def all_containers(self) -> list[Container]:
        """The containers and the init containers."""
        return [*self.containers, *self.init_containers]

    @property
    def terms(self) -> list[Term]:
        """The terms of the required node affinity."""
        required = self.affinity.node_affinity.required
        return required.node_selector_terms if required else []

    @cached_property
    def container_requests(self) -> Amounts:
        """The containers' peak requests. Sidecars run beside all that follows them."""
        sidecars: Amounts = {}
        peaks = []
        for container in self.init_containers:
            peaks.append(total([sidecars, container.resources.asked]))
            if container.restart_policy == "Always":
                sidecars = peaks[-1]
        peaks.append(total([sidecars, *(container.resources.asked for container in self.containers)]))
        return {name: max(p.get(name, Decimal(0)) for p in peaks) for peak in peaks for name in peak}

    @property
    def requests(self) -> Amounts:
        """The requests that the scheduler counts. The pod's own limit counts only if no container asks."""
        return {**self.resources.limits, **self.container_requests, **self.resources.requests}

    def unmet(self, labels: Mapping[str, str]) -> list[Expression]:
        """What the labels lack of the selector, and of the nearest term of the required affinity."""
        selected = [
            Expression(key=key, operator="In", values=[value])
            for key, value in self.node_selector.items()
            if labels.get(key) != value
        ]
        empty_last = sorted(self.terms, key=lambda term: not term.match_expressions)
        return [*selected, *min((term.unmet(labels) for term in empty_last), key=len, default=[])]


def total(parts: Iterable[Amounts]) -> dict[str, Decimal]:
    """Adds up amounts of resources."""
    summed: dict[str, Decimal] = {}
    for part in parts:
        for name, amount in part.items():
            summed[name] = summed.get(name, 0) + amount
    return summed


def is_extended(resource: str) -> bool:
    """Whether a resource is an extended one. It then comes in whole units, and EKS tolerates its taint."""
    return "/" in resource and "kubernetes.io/" not in resource


def node_affinity(terms: list[Any]) -> dict[str, Any] | None:
    """An `affinity` that requires one of the terms."""
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}} if terms else None
