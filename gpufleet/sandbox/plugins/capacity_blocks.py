"""The data source for a Capacity Block, which is newer than the sandbox's Terraform provider."""

import os

from botocore.exceptions import ClientError

from gpufleet.sandbox.environment import aws_client
from gpufleet.sandbox.plugins.adapter import Failure, Values

TOKEN = "aws:ec2/getCapacityBlockReservation:getCapacityBlockReservation"


def read_block(arguments: Values) -> Values:
    ec2 = aws_client("ec2", os.environ["AWS_REGION"], os.environ.get("AWS_ACCESS_KEY_ID", "sandbox"))
    try:
        (found,) = ec2.describe_capacity_reservations(CapacityReservationIds=[arguments["id"]])[
            "CapacityReservations"
        ]
    except ClientError as error:
        raise Failure(str(error)) from None
    if found.get("ReservationType") != "capacity-block":
        raise Failure("no matching EC2 Capacity Block Reservation found")
    copied = ("AvailabilityZone", "InstanceType", "ReservationType", "State")
    return {key[0].lower() + key[1:]: found[key] for key in copied} | {
        "startDate": found["StartDate"].isoformat(),
        "endDate": found["EndDate"].isoformat(),
        "instanceCount": found["TotalInstanceCount"],
    }
