"""The whole stack file."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from gpufleet import pins
from gpufleet.config.cluster import ClusterConfig, NetworkConfig
from gpufleet.config.fields import (
    REGION,
    Flag,
    InstanceTypeName,
    Many,
    Model,
    Name,
    Text,
    between,
    matching,
    one_of,
)
from gpufleet.config.group import GroupConfig
from gpufleet.config.identity import PodIdentityConfig
from gpufleet.config.kubeflow import KubeflowConfig
from gpufleet.config.limits import Allowance, AllowEntry, BudgetConfig, today
from gpufleet.config.mode import MODES, Mode


class InstanceSpecConfig(Model):
    """Describes a type that the catalogue lacks, or corrects the given fields of one that it has."""

    vcpus: Annotated[int, between(1, 4096)] | None = None
    """Required for a new type."""
    memory_mib: Annotated[int, between(1024, 2**26)] | None = Field(default=None, alias="memoryMiB")
    """Required for a new type."""
    max_pods: Annotated[int, between(8, 2000)] | None = None
    """Required for a new type."""
    architecture: Annotated[Literal["x86_64", "arm64"], one_of(("x86_64", "arm64"))] | None = None
    """`x86_64` or `arm64`."""
    gpus: Annotated[int, between(0, 128)] | None = None
    """How many NVIDIA GPUs it has."""
    gpu_name: (
        Annotated[
            Text, matching(r"[A-Za-z0-9]([\w -]{0,38}[A-Za-z0-9])?", "a GPU's name. Write it like L4 or H200")
        ]
        | None
    ) = None
    """As EC2 names it, such as L4. Required with `gpus`."""
    gpu_memory_mib: Annotated[int, between(1, 2**24)] | None = Field(default=None, alias="gpuMemoryMiB")
    """Of one GPU. Required with `gpus`."""
    local_disk_gb: Annotated[int, between(0, 10**6)] | None = Field(default=None, alias="localDiskGB")
    """Of all its NVMe disks together."""
    efa_interfaces: Annotated[int, between(0, 128)] | None = None
    """How many it takes."""
    hourly: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """Its on-demand price in US dollars."""


class StackConfig(Model):
    region: Annotated[Text, matching(REGION, "an AWS region. Write it like us-east-1")] = Field(
        examples=["us-east-1"]
    )
    """The AWS region. A cluster given by `kubeconfig` needs none."""
    cluster: ClusterConfig = Field(
        examples=[{"name": "lab-dev", "version": pins.SUGGESTED_KUBERNETES, "zone": "us-east-1a"}]
    )
    """The cluster to make, or to use."""
    network: NetworkConfig = NetworkConfig()
    """The VPC to make, or to use."""
    groups: dict[Name, GroupConfig] = {}
    """The GPU groups, by name."""
    kubeflow: KubeflowConfig | None = None
    """Without this key, Kubeflow is not installed."""
    node_agents: Many[Text] = ()
    """Files with your own DaemonSets, which then reach every node."""
    pod_identities: tuple[PodIdentityConfig, ...] = ()
    """IAM roles for workloads."""
    metrics: Flag = False
    """Runs dcgm-exporter on the GPU nodes."""
    instance_specs: dict[InstanceTypeName, InstanceSpecConfig] = {}
    """By type: describes one that the catalogue lacks, or corrects some fields of one that it has."""
    mode: Annotated[Mode, one_of(MODES)] = "awake"
    """`awake`, `asleep` or `hibernated`."""
    budget: BudgetConfig | None = None
    """A limit on the cost ceiling."""
    allow: Many[AllowEntry] = ()
    """Groups whose nodes an edit may end, each as `group/train until 2026-12-27`."""

    @model_validator(mode="before")
    @classmethod
    def _needs_no_region_without_aws(cls, data: Any) -> Any:
        cluster = data.get("cluster") if isinstance(data, dict) else None
        is_local = (
            cluster.get("kubeconfig") if isinstance(cluster, dict) else getattr(cluster, "kubeconfig", None)
        )
        return data | {"region": "us-east-1"} if is_local else data

    @property
    def identity(self) -> dict[str, str]:
        """The values that cannot change without replacing the cluster."""
        cluster, network = self.cluster, self.network
        if cluster.kubeconfig:
            return {
                "gpufleet:cluster": "kubeconfig",
                "gpufleet:cluster.context": cluster.context or "the current one",
            }
        return {
            "gpufleet:cluster": "existing" if cluster.existing else "made by gpufleet",
            "aws:region": self.region,
            "gpufleet:cluster.name": cluster.name,
            "gpufleet:cluster.zone": cluster.zone,
            "gpufleet:network": network.vpc_id or network.cidr,
            "gpufleet:network.subnetIds": " ".join(sorted(network.subnet_ids)),
        }

    def departures_from(self, identity: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
        """Each key whose value would replace the cluster, with the old value and the new."""
        for key, after in self.identity.items():
            before = identity.get(key, after)
            keeps_subnets = key.endswith("subnetIds") and set(before.split()) <= set(after.split())
            if before != after and not keeps_subnets:
                yield key, before, after

    @property
    def allowed(self) -> set[str]:
        """The subjects, such as `group/train`, whose nodes may be ended today."""
        return {entry.subject for entry in map(Allowance.parse, self.allow) if entry.until >= today()}
