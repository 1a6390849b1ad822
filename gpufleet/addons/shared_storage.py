"""`gpufleet:storage`: a file system or a bucket, as a claim in each namespace that may use it.

Each namespace has a PersistentVolume of its own, which only that namespace's claim can bind.
"""

from collections.abc import Iterator, Mapping

from gpufleet.addons.kubeflow.namespaces import workspaces
from gpufleet.base.errors import Finding, did_you_mean
from gpufleet.base.manifests import Manifest, late, load_manifests, new_object, replace_text
from gpufleet.config import StackConfig, StorageConfig
from gpufleet.fleet.addon import Addon, ServiceRole
from gpufleet.fleet.catalogue import prices
from gpufleet.fleet.change import Change, Rules, compare
from gpufleet.fleet.cluster import AnyCluster, EksCluster, ExistingEks
from gpufleet.fleet.cost import per_month
from gpufleet.fleet.fleet import Fleet
from gpufleet.fleet.rules.cluster import needs_aws

PATH = "gpufleet:storage"
STORAGE_LABEL = "gpufleet/storage"
# The user and the group of Kubeflow's notebook images.
UID, GID = 1000, 100
# Kubernetes demands a size, and none of the drivers enforces it.
_SIZE = {"storage": "1200Gi"}
_RULES: Rules[StorageConfig] = {
    key: ("none", read)
    for key, read in {
        "type": lambda config: config.type,
        "bucket": lambda config: config.bucket,
        "prefix": lambda config: config.prefix,
        "size": lambda config: config.size,
        "id": lambda config: config.id,
        "teams": lambda config: ", ".join(sorted(config.teams or ["everybody"])),
        "readOnly": lambda config: config.read_only,
    }.items()
}


def namespaces_of(config: StorageConfig, stack: StackConfig) -> list[str]:
    """The namespaces that get a claim. A stack with no user and no team has it in `default`."""
    return sorted(config.teams or [each.namespace for each in workspaces(stack)] or ["default"])


