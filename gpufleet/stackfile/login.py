"""The settings of Pulumi's AWS provider that decide which identity calls AWS, and in which account."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from gpufleet.base.errors import Finding
from gpufleet.base.login import ALLOWED, FORBIDDEN, PROFILE, ROLES, AssumedRole, AwsLogin
from gpufleet.base.yamlfile import scalar_text
from gpufleet.stackfile.salvage import secure_paths
from gpufleet.stackfile.settings import Settings

# These give the provider credentials that neither the AWS CLI nor gpufleet's commands have.
PROVIDER_ONLY = (
    "aws:accessKey",
    "aws:assumeRoleWithWebIdentity",
    "aws:sharedConfigFiles",
    "aws:sharedCredentialsFiles",
)


def read_login(settings: Settings) -> tuple[AwsLogin, list[Finding]]:
    """The login, and a finding for each setting that is malformed."""
    findings = []
    unread = [f"only Pulumi uses {key}" for key in PROVIDER_ONLY if settings.value(key)]
    # The profile and the roles then start from credentials that only the provider has.
    skipped = (PROFILE, ROLES) if unread else ()

    def read(key: str, parse: Callable[[Any], Any], absent: Any) -> Any:
        if key in skipped or not (value := settings.value(key)):
            return absent
        if key in settings.secret_keys or secure_paths(value, ("value",)):
            unread.append(f"{key} is encrypted")
            return absent
        try:
            return parse(value)
        except ValueError as error:
            findings.append(Finding(key, str(error)))
            return absent

    profile, roles = read(PROFILE, _profile, ""), read(ROLES, _roles, ())
    allowed, forbidden = read(ALLOWED, _accounts, ()), read(FORBIDDEN, _accounts, ())
    if settings.unread_environment:
        unread.append("only Pulumi reads the stack's `environment`")
    return AwsLogin(profile, roles, allowed, forbidden, tuple(unread)), findings


def _profile(value: Any) -> str:
    if not isinstance(value, str) or not value.isprintable():
        raise ValueError("is not the name of a profile. Write one name from `aws configure list-profiles`.")
    return value


def _accounts(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(re.fullmatch("[0-9]{12}", str(each)) for each in value):
        raise ValueError('is not a list of 12-digit account IDs. Write it like ["123456789012"].')
    return tuple(sorted(set(map(str, value))))


def _roles(value: Any) -> tuple[AssumedRole, ...]:
    if value in ([{}], [{"roleArn": ""}]):
        return ()  # one empty entry names no role
    if not isinstance(value, list) or not all(map(_is_role, value)):
        example = '[{roleArn: "arn:aws:iam::123456789012:role/NAME"}]'
        raise ValueError(f"is not a list of roles, each with its `roleArn`. Write it like {example}.")
    return tuple(map(_role, value))


def _is_role(entry: Any) -> bool:
    return (
        isinstance(entry, dict)
        and bool(re.fullmatch(r"arn:aws[a-z-]*:iam::\d{12}:role/[!-~]+", str(entry.get("roleArn")), re.ASCII))
        and isinstance(entry.get("tags") or {}, dict)
        and isinstance(entry.get("transitiveTagKeys") or [], list)
    )


def _role(entry: Mapping[str, Any]) -> AssumedRole:
    """Keeps what a trust policy can require. A session's duration and policies do not change who calls."""
    arguments = {
        "RoleSessionName": scalar_text(entry.get("sessionName")),
        "ExternalId": scalar_text(entry.get("externalId")),
        "SourceIdentity": scalar_text(entry.get("sourceIdentity")),
        "Tags": [{"Key": key, "Value": scalar_text(tag)} for key, tag in (entry.get("tags") or {}).items()],
        "TransitiveTagKeys": list(map(scalar_text, entry.get("transitiveTagKeys") or ())),
    }
    return AssumedRole(entry["roleArn"], {name: value for name, value in arguments.items() if value})
