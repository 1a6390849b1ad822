"""One entry of `gpufleet:groups`."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gpufleet.config import scheduling
from gpufleet.config.fields import (
    Duration,
    Flag,
    ImageName,
    InstanceTypeName,
    Many,
    Model,
    PolicyArn,
    Size,
    Text,
    Zone,
    between,
    matching,
    one_of,
)
from gpufleet.config.hook import HookConfig

# A role takes ten managed policies, and ours has two.
MAX_NODE_POLICIES = 8
# Tags that AWS or gpufleet sets, and those that the autoscaler reads.
RESERVED_TAGS = ("aws:", "eks:", "gpufleet/", "kubernetes.io/cluster/")
AUTOSCALER_TAGS = "k8s.io/cluster-autoscaler/"


def _tag_key(key: str) -> str:
    if key.startswith(AUTOSCALER_TAGS):
        raise ValueError(
            "is an autoscaler tag, and a hand-written one drifts from the node. "
            "Remove it: gpufleet derives these from labels, taints and instanceTypes."
        )
    if key.lower().startswith(RESERVED_TAGS):
        raise ValueError("is a tag that AWS or gpufleet sets. Remove it.")
    return key


_TAG_TEXT = r"[\w .:/=+@-]"
_TAG_RULE = "letters, digits, spaces and _.:/=+@-"
TagKey = Annotated[
    Text, AfterValidator(_tag_key), matching(_TAG_TEXT + "{1,128}", f"a tag key. Use up to 128 {_TAG_RULE}")
]
TagValue = Annotated[
    Text, matching(r"[^\x00-\x1f]{0,256}", "a tag value. Use one line of up to 256 characters")
]
LabelKey = Annotated[Text, AfterValidator(scheduling.label_key)]
LabelValue = Annotated[Text, AfterValidator(scheduling.label_value)]
SecurityGroupId = Annotated[
    Text,
    matching(r"sg-[0-9a-f]{8}([0-9a-f]{9})?", "a security group's id. Write it like sg-0123456789abcdef0"),
]
Ami = Annotated[
    Text,
    matching(
        r"latest|v\d{8}|ami-[0-9a-f]{8}([0-9a-f]{9})?",
        "an image. Write a release like v20260714, latest, or the id of an AL2023-based image (ami-…)",
    ),
]


class DriverConfig(Model):
    install: (
        Annotated[Text, matching(r"\d{3}", 'a driver branch. Write its three digits, like "580"')] | None
    ) = None
    """A branch such as "580", installed at boot."""


def _capacity(value: object) -> str:
    """`on-demand`, `spot`, or a reservation's id."""
    is_reserved = isinstance(value, dict) and set(value) == {"reservation"}
    text = str(value["reservation"] if isinstance(value, dict) and is_reserved else value).lower()
    if not re.fullmatch(r"cr-[0-9a-f]{17}" + ("" if is_reserved else "|on-demand|spot"), text):
        raise ValueError("is not accepted. Write on-demand, spot, or {reservation: cr-0123456789abcdef0}.")
    return text


class SharingConfig(Model):
    time_slices: Annotated[int, between(2, 100)] | None = None
    """How many pods share each GPU, from 2 to 100."""
    mig: Annotated[Text, AfterValidator(str.lower)] | None = None
    """A profile such as `1g.5gb`, in place of `timeSlices`."""

    @model_validator(mode="after")
    def _is_one_way(self) -> Self:
        if bool(self.time_slices) == bool(self.mig):
            raise ValueError("is not one way to share. Give timeSlices or mig.")
        return self


class GroupConfig(Model):
    instance_types: Many[InstanceTypeName] = Field(min_length=1, max_length=40, examples=["g6.xlarge"])
    """In order of preference, all with the same GPU count and architecture."""
    min_size: Size = 0
    """A total for the group. The autoscaler owns the size above it."""
    max_size: Size = 1
    """A total for the group: 0, or at least the number of zones."""
    zones: Annotated[Many[Zone], Field(min_length=1)] | None = None
    """By default `cluster.zone`. The sizes are divided among them, remainders to the first in sorted
    order."""
    taints: Many[Annotated[str, BeforeValidator(scheduling.taint)]] = ()
    """Each `key=value:Effect` or `key:Effect`, beside `nvidia.com/gpu=true:NoSchedule`."""
    labels: dict[LabelKey, LabelValue] = {}
    """Beside `gpufleet/group`, `k8s.amazonaws.com/accelerator` and `nvidia.com/gpu.present`."""
    tags: dict[TagKey, TagValue] = {}
    """AWS tags of the group, its instances and their disks."""
    node_iam_policies: Many[PolicyArn] = Field(default=(), max_length=MAX_NODE_POLICIES)
    """Up to eight policies for the node's own role."""
    security_group_ids: Many[SecurityGroupId] = ()
    """More security groups for the nodes, beside the cluster's own. They must be in the stack's VPC."""
    # The image's own disk is 20 GiB.
    disk_size: Annotated[int, between(20, 16384)] = 200
    """Of the root volume, in GiB."""
    disk_type: Annotated[Literal["gp3", "gp2"], one_of(("gp3", "gp2"))] = "gp3"
    """`gp3` or `gp2`."""
    ami: Ami | None = None
    """A release such as `v20260714`, `latest`, or the id of an image based on EKS's AL2023 one. By default,
    gpufleet's pinned release."""
    driver: DriverConfig = DriverConfig()
    """By default the image's own is verified."""
    hooks: tuple[HookConfig, ...] = ()
    """Steps at boot."""
    idle_timeout: Duration = "10m"
    """How long an unused node lives."""
    capacity: Annotated[str, BeforeValidator(_capacity)] = "on-demand"
    """`on-demand`, `spot`, or `{reservation: cr-…}`."""
    sharing: SharingConfig | None = None
    """Several pods to a GPU."""
    efa: Flag = False
    """Gives the nodes EFA interfaces."""
    local_disks: Flag = False
    """Puts images and scratch space on the instance's NVMe disks."""
    prepull: Many[ImageName] = Field(default=(), max_length=20)
    """Up to 20 images to pull at boot."""

    @property
    def is_spot(self) -> bool:
        return self.capacity == "spot"

    @property
    def reservation(self) -> str | None:
        return self.capacity if self.capacity.startswith("cr-") else None
