"""The AWS provider's default tags, for what the provider does not tag itself.

The provider leaves out Auto Scaling groups, and all that others make: instances, their volumes and network
interfaces, and the volumes of claims.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from gpufleet.config.group import AUTOSCALER_TAGS, RESERVED_TAGS

DEFAULT_TAGS_KEY = "aws:defaultTags"
# The EBS driver takes its tags as one flag of the form a=b,c=d, and reads each value as a template.
_DRIVER_KEY, _DRIVER_VALUE = r"[\w .:/+@-]+", r"[\w .:/=+@-]*"
_DRIVERS_OWN_TAGS = ("kubernetes.io", "ebs.csi.aws.com/", "CSIVolume")


@dataclass(frozen=True)
class DefaultTags:
    """The AWS provider's default tags."""

    given: Mapping[str, str] = field(default_factory=dict)
    is_secret: bool = False

    @property
    def for_nodes(self) -> dict[str, str]:
        """The tags for nodes. Those that would mislead the autoscaler, EKS or gpufleet are left out."""
        reserved = (*RESERVED_TAGS, AUTOSCALER_TAGS)
        return {
            key: value for key, value in sorted(self.given.items()) if not key.lower().startswith(reserved)
        }

    @property
    def for_claims(self) -> dict[str, str]:
        """The tags for the volumes of claims. Those that would stop the EBS driver are left out too."""
        return {
            key: value
            for key, value in self.for_nodes.items()
            if re.fullmatch(_DRIVER_KEY, key, re.ASCII)
            and re.fullmatch(_DRIVER_VALUE, value, re.ASCII)
            and not key.startswith(_DRIVERS_OWN_TAGS)
        }
