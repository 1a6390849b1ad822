"""Stands in for `aws eks get-token` and `aws sts get-caller-identity` on a machine without the AWS CLI."""

import argparse
import json
import os
import sys

import boto3
from botocore.exceptions import BotoCoreError, ClientError


def main() -> None:
    """For a token, prints only the access key. The `aws` script makes the token of it."""
    parser = argparse.ArgumentParser("aws")
    parser.add_argument("service", choices=["eks", "sts"])
    for option in ("--profile", "--role-arn", "--region"):
        parser.add_argument(option)
    given, _ = parser.parse_known_args()
    session = boto3.Session(profile_name=given.profile)
    sts = session.client("sts", given.region, endpoint_url=os.environ["AWS_ENDPOINT_URL"])
    caller = sts.get_caller_identity()
    if given.service == "sts":
        print(json.dumps({key: value for key, value in caller.items() if key != "ResponseMetadata"}))
    elif given.role_arn:
        assumed = sts.assume_role(RoleArn=given.role_arn, RoleSessionName="EKSGetTokenAuth")
        print(assumed["Credentials"]["AccessKeyId"])
    elif credentials := session.get_credentials():
        print(credentials.access_key)


if __name__ == "__main__":
    try:
        main()
    except (BotoCoreError, ClientError) as error:
        sys.exit(str(error))
