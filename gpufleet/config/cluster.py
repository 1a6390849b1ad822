"""`gpufleet:cluster` and `gpufleet:network`."""

import re
from ipaddress import IPv4Network
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from gpufleet import pins
from gpufleet.config.fields import (
    Flag,
    InstanceTypeName,
    Many,
    Model,
    PolicyArn,
    Text,
    Zone,
    between,
    matching,
    one_of,
)

PrincipalArn = Annotated[
    Text,
    matching(
        r"arn:aws[a-z-]*:iam::\d{12}:(role|user)/[\w+=,.@/-]+",
        "an IAM role's or user's ARN. Write it like arn:aws:iam::123456789012:role/NAME "
        "(the role itself, not an assumed-role session)",
    ),
]


def _cidr(value: str) -> str:
    try:
        network = IPv4Network(value, strict=False)
    except ValueError:
        raise ValueError("is not an IPv4 range. Write it like 10.0.0.0/16.") from None
    if str(network) != value:
        raise ValueError(f"is not the start of a range with its length. Write {network}.")
    return value


Cidr = Annotated[Text, AfterValidator(_cidr)]


def _supported(version: str) -> str:
    if version not in pins.KUBERNETES:
        raise ValueError(
            "is not supported: this gpufleet has no autoscaler and no node image for it. "
            f"Use one of: {', '.join(pins.KUBERNETES)}."
        )
    return version


class SystemConfig(Model):
    """The untainted nodes. What is left out follows from whether Kubeflow is on."""

    instance_type: InstanceTypeName | None = None
    """By default m6i.large, or m6i.xlarge with Kubeflow."""
    min_size: Annotated[int, between(1, 100)] | None = None
    """By default 1, or 2 with Kubeflow."""
    max_size: Annotated[int, between(1, 100)] | None = None
    """By default two more."""


CLUSTER_NAME = r"[A-Za-z0-9][\w-]{0,62}"
ClusterName = Annotated[
    Text,
    matching(CLUSTER_NAME, "a cluster name. Use up to 63 letters, digits, hyphens and underscores"),
]
# The keys that each kind of supplied cluster takes.
_KEYS_WITH = {
    "existing": ("existing", "version", "zone", "provided", "permissionsBoundary", "protect"),
    "kubeconfig": ("kubeconfig", "context", "provided", "protect"),
}
# Nothing reads these of a cluster that is not in AWS.
_WITHOUT_AWS = {"name": "local", "version": pins.SUGGESTED_KUBERNETES, "zone": "us-east-1a"}


class ClusterConfig(Model):
    name: ClusterName = Field(examples=["lab-dev"])
    """The EKS cluster to make. Left out with `existing` or `kubeconfig`."""
    version: Annotated[Text, AfterValidator(_supported)] = Field(examples=[pins.SUGGESTED_KUBERNETES])
    """Of Kubernetes, in quotes: "1.34" to "1.37", and up to "1.36" with Kubeflow. Left out with
    `kubeconfig`."""
    zone: Zone = Field(examples=["us-east-1a"])
    """Home of the system nodes, the NAT gateway and the volumes. Left out with `kubeconfig`."""
    admins: Many[PrincipalArn] = ()
    """IAM roles or users with full rights. Whoever runs `pulumi up` must be one."""
    viewers: Many[PrincipalArn] = ()
    """Roles that may preview, and change nothing."""
    public_access_cidrs: Many[Cidr] = Field(default=("0.0.0.0/0",), max_length=40)
    """Who reaches the API from outside. An empty list makes it private."""
    permissions_boundary: PolicyArn | None = None
    """A policy's ARN, put on every role that gpufleet makes."""
    system: SystemConfig = SystemConfig()
    """The untainted nodes."""
    addons: Many[Annotated[str, one_of(("efs", "s3", "metrics-server", "node-monitoring"))]] = ()
    """Any of `efs`, `s3`, `metrics-server` and `node-monitoring`."""
    existing: Text | None = None
    """The name of an EKS cluster to add groups to."""
    kubeconfig: Text | None = None
    """The path of a file that reaches any cluster. AWS is then not used."""
    context: Text | None = None
    """In that file. By default, its current one."""
    provided: Many[
        Annotated[str, one_of(("autoscaler", "device-plugin", "cert-manager", "storage-class"))]
    ] = ()
    """What a supplied cluster has already: any of `autoscaler`, `device-plugin`, `cert-manager` and
    `storage-class`."""
    protect: Flag = False
    """Makes `pulumi destroy` and `gpufleet destroy` refuse before they delete anything, and turns on EKS's
    deletion protection for a cluster that gpufleet made."""

    @model_validator(mode="before")
    @classmethod
    def _is_of_one_kind(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = {*cls.model_fields, *map(to_camel, cls.model_fields)}
        given = {
            to_camel(key) if "_" in key else key
            for key, value in data.items()
            if value is not None and key in known
        }
        kind = next((kind for kind in _KEYS_WITH if kind in given), None)
        if kind is None:
            if misplaced := sorted(given & {"context", "provided"}):
                raise ValueError(
                    f"has {' and '.join(misplaced)}, which goes with `kubeconfig` or `existing`. Remove it."
                )
            return data
        if misplaced := sorted(given - set(_KEYS_WITH[kind])):
            raise ValueError(
                f"has {kind}, so it takes only {', '.join(_KEYS_WITH[kind])}. Remove {', '.join(misplaced)}."
            )
        if kind == "existing" and not re.fullmatch(CLUSTER_NAME, str(data[kind]), re.ASCII):
            raise ValueError("has no cluster's name in `existing`. Write the name alone, and not its ARN.")
        if not data[kind]:
            raise ValueError("has an empty kubeconfig. Write the file's path, like ~/.kube/config.")
        return data | (_WITHOUT_AWS if kind == "kubeconfig" else {"name": str(data[kind])})

    @property
    def is_ours(self) -> bool:
        return not (self.existing or self.kubeconfig)


class NetworkConfig(Model):
    cidr: Cidr = "10.0.0.0/16"
    """The range of a new VPC, a /16 to a /20. Zones a to g get an eighth of it each."""
    vpc_id: (
        Annotated[Text, matching(r"vpc-[0-9a-f]{8,17}", "a VPC's id. Write it like vpc-0123456789abcdef0")]
        | None
    ) = None
    """A VPC of your own, in place of `cidr`."""
    subnet_ids: Many[
        Annotated[
            Text, matching(r"subnet-[0-9a-f]{8,17}", "a subnet's id. Write it like subnet-0123456789abcdef0")
        ]
    ] = ()
    """One private subnet for each zone in use. A new cluster needs two zones."""

    @model_validator(mode="after")
    def _is_made_or_supplied(self) -> Self:
        if bool(self.vpc_id) != bool(self.subnet_ids) or (self.vpc_id and "cidr" in self.model_fields_set):
            raise ValueError("is neither {cidr} nor {vpcId, subnetIds}. Write one of the two.")
        return self

    @field_validator("cidr")
    @classmethod
    def _holds_our_subnets(cls, cidr: str) -> str:
        if not 16 <= IPv4Network(cidr).prefixlen <= 20:
            raise ValueError("has the wrong size for the VPC. Use a /16 to a /20, like 10.0.0.0/16.")
        return cidr
