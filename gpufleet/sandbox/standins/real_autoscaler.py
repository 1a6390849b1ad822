"""Runs a real cluster-autoscaler binary in the stand-in's place, with its pod's flags and service account."""

import json
import os

from gpufleet.sandbox.kube import Object, kubeconfig, place
from gpufleet.sandbox.processes import LOOPBACK, Server, free_ports
from gpufleet.sandbox.standins.world import World

NAME = "cluster-autoscaler"


def start(world: World, binary: str, pod: Object) -> None:
    folder, container = world.kube.folder, pod["spec"]["containers"][0]
    cluster = {"server": world.kube.endpoint, "certificate-authority": str(world.kube.certificate)}
    token = world.kube.token_of(place(pod)[0], pod["spec"]["serviceAccountName"])
    (folder / f"{NAME}.kubeconfig").write_text(json.dumps(kubeconfig(NAME, cluster, {"token": token})))

    endpoint = os.environ["AWS_ENDPOINT_URL"]
    urls = {"autoscaling": endpoint, "ec2": endpoint, "eks": os.environ["AWS_ENDPOINT_URL_EKS"]}
    overrides = (
        f'[ServiceOverride "{number}"]\nService={service}\nRegion={world.region}\n'
        f"URL={url}\nSigningRegion={world.region}\n"
        for number, (service, url) in enumerate(urls.items(), 1)
    )
    (folder / f"{NAME}.ini").write_text("".join(overrides))
    flags = [
        f"--kubeconfig={NAME}.kubeconfig",
        f"--cloud-config={NAME}.ini",
        # Its first look-up of instance types ignores the overrides, and would go to the real AWS.
        "--aws-use-static-instance-list=true",
        "--leader-elect=false",
        f"--address={LOOPBACK}:{free_ports(1)[0]}",
    ]
    variables = {each["name"]: each["value"] for each in container.get("env", ()) if "value" in each}
    Server(folder, NAME).start([binary, *container.get("args", ()), *flags], os.environ | variables)


def stop(world: World) -> None:
    Server(world.kube.folder, NAME).stop()
