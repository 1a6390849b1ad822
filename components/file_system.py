"""One EFS or FSx for Lustre file system of `gpufleet:storage`. It is retained when it leaves the stack."""

from dataclasses import dataclass

import pulumi
import pulumi_aws as aws

from gpufleet.addons.shared_storage import GID, STORAGE_LABEL, UID
from gpufleet.config import StorageConfig
from gpufleet.fleet.cluster import NewEks
from gpufleet.fleet.fleet import Fleet
from gpufleet.fleet.tags import stack_tags

from . import _iam
from ._network_and_cluster import Eks, Subnets

NFS_PORTS, LUSTRE_PORTS = [(2049, 2049)], [(988, 988), (1018, 1023)]


@dataclass(frozen=True)
class FileSystemArgs:
    """The arguments of `FileSystem`. `storage` is the entry's name."""

    fleet: Fleet
    storage: str
    config: StorageConfig
    subnets: Subnets
    eks: Eks


class FileSystem(pulumi.ComponentResource):
    """A file system and the way to it from the nodes. `mounting` has what its PersistentVolumes name."""

    mounting: dict[str, pulumi.Output[str]]

    def __init__(self, name: str, args: FileSystemArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__("gpufleet:index:FileSystem", name, None, opts)
        self._prefix, self._args = name, args
        self._child = pulumi.ResourceOptions(parent=self)
        self._kept = pulumi.ResourceOptions(parent=self, retain_on_delete=True)
        self._tags = {
            "Name": f"{args.fleet.stack.cluster.name}-storage-{args.storage}",
            STORAGE_LABEL: args.storage,
            **stack_tags(args.fleet),
        }
        self.mounting = self._efs() if args.config.type == "efs" else self._lustre()
        self.register_outputs({})

    def _efs(self) -> dict[str, pulumi.Output[str]]:
        name, args = self._prefix, self._args
        file_system = (
            args.config.id
            or aws.efs.FileSystem(
                name, encrypted=True, throughput_mode="elastic", tags=self._tags, opts=self._kept
            ).id
        )
        # Once a file system has a policy, it refuses a client with no IAM role. Without one, any pod could
        # mount it as an `nfs` volume.
        in_the_clear = {
            "Effect": "Deny",
            "Principal": {"AWS": "*"},
            "Action": "elasticfilesystem:Client*",
            "Condition": {"Bool": {"aws:SecureTransport": "false"}},
        }
        policy = aws.efs.FileSystemPolicy(
            name, file_system_id=file_system, policy=_iam.policy_document(in_the_clear), opts=self._child
        )
        from_nodes = [
            aws.ec2.SecurityGroupIngressArgs(
                protocol="tcp", from_port=first, to_port=last, security_groups=[args.eks.security_group_id]
            )
            for first, last in NFS_PORTS
        ]
        group = self._security_group(from_nodes, [], self._child)
        targets = [
            aws.efs.MountTarget(
                f"{name}-{zone}",
                file_system_id=file_system,
                subnet_id=subnet,
                security_groups=[group.id],
                opts=pulumi.ResourceOptions(parent=self, depends_on=[policy]),
            )
            for zone, subnet in args.subnets.nodes.items()
        ]
        owner: aws.efs.AccessPointRootDirectoryCreationInfoArgsDict = {
            "owner_uid": UID,
            "owner_gid": GID,
            "permissions": "775",
        }
        point = aws.efs.AccessPoint(
            name,
            file_system_id=file_system,
            posix_user={"uid": UID, "gid": GID},
            root_directory={"path": "/shared", "creation_info": owner},
            tags=self._tags,
            opts=pulumi.ResourceOptions(parent=self, depends_on=targets),
        )
        return {"handle": pulumi.Output.concat(file_system, "::", point.id)}

    def _lustre(self) -> dict[str, pulumi.Output[str]]:
        args = self._args
        if args.config.id:
            found = aws.fsx.LustreFileSystem.get(self._prefix, args.config.id, opts=self._child)
        else:
            found = aws.fsx.LustreFileSystem(
                self._prefix,
                deployment_type="PERSISTENT_2",
                per_unit_storage_throughput=125,
                # The client in EKS's image cannot mount the older default.
                file_system_type_version="2.15",
                storage_capacity=args.config.size,
                subnet_ids=args.subnets.nodes.get(args.fleet.eks.zone)
                or next(iter(args.subnets.nodes.values())),
                security_group_ids=[self._lustre_security_group().id],
                tags=self._tags,
                # A move to another subnet would make a new, empty file system.
                opts=self._kept.merge(pulumi.ResourceOptions(ignore_changes=["subnetIds"])),
            )
        return {"handle": found.id, "dnsname": found.dns_name, "mountname": found.mount_name}

    def _lustre_security_group(self) -> aws.ec2.SecurityGroup:
        """It stays with the file system, so it names the VPC's range and not the cluster's security group."""
        fleet = self._args.fleet
        cidr: pulumi.Input[str] = fleet.stack.network.cidr
        if not (isinstance(fleet.cluster, NewEks) and fleet.cluster.creates_vpc):
            asking = pulumi.InvokeOutputOptions(parent=self)
            cidr = aws.ec2.get_vpc_output(id=self._args.subnets.vpc_id, opts=asking).cidr_block
        inward = [
            aws.ec2.SecurityGroupIngressArgs(
                protocol="tcp", from_port=first, to_port=last, cidr_blocks=[cidr]
            )
            for first, last in LUSTRE_PORTS
        ]
        outward = [aws.ec2.SecurityGroupEgressArgs(protocol="-1", from_port=0, to_port=0, cidr_blocks=[cidr])]
        return self._security_group(inward, outward, self._kept)

    def _security_group(
        self,
        ingress: list[aws.ec2.SecurityGroupIngressArgs],
        egress: list[aws.ec2.SecurityGroupEgressArgs],
        opts: pulumi.ResourceOptions,
    ) -> aws.ec2.SecurityGroup:
        return aws.ec2.SecurityGroup(
            self._prefix,
            name_prefix=f"storage-{self._args.storage}-",
            description="Lets the nodes mount a file system",
            vpc_id=self._args.subnets.vpc_id,
            ingress=ingress,
            egress=egress,
            tags=self._tags,
            opts=opts,
        )
