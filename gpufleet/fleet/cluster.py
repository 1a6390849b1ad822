"""The three kinds of cluster that a stack can have."""

from dataclasses import dataclass

from gpufleet.fleet.system import SystemNodes


@dataclass(frozen=True)
class EksCluster:
    """A cluster in AWS. `zone` is the home zone, which holds the volumes."""

    name: str
    region: str
    version: str
    zone: str


@dataclass(frozen=True)
class NewEks(EksCluster):
    """An EKS cluster that the stack creates, with system nodes, in a VPC of its own or of the user's."""

    system: SystemNodes
    creates_vpc: bool


@dataclass(frozen=True)
class ExistingEks(EksCluster):
    """An EKS cluster that someone else created. The stack adds groups to it, and alters nothing."""


@dataclass(frozen=True)
class AnyCluster:
    """A cluster that is reached through a kubeconfig file. It has no groups, and AWS is not used."""

    kubeconfig_path: str
    context: str | None


ClusterKind = NewEks | ExistingEks | AnyCluster
