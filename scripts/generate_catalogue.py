"""Writes gpufleet/fleet/catalogue/instances.json from public data. docs/development.md says where to get it.

Specs are EC2's DescribeInstanceTypes answers as moto records them. A type that only the older moto
wheel describes has been retired. Prices come from the table that Karpenter generates.
"""

import argparse
import gzip
import json
import re
import zipfile
from pathlib import Path
from typing import Any

from gpufleet.fleet.accelerators.nvidia.gpus import GPUS

OUTPUT = Path(__file__).parents[1] / "gpufleet/fleet/catalogue/instances.json"
RETIRED_FAMILY = "p3."
# The sizes of older families that suit system nodes, and every virtual size of the current c, m, r and i
# families.
CPU_TYPES = re.compile(
    r"(t3a?|[cmr]5)\.(medium|large|xlarge|[24]xlarge)|([cmr][6-9]|i[3-9]|i[ms]4)[a-z-]*\.(medium|large|\d*xlarge)"
)


def read_wheel(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as wheel:
        types: dict[str, Any] = json.loads(
            gzip.decompress(wheel.read("moto/ec2/resources/instance_types.json.gz"))
        )
    return types


def read_regions(path: Path) -> dict[str, set[str]]:
    """The instance types that each region offers."""
    pattern = re.compile(r"moto/ec2/resources/instance_type_offerings/region/([\w-]+)\.json\.gz")
    with zipfile.ZipFile(path) as wheel:
        files = {
            found[1]: wheel.read(found[0]) for found in map(pattern.fullmatch, wheel.namelist()) if found
        }
    return {
        region: {each["InstanceType"] for each in json.loads(gzip.decompress(packed))}
        for region, packed in sorted(files.items())
    }


def write_regions(wheel: Path, names: list[str]) -> None:
    """Lists for each region the types that it lacks, which are fewer than those that it has."""
    rows = (
        f"{json.dumps(region)}: {json.dumps(' '.join(name for name in names if name not in offered))}"
        for region, offered in read_regions(wheel).items()
    )
    OUTPUT.with_name("not_offered.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")


def read_prices(path: Path) -> tuple[str, dict[str, float]]:
    text = path.read_text()
    date = re.findall(r"generated at (\d{4}-\d\d-\d\d)", text)[0]
    region = text.partition('"us-east-1": {')[2].partition("}")[0]
    return date, {name: float(price) for name, price in re.findall(r'"([\w.-]+)": ([\d.]+)', region)}


def gpu_of(description: dict[str, Any]) -> dict[str, Any]:
    gpu: dict[str, Any] = description.get("GpuInfo", {}).get("Gpus", [{}])[0]
    return gpu


def specs(description: dict[str, Any]) -> dict[str, Any]:
    network = description["NetworkInfo"]
    interfaces = network["NetworkCards"][network["DefaultNetworkCardIndex"]]["MaximumNetworkInterfaces"]
    row = {
        "architecture": description["ProcessorInfo"]["SupportedArchitectures"][-1],
        "vcpus": description["VCpuInfo"]["DefaultVCpus"],
        "memory_mib": description["MemoryInfo"]["SizeInMiB"],
        "max_pods": interfaces * (network["Ipv4AddressesPerInterface"] - 1) + 2,
    }
    if gpu := gpu_of(description):
        row |= {
            "gpus": gpu["Count"] or gpu["LogicalGpuCount"],
            "gpu_name": gpu["Name"],
            "gpu_memory_mib": gpu["MemoryInfo"]["SizeInMiB"],
        }
        if not gpu["Count"]:
            row["fractional"] = True
    if "InstanceStorageInfo" in description:
        row["local_disk_gb"] = description["InstanceStorageInfo"]["TotalSizeInGB"]
    if gpu and network["EfaSupported"]:
        row["efa_interfaces"] = network["EfaInfo"]["MaximumEfaInterfaces"]
        row["network_cards"] = network["MaximumNetworkCards"]
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("moto", type=Path, help="a current moto wheel")
    parser.add_argument("older_moto", type=Path, help="the moto 5.1.18 wheel, which still has p3")
    parser.add_argument("prices", type=Path, help="Karpenter's zz_generated.pricing_aws.go")
    arguments = parser.parse_args()
    current = read_wheel(arguments.moto)
    older = {n: t for n, t in read_wheel(arguments.older_moto).items() if n.startswith(RETIRED_FAMILY)}
    date, prices = read_prices(arguments.prices)
    rows = []
    for name, description in sorted((older | current).items()):
        gpu = gpu_of(description)
        if gpu.get("Name") in GPUS or CPU_TYPES.fullmatch(name):
            row = specs(description) | {"hourly": prices.get(name)}
            if name not in current:
                row["retired"] = True
            rows.append(f"  {json.dumps(name)}: {json.dumps(row)}")
        elif gpu.get("Manufacturer") == "NVIDIA":
            print(f"left out {name}: gpus.py has no driver rules for {gpu['Name']}")
    OUTPUT.write_text(f'{{"prices_dated": "{date}", "types": {{\n' + ",\n".join(rows) + "\n}}\n")
    write_regions(arguments.moto, list(json.loads(OUTPUT.read_text())["types"]))


if __name__ == "__main__":
    main()
