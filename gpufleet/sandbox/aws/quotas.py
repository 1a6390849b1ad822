"""EC2's vCPU quotas. They start high, and a request for another value is granted at once."""

from typing import Any

from moto.core.responses import ActionResult
from moto.servicequotas.exceptions import NoSuchResource
from moto.servicequotas.responses import ServiceQuotasResponse

# By the start of a type's name, on demand and spot. The first match counts.
CODES = {
    "p5": ("L-417A185B", "L-C4BD4855"),
    "p": ("L-417A185B", "L-7212CCBC"),
    "g": ("L-DB2E81BA", "L-3819A6DF"),
    "": ("L-1216C47A", "L-34B43A08"),
}
DEFAULT_VCPUS = 10_000

_granted: dict[tuple[str, str], float] = {}


def code_of(instance_type: str, is_spot: bool) -> str:
    return next(codes[is_spot] for start, codes in CODES.items() if instance_type.startswith(start))


def granted(region: str, code: str) -> float:
    return _granted.get((region, code), DEFAULT_VCPUS)


def serve() -> None:
    def asked_for(call: Any) -> str:
        if call._get_param("ServiceCode") != "ec2" or call._get_param("QuotaCode") not in sum(
            CODES.values(), ()
        ):
            raise NoSuchResource
        return str(call._get_param("QuotaCode"))

    def get(call: Any) -> ActionResult:
        code = asked_for(call)
        return ActionResult({"Quota": {"QuotaCode": code, "Value": granted(call.region, code)}})

    def request(call: Any) -> ActionResult:
        _granted[call.region, asked_for(call)] = float(call._get_param("DesiredValue"))
        return ActionResult({"RequestedQuota": {"Status": "APPROVED"}})

    for name, method in {"get_service_quota": get, "request_service_quota_increase": request}.items():
        setattr(ServiceQuotasResponse, name, method)
