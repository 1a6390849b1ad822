"""The AWS credentials that a stack's settings lead to, in the order that Pulumi's AWS provider follows."""

import boto3
import botocore.session
from botocore.config import Config
from botocore.credentials import (
    AssumeRoleCredentialFetcher,
    CredentialProvider,
    CredentialResolver,
    DeferredRefreshableCredentials,
)
from botocore.exceptions import (
    BotoCoreError,
    ClientError,
    NoCredentialsError,
    ParamValidationError,
    ProfileNotFound,
)

from gpufleet.base.errors import UserError
from gpufleet.base.login import PROFILE, ROLES, AssumedRole, AwsLogin

PATIENCE = Config(connect_timeout=10, retries={"mode": "standard", "total_max_attempts": 3})


class LoginError(UserError):
    """The stack's identity is out of reach, or in the wrong account. No other identity takes its place."""


def open_session(login: AwsLogin, region: str | None) -> boto3.Session:
    """Logs in with the stack's profile and roles.

    Raises `LoginError`, or one of botocore's errors for a problem that is not in the stack's settings.
    """
    session = _of_profile(login.profile) if login.profile else botocore.session.Session()
    for role in login.roles:
        session = _assume(role, session, login.profile, region)
    return boto3.Session(botocore_session=session, region_name=region)


def _of_profile(name: str) -> botocore.session.Session:
    session = botocore.session.Session(profile=name)
    try:
        _credentials(session).get_frozen_credentials()
    except ProfileNotFound:
        raise LoginError(
            f'{PROFILE}: this machine has no AWS profile "{name}". '
            "Create it with `aws configure` or `aws configure sso`, or correct the setting."
        ) from None
    except (BotoCoreError, ClientError) as error:
        raise LoginError(
            f'{PROFILE}: the profile "{name}" gives no credentials. Log in to it again. The cause: {error}'
        ) from None
    return session


def _assume(
    role: AssumedRole, source: botocore.session.Session, profile: str, region: str | None
) -> botocore.session.Session:
    fetcher = AssumeRoleCredentialFetcher(
        lambda service, **keys: source.create_client(service, region, config=PATIENCE, **keys),
        _credentials(source),
        role.arn,
        dict(role.arguments),
    )
    # A session lasts an hour, and `sleep --wait` can take longer.
    renewing = DeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")
    try:
        renewing.get_frozen_credentials()
    except (ClientError, ParamValidationError) as error:
        raise LoginError(
            f"{ROLES}: cannot assume {role.arn}. Log in as an identity that the role trusts, "
            f"or correct the setting. The cause: {error}"
        ) from None
    # The profile's other settings, such as its CA bundle, still apply.
    session = botocore.session.Session(profile=profile or None)
    session.register_component("credential_provider", CredentialResolver([_Given(renewing)]))
    return session


def _credentials(session: botocore.session.Session) -> botocore.credentials.Credentials:
    if (found := session.get_credentials()) is None:
        raise NoCredentialsError
    return found


class _Given(CredentialProvider):
    def __init__(self, credentials: DeferredRefreshableCredentials) -> None:
        self._credentials = credentials

    def load(self) -> DeferredRefreshableCredentials:
        return self._credentials