def claim_objects(name: str, fleet: Fleet) -> tuple[Manifest, ...]:
    """One storage's volumes and claims, and the policy that keeps people from deleting a claim."""
    config, objects = fleet.stack.storage[name], load_manifests(__package__, "shared_storage.yaml")
    for manifest in objects:
        replace_text(manifest, "NAME", name)
    for namespace in namespaces_of(config, fleet.stack):
        volume, common = f"{name}.{namespace}", {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
        source = _source(name, volume, config, fleet.eks.region) | {
            "capacity": _SIZE,
            "persistentVolumeReclaimPolicy": "Retain",
            "claimRef": {"namespace": namespace, "name": name},
        }
        wish = {"resources": {"requests": _SIZE}, "volumeName": volume}
        claim = new_object("v1", "PersistentVolumeClaim", name, namespace, spec=common | wish)
        claim["metadata"]["labels"] = {STORAGE_LABEL: name}
        objects += [new_object("v1", "PersistentVolume", volume, spec=common | source), claim]
    return tuple(objects)


def _source(name: str, volume: str, config: StorageConfig, region: str) -> Manifest:
    csi: Manifest = {"driver": f"{config.type}.csi.aws.com", "volumeHandle": late(f"{name}.handle")}
    if config.type == "s3":
        csi |= {"volumeHandle": volume, "volumeAttributes": {"bucketName": config.bucket}}
        options = ["allow-other", f"uid={UID}", f"gid={GID}", f"region {region}"]
        options += ["read-only"] if config.read_only else ["allow-delete", "allow-overwrite"]
        return {"csi": csi, "mountOptions": options + ([f"prefix {config.prefix}"] if config.prefix else [])}
    if config.type == "fsx":
        csi["volumeAttributes"] = {key: late(f"{name}.{key}") for key in ("dnsname", "mountname")}
    options = ["flock"] if config.type == "fsx" else ["tls", "iam"]
    return {"csi": csi, "mountOptions": options + (["ro"] if config.read_only else [])}


def mount_role(kind: str, fleet: Fleet, partition: str) -> ServiceRole | None:
    """The role with which the nodes' driver for a type of storage mounts it. No user's pod has this role."""
    configs = [each for each in fleet.stack.storage.values() if each.type == kind]
    if configs and kind == "efs":
        return ServiceRole("efs-csi-node-sa", ["AmazonElasticFileSystemClientReadWriteAccess"])
    statements = []
    for config in (each for each in configs if each.bucket):
        bucket, writes = (
            f"arn:{partition}:s3:::{config.bucket}",
            ["PutObject", "DeleteObject", "AbortMultipartUpload"],
        )
        actions = [f"s3:{each}" for each in ("GetObject", *([] if config.read_only else writes))]
        statements += [
            {"Action": ["s3:ListBucket"], "Resource": bucket},
            {"Action": actions, "Resource": f"{bucket}/{config.prefix or ''}*"},
        ]
    return ServiceRole("s3-csi-driver-sa", statements=statements) if statements else None


def record_of(stack: StackConfig) -> dict[str, dict[str, str | int]]:
    """For each storage, the settings that decide which data its claims lead to."""
    keys = {"type", "bucket", "size", "id"}
    return {name: each.model_dump(include=keys, exclude_none=True) for name, each in stack.storage.items()}


def refused_edits(deployed: Mapping[str, Mapping[str, str | int]], stack: StackConfig) -> Iterator[Finding]:
    """An error for each edit that would put other data, or a new and empty file system, behind a claim."""
    for name, new in ((name, each) for name, each in record_of(stack).items() if name in deployed):
        old = deployed[name]
        changed = [key for key in ("type", "bucket", "id") if old.get(key) != new.get(key)]
        if changed or int(new.get("size", 0)) < int(old.get("size", 0)):
            edit = f"a change of {changed[0]}" if changed else "a smaller size"
            message = (
                f"{edit} would put other data behind the claims. Undo it, and add storage under a new name."
            )
            yield Finding(f"{PATH}.{name}", message)


def what_is_left(record: Mapping[str, str | int], file_system: str = "") -> str:
    """Says what stays when a storage is removed, and what that costs."""
    if record["type"] == "s3":
        return f"The bucket {record['bucket']} is not touched"
    size = int(record.get("size", 0))
    price = per_month(prices.disk(size or 1, str(record["type"]))) + ("" if size else " for each GiB in it")
    again = f"`id: {file_system}`" if file_system else "its `id`"
    return f"Its file system is kept, at {price}. Mount it again with {again}, or delete it in AWS"


class SharedStorage(Addon):
    """The file systems, which Pulumi makes. Their claims are Helm releases, and EKS
    installs their drivers.
    """

    name = "shared-storage"

    def is_wanted(self, fleet: Fleet) -> bool:
        return bool(fleet.stack.storage) and isinstance(fleet.cluster, EksCluster)

    def costs(self, fleet: Fleet) -> Iterator[tuple[str, float]]:
        for name, config in fleet.stack.storage.items():
            if config.type == "efs":
                yield f"storage {name} (plus {per_month(prices.disk(1, 'efs'))} a GiB)", 0
            elif config.size:
                yield f"storage {name}", prices.disk(config.size, "fsx")

    def rules(self, fleet: Fleet) -> Iterator[Finding]:
        stack = fleet.stack
        if stack.storage and isinstance(fleet.cluster, AnyCluster):
            yield needs_aws(PATH)
        for name, config in stack.storage.items():
            for team in (team for team in config.teams or () if team not in stack.teams):
                known = f"{did_you_mean(team, stack.teams)} Teams: {', '.join(stack.teams) or 'none'}."
                message = f"there is no team {team}.{known}"
                yield Finding(f"{PATH}.{name}.teams", message, reads=(f"gpufleet:teams.{team}",))
            if isinstance(fleet.cluster, ExistingEks):
                role = mount_role(config.type, fleet, "aws")
                rights = (
                    f", with a role for kube-system/{role.service_account} that may mount it" if role else ""
                )
                message = (
                    f"gpufleet installs no driver in an existing cluster. It needs AWS's {config.type} driver"
                )
                yield Finding(f"{PATH}.{name}", f"{message}{rights}.", "warning")

    def changes(self, old: Fleet, new: Fleet) -> Iterator[Change]:
        before, after = old.stack.storage, new.stack.storage
        for name in sorted(before.keys() | after.keys()):
            if name not in after:
                yield Change(
                    f"storage/{name}", "none", f"is removed. {what_is_left(record_of(old.stack)[name])}"
                )
            elif name not in before:
                yield Change(f"storage/{name}", "none", f"is added, on {after[name].type}")
            else:
                yield from compare(f"storage/{name}", _RULES, before[name], after[name])
