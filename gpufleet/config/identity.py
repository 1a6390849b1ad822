"""`gpufleet:podIdentities`."""

from typing import Annotated

from pydantic import Field

from gpufleet.base.labels import DNS_SUBDOMAIN
from gpufleet.config.fields import Many, Model, PolicyArn, Text, matching

# What a role takes.
MAX_POLICIES = 10


class PodIdentityConfig(Model):
    """An IAM role for the pods of one service account."""

    namespace: Annotated[
        Text,
        matching(
            r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?",
            "a namespace. Use up to 63 lower-case letters, digits and hyphens",
        ),
    ] = Field(examples=["default"])
    """The namespace of the service account."""
    service_account: Annotated[
        Text, matching(DNS_SUBDOMAIN, "a service account. Use lower-case letters, digits, hyphens and dots")
    ] = Field(examples=["trainer"])
    """The service account whose pods get the role."""
    iam_policies: Many[PolicyArn] = Field(
        min_length=1, max_length=MAX_POLICIES, examples=["arn:aws:iam::123456789012:policy/NAME"]
    )
    """The ARNs of up to ten IAM policies for the role."""
