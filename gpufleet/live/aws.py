"""AWS, as the command line reaches it: as the identity that the stack's settings name."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import boto3
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from gpufleet.config.login import ALLOWED, FORBIDDEN, AwsLogin
from gpufleet.live.credentials import PATIENCE, LoginError, open_session
from gpufleet.problems import UserError

Object = dict[str, Any]


class AwsError(UserError):
    """`code` is AWS's name for the error, if AWS answered."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class Aws:
    """It logs in at the first call. Any call can therefore raise `LoginError`, besides `AwsError`."""

    def __init__(self, region: str, login: AwsLogin) -> None:
        self.region, self.login = region, login
        self._clients: dict[str, Any] = {}

    @cached_property
    def caller(self) -> str:
        """The ARN of the identity that makes the calls."""
        with _plain_errors():
            return str(self._session.client("sts", config=PATIENCE).get_caller_identity()["Arn"])

    @property
    def account(self) -> str:
        return self.caller.split(":")[4]

    @property
    def place(self) -> str:
        return f"account {self.account}, region {self.region}"

    def call(self, service: str, operation: str, **arguments: Any) -> Any:
        with _plain_errors():
            return getattr(self.client(service), operation)(**arguments)

    def all(self, service: str, operation: str, items: str, **arguments: Any) -> list[Object]:
        """From every page. `items` is a JMESPath."""
        with _plain_errors():
            pages = self.client(service).get_paginator(operation).paginate(**arguments)
            return [item for item in pages.search(items) if item is not None]

    def ours(self, things: str, items: str, stack_id: str, **arguments: Any) -> list[Object]:
        """What EC2 has with the stack's tag. The tag is read again, since some of these get deleted."""
        operation, arguments = f"describe_{things}", {"Filters": tagged(stack_id), **arguments}
        with _plain_errors():
            is_paged = self.client("ec2").can_paginate(operation)
        found = (
            self.all("ec2", operation, items, **arguments)
            if is_paged
            else self.call("ec2", operation, **arguments)[items]
        )
        return [each for each in found if tags_of(each).get("gpufleet/stack") == stack_id]

    def wait(self, service: str, waiter: str, **arguments: Any) -> None:
        with _plain_errors():
            self.client(service).get_waiter(waiter).wait(
                WaiterConfig={"Delay": 5, "MaxAttempts": 300}, **arguments
            )

    def terminate(self, instance: str) -> None:
        """Without a replacement. The autoscaler may have been quicker."""
        try:
            call = "terminate_instance_in_auto_scaling_group"
            self.call("autoscaling", call, InstanceId=instance, ShouldDecrementDesiredCapacity=True)
        except AwsError:
            (found,) = self.all(
                "ec2", "describe_instances", "Reservations[].Instances[]", InstanceIds=[instance]
            )
            if found["State"]["Name"] in ("pending", "running"):
                raise

    def scaling_groups(self, stack_id: str) -> list[Object]:
        """The stack's GPU groups, one for each zone."""
        return self.all(
            "autoscaling", "describe_auto_scaling_groups", "AutoScalingGroups", Filters=tagged(stack_id)
        )

    def client(self, service: str) -> Any:
        if service not in self._clients:
            self._clients[service] = self.new_client(service)
        return self._clients[service]

    def new_client(self, service: str) -> Any:
        allowed, forbidden = self.login.allowed_accounts, self.login.forbidden_accounts
        if allowed and self.account not in allowed:
            raise LoginError(
                f"{ALLOWED}: {self.caller} is not in account {' or '.join(allowed)}. Log in to that account."
            )
        if forbidden and self.account in forbidden:
            raise LoginError(f"{FORBIDDEN}: {self.caller} is in one of them. Log in to the stack's account.")
        with _plain_errors():
            return self._session.client(service, config=PATIENCE)

    def as_variables(self) -> dict[str, str]:
        """Environment variables that give the AWS CLI this identity, until its session ends."""
        with _plain_errors():
            keys = self._session.get_credentials().get_frozen_credentials()
        return {
            "AWS_ACCESS_KEY_ID": keys.access_key,
            "AWS_SECRET_ACCESS_KEY": keys.secret_key,
            "AWS_SESSION_TOKEN": keys.token or "",
            # The shell's values would be taken to belong to these keys.
            "AWS_SECURITY_TOKEN": "",
            "AWS_CREDENTIAL_EXPIRATION": "",
        }

    @cached_property
    def _session(self) -> boto3.Session:
        return open_session(self.login, self.region)


def tagged(stack_id: str) -> list[Object]:
    return [{"Name": "tag:gpufleet/stack", "Values": [stack_id]}]


def tags_of(described: Object) -> dict[str, str]:
    return {tag["Key"]: tag["Value"] for tag in described.get("Tags", ())}


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except NoCredentialsError:
        raise AwsError("there are no AWS credentials. Log in, or set AWS_PROFILE.") from None
    except ClientError as error:
        raise AwsError(str(error), error.response["Error"].get("Code", "")) from None
    except BotoCoreError as error:
        raise AwsError(str(error)) from None
