"""`gpufleet:backups`: snapshots of the volumes that claims make, by Data Lifecycle Manager."""

from collections.abc import Iterator

from gpufleet.base.errors import Finding
from gpufleet.config import BackupsConfig
from gpufleet.config.fields import seconds
from gpufleet.fleet.addon import Addon
from gpufleet.fleet.catalogue import prices
from gpufleet.fleet.change import Change, Rules, compare
from gpufleet.fleet.cluster import NewEks
from gpufleet.fleet.cost import per_month
from gpufleet.fleet.fleet import Fleet

BACKUP_TAG = "gpufleet/backup"
_RULES: Rules[BackupsConfig] = {
    "every": ("none", lambda config: f"{seconds(config.every) // 3600}h"),
    "keepDays": ("none", lambda config: config.keep_days),
}


def target_tags(fleet: Fleet) -> dict[str, str]:
    """A volume with either tag is backed up. The stack's own tag would match the nodes' disks too.

    Only volumes that are made after `backups` is set get the first. The EBS driver sets the second itself.
    """
    return {BACKUP_TAG: fleet.id, "KubernetesCluster": fleet.stack.cluster.name}


class Backups(Addon):
    """The lifecycle policy. Nothing of it runs in the cluster."""

    name = "backups"

    def is_wanted(self, fleet: Fleet) -> bool:
        return bool(fleet.stack.backups)

    def costs(self, fleet: Fleet) -> Iterator[tuple[str, float]]:
        yield f"backups (plus {per_month(prices.disk(1, 'snapshot'))} a GiB)", 0

    def rules(self, fleet: Fleet) -> Iterator[Finding]:
        if fleet.stack.backups and not isinstance(fleet.cluster, NewEks):
            message = "needs a cluster that the stack creates, so that the claims are all its own. Remove it."
            yield Finding("gpufleet:backups", message)

    def changes(self, old: Fleet, new: Fleet) -> Iterator[Change]:
        before, after = old.stack.backups, new.stack.backups
        if before and after:
            yield from compare("backups", _RULES, before, after)
        elif after:
            yield Change(
                "backups", "none", f"begin, every {after.every}, and are kept for {after.keep_days} days"
            )
        elif before:
            yield Change("backups", "none", "end. The snapshots are kept, and billed, until you delete them")
