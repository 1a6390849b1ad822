"""The EBS driver: a tagged volume for each claim, in the zone of the claim's first pod."""

import json
import math

from kubernetes.utils import parse_quantity

from gpufleet.sandbox.kube import Object, annotations, labels, place
from gpufleet.sandbox.standins.world import World

DRIVER = "ebs.csi.aws.com"
ZONE = "topology.kubernetes.io/zone"


def provide_volumes(world: World) -> None:
    if not world.running("ebs-csi-controller"):
        return
    volumes = {volume["metadata"]["name"]: volume for volume in world.kube.all("persistentvolumes")}
    zones = {node["metadata"]["name"]: labels(node).get(ZONE) for node in world.nodes}
    for claim in world.kube.all("persistentvolumeclaims"):
        notes, name = annotations(claim), f"pvc-{claim['metadata']['uid']}"
        zone = zones.get(notes.get("volume.kubernetes.io/selected-node"))
        if zone and notes.get("volume.kubernetes.io/storage-provisioner") == DRIVER and name not in volumes:
            _provision(world, name, claim, zone)
    for volume in volumes.values():
        spec = volume["spec"]
        is_ours = annotations(volume).get("pv.kubernetes.io/provisioned-by") == DRIVER
        is_due = (volume["status"]["phase"], spec["persistentVolumeReclaimPolicy"]) == ("Released", "Delete")
        if is_ours and is_due and "deletionTimestamp" not in volume["metadata"]:
            world.kube.delete("persistentvolumes", volume)
            world.aws("ec2").delete_volume(VolumeId=spec["csi"]["volumeHandle"])


def _extra_tags(world: World) -> dict[str, str]:
    """The tags that the add-on's settings give every volume."""
    addon = world.aws("eks").describe_addon(clusterName=world.cluster, addonName="aws-ebs-csi-driver")[
        "addon"
    ]
    settings = json.loads(addon.get("configurationValues") or "{}")
    return dict(settings.get("controller", {}).get("extraVolumeTags", {}))


def _provision(world: World, name: str, claim: Object, zone: str) -> None:
    storage_class = world.kube.get("storageclasses", "", claim["spec"]["storageClassName"]) or {}
    parameters = storage_class.get("parameters", {})
    namespace, claim_name = place(claim)
    tags = _extra_tags(world) | dict(
        value.split("=", 1) for key, value in parameters.items() if key.startswith("tagSpecification")
    )
    tags |= {
        "KubernetesCluster": world.cluster,
        "kubernetes.io/created-for/pvc/name": claim_name,
        "kubernetes.io/created-for/pvc/namespace": namespace,
    }
    gib = math.ceil(parse_quantity(claim["spec"]["resources"]["requests"]["storage"]) / 2**30)
    made = world.aws("ec2").create_volume(
        AvailabilityZone=zone,
        Size=gib,
        VolumeType=parameters.get("type", "gp3"),
        Encrypted=parameters.get("encrypted") == "true",
        TagSpecifications=[
            {"ResourceType": "volume", "Tags": [{"Key": k, "Value": v} for k, v in tags.items()]}
        ],
    )
    in_zone = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
    spec = {
        "capacity": {"storage": f"{gib}Gi"},
        "accessModes": claim["spec"]["accessModes"],
        "storageClassName": claim["spec"]["storageClassName"],
        "persistentVolumeReclaimPolicy": storage_class["reclaimPolicy"],
        "claimRef": {"namespace": namespace, "name": claim_name, "uid": claim["metadata"]["uid"]},
        "csi": {"driver": DRIVER, "volumeHandle": made["VolumeId"]},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [in_zone]}},
    }
    metadata = {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": DRIVER}}
    world.kube.apply({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec})
