"""What Pulumi's state says of a fleet that is deployed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

FLEET = "gpufleet:index:GpuFleet"
# By URN, each resource's outputs.
Resources = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Deployed:
    """`name` is the component's, which every resource's own name starts with."""

    name: str
    resources: Resources

    @classmethod
    def first_in(cls, resources: Resources) -> "Deployed":
        names = (urn.split("::")[3] for urn in resources if urn.split("::")[2].endswith(FLEET))
        return cls(next(names, ""), resources)

    def outputs(self, kind: str, part: str = "") -> Mapping[str, Any] | None:
        """Of the resource whose type token ends in `kind`."""
        ending = f":{kind}::{self.name}{f'-{part}' if part else ''}"
        return next(
            (each for urn, each in self.resources.items() if FLEET in urn and urn.endswith(ending)), None
        )

    @property
    def identity(self) -> dict[str, str]:
        """By its key in the stack file, each value that a cluster is bound to."""
        if recorded := (self.outputs("GpuFleet") or {}).get("identity"):
            return dict(recorded)
        # A state with no record is of a cluster and a VPC that we made.
        vpc = self.outputs("Vpc") or {}
        tag = str((vpc.get("tags") or {}).get("gpufleet/stack", ""))
        found = {
            "aws:region": "".join(str(vpc.get("arn", "")).split(":")[3:4]),
            "gpufleet:cluster.name": tag.rpartition("/")[2],
            "gpufleet:cluster.zone": (self.outputs("Subnet", "public") or {}).get("availabilityZone"),
            "gpufleet:network": vpc.get("cidrBlock"),
            "gpufleet:cluster": vpc and "made by gpufleet",
        }
        return {key: value for key, value in found.items() if value}

    @property
    def version(self) -> str:
        """The version of gpufleet that was last applied in full. The first release recorded none."""
        return str((self.outputs("GpuFleet") or {}).get("version", "0.1.0"))

    def urns(self, token: str) -> list[str]:
        """The URNs of gpufleet's resources whose type token starts with `token`."""
        return [
            urn
            for urn in self.resources
            if FLEET in urn and urn.split("::")[2].rpartition("$")[2].startswith(token)
        ]

    def scaling_groups(self, cluster: str) -> list[str]:
        """The names of the GPU groups' Auto Scaling groups."""
        ours = (
            each for urn, each in self.resources.items() if "GpuGroup$aws:autoscaling/group:Group::" in urn
        )
        return sorted(each["name"] for each in ours if each.get("name", "").startswith(f"{cluster}."))
