"""A deployed stack, as the live commands see it."""

from dataclasses import dataclass, replace
from functools import cached_property

from gpufleet.config.login import ALLOWED
from gpufleet.config.mode import Mode
from gpufleet.live.aws import Aws, AwsError
from gpufleet.live.cluster_api import ClusterApi
from gpufleet.live.ownership import NotDeployed, find_cluster, not_deployed
from gpufleet.live.reach import as_aws_identity
from gpufleet.live.snapshot import Snapshot
from gpufleet.model.fleet import Fleet


@dataclass(frozen=True)
class Site:
    fleet: Fleet

    @cached_property
    def aws(self) -> Aws:
        return Aws(self.fleet.stack.region, self.fleet.login)

    @cached_property
    def cluster(self) -> ClusterApi:
        """Raises `AwsError`."""
        return as_aws_identity(self.aws, find_cluster(self.aws, self.fleet))

    def require_deployed(self) -> None:
        """Raises `NotDeployed`, or another `AwsError` if AWS does not say."""
        fleet, cluster = self.fleet, self.fleet.stack.cluster
        _ = self.cluster
        if not cluster.is_ours and fleet.nodes and not self.aws.scaling_groups(fleet.id):
            raise NotDeployed(not_deployed(self.aws, f"the cluster {cluster.name} has none of its groups"))

    def require_known_account(self) -> None:
        """Raises `AwsError` if the stack's login could not be read, and nothing else shows its account."""
        login = self.fleet.login
        if not login.unread or login.account:
            return
        try:
            find_cluster(self.aws, self.fleet)
        except NotDeployed:
            raise AwsError(
                f"account {self.aws.account} may not be the stack's, since {' and '.join(login.unread)}. "
                f"Write the stack's account, alone, in {ALLOWED} in the stack file."
            ) from None

    def look(self) -> Snapshot:
        try:
            return Snapshot(self.fleet, self.aws, self.cluster)
        except AwsError as error:
            return Snapshot(self.fleet, self.aws, None, {"the cluster": str(error)})

    def in_mode(self, mode: Mode) -> "Site":
        return Site(replace(self.fleet, stack=self.fleet.stack.model_copy(update={"mode": mode})))
