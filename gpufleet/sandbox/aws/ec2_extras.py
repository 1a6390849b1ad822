"""Placement groups and capacity reservations, which moto lacks."""

import uuid
from datetime import UTC, datetime
from typing import Any

from moto.core.responses import ActionResult
from moto.ec2.exceptions import EC2ClientError
from moto.ec2.responses import EC2Response

_groups: dict[str, dict[str, Any]] = {}
_reservations: dict[str, dict[str, Any]] = {}


def serve() -> None:
    calls = (create_placement_group, describe_placement_groups, delete_placement_group)
    of_reservations = (
        create_capacity_reservation,
        modify_capacity_reservation,
        describe_capacity_reservations,
    )
    for call in (*calls, *of_reservations):
        setattr(EC2Response, call.__name__, call)


def _named(things: dict[str, dict[str, Any]], names: list[str], code: str) -> list[dict[str, Any]]:
    if missing := [name for name in names if name not in things]:
        raise EC2ClientError(code, f"'{missing[0]}' does not exist")
    return [things[name] for name in names or things]


def create_placement_group(call: Any) -> ActionResult:
    name, tags = call._get_param("GroupName"), call._get_param("TagSpecifications", [{}])[0].get("Tags", [])
    if name in _groups:
        raise EC2ClientError("InvalidPlacementGroup.Duplicate", f"'{name}' already exists")
    _groups[name] = {
        "GroupName": name,
        "GroupId": f"pg-{uuid.uuid4().hex[:17]}",
        "State": "available",
        "Tags": tags,
    }
    _groups[name]["Strategy"] = call._get_param("Strategy")
    return ActionResult({"PlacementGroup": _groups[name]})


def describe_placement_groups(call: Any) -> ActionResult:
    found = _named(_groups, call._get_param("GroupNames", []), "InvalidPlacementGroup.Unknown")
    for wanted in call._get_param("Filters", []):
        tags = [{"Key": wanted["Name"].removeprefix("tag:"), "Value": value} for value in wanted["Values"]]
        found = [group for group in found if any(tag in group["Tags"] for tag in tags)]
    return ActionResult({"PlacementGroups": found})


def delete_placement_group(call: Any) -> ActionResult:
    (group,) = _named(_groups, [call._get_param("GroupName")], "InvalidPlacementGroup.Unknown")
    del _groups[group["GroupName"]]
    return ActionResult({})


def create_capacity_reservation(call: Any) -> ActionResult:
    """With a StartDate, this makes a Capacity Block. On AWS that takes a purchase."""
    name = f"cr-{uuid.uuid4().hex[:17]}"
    keys: tuple[str, ...] = (
        "InstanceType",
        "AvailabilityZone",
        "InstancePlatform",
        "PlacementGroupArn",
        "Tenancy",
    )
    keys += ("StartDate", "EndDate")
    given = {key: value for key in keys if (value := call._get_param(key))}
    count = call._get_param("InstanceCount")
    _reservations[name] = {
        "CapacityReservationId": name,
        "State": "active",
        "Tenancy": "default",
        "TotalInstanceCount": count,
        **given,
    }
    return ActionResult({"CapacityReservation": _reservations[name]})


def describe_capacity_reservations(call: Any) -> ActionResult:
    names = call._get_param("CapacityReservationIds", [])
    found = _named(_reservations, names, "InvalidCapacityReservationId.NotFound")
    return ActionResult({"CapacityReservations": list(map(_at_present, found))})


def modify_capacity_reservation(call: Any) -> ActionResult:
    """Stands for the extension of a block."""
    _reservations[call._get_param("CapacityReservationId")]["EndDate"] = call._get_param("EndDate")
    return ActionResult({"Return": True})


def _at_present(reservation: dict[str, Any]) -> dict[str, Any]:
    if "StartDate" not in reservation:
        return reservation
    start, end = (
        datetime.fromisoformat(str(reservation[key])).replace(tzinfo=UTC) for key in ("StartDate", "EndDate")
    )
    state = "scheduled" if datetime.now(UTC) < start else "active" if datetime.now(UTC) < end else "expired"
    count = reservation["TotalInstanceCount"]
    return reservation | {
        "ReservationType": "capacity-block",
        "State": state,
        "TotalInstanceCount": count if state == "active" else 0,
        "Tags": [{"Key": "aws:ec2capacityreservation:incrementalRequestedQuantity", "Value": str(count)}],
    }


def refusal_of(template: dict[str, Any]) -> str:
    """Why EC2 would not launch from a template that names a Capacity Block."""
    target = template.get("CapacityReservationSpecification", {}).get("CapacityReservationTarget", {})
    block = _at_present(_reservations.get(target.get("CapacityReservationId"), {}))
    if (
        "StartDate" in block
        and template.get("InstanceMarketOptions", {}).get("MarketType") != "capacity-block"
    ):
        return "The market type (purchasing) option is not valid."
    return "The Capacity Reservation is not active." if block.get("State", "active") != "active" else ""
