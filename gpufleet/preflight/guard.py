"""Stops a run, before its first resource, if it would end a live GPU node or replace the cluster."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import pulumi
import pulumi_aws as aws

from gpufleet.config import StackConfig
from gpufleet.config.limits import suggested_allowance
from gpufleet.config.mode import KEY
from gpufleet.config.scheduling import CAPACITY_LABEL
from gpufleet.live.state import Deployed
from gpufleet.model.fingerprint import fingerprint
from gpufleet.model.fleet import Fleet
from gpufleet.preflight import engine
from gpufleet.problems import Finding, UserError

# `sleep`, `hibernate` and `wake` set this, so that they carry no other edit along.
ONLY_MODE = "GPUFLEET_ONLY_MODE"
SCALING_GROUP_TAG = "aws:autoscaling:groupName"


@dataclass(frozen=True)
class Before:
    """What a run finds. `left_on_spot` names Auto Scaling groups that must go on buying spot for now."""

    deployed: Deployed
    left_on_spot: set[str] = field(default_factory=set)


def guard(fleet: Fleet, name: str, parent: pulumi.Resource) -> tuple[Before, list[Finding]]:
    opts = pulumi.InvokeOptions(parent=parent)
    try:
        was_run = engine.has_outputs() or _has_instances(fleet, opts)
        before = Before(Deployed(name, engine.own_state() if was_run else {}))
        findings = list(replacements(fleet.stack, before.deployed)) or [
            *_mode(fleet, before.deployed),
            *_losses(fleet, before, opts),
        ]
    except Exception as error:  # a failed look-up raises nothing more exact
        raise UserError(
            f"could not find out whether this would end running work, so it stops: {error}"
        ) from None
    return before, findings


def replacements(stack: StackConfig, deployed: Deployed) -> Iterator[Finding]:
    for path, before, after in stack.departures_from(deployed.identity):
        message = f'"{after}" would replace the cluster, which has "{before}".'
        yield Finding(path, f"{message} Put that back, or make a new stack.")


def _mode(fleet: Fleet, deployed: Deployed) -> Iterator[Finding]:
    applied = (deployed.outputs("GpuFleet") or {}).get("fingerprint")
    is_edited = applied not in (None, fingerprint(fleet))
    if is_edited and os.environ.get(ONLY_MODE):
        message = "the stack has other edits that are not applied. Run `pulumi up` first, or undo them."
        yield Finding(KEY, message)
    elif fleet.stack.mode != "hibernated":
        return
    elif deployed.outputs("Deployment", "autoscaler-kube-system/cluster-autoscaler") is None:
        yield Finding(
            KEY, "a first `pulumi up` cannot be hibernated. Apply it as asleep, and then hibernate."
        )
    elif is_edited and deployed.outputs("NodeGroup", "system") is None:
        message = "a hibernated stack takes no other edit, since no pod can start. Undo it, or set asleep."
        yield Finding(KEY, message)


def _live_instances(tag: str, value: str, opts: pulumi.InvokeOptions) -> list[str]:
    found = aws.ec2.get_instances(
        filters=[aws.ec2.GetInstancesFilterArgs(name=f"tag:{tag}", values=[value])],
        instance_state_names=["pending", "running"],
        opts=opts,
    )
    return sorted(found.ids or ())


def _has_instances(fleet: Fleet, opts: pulumi.InvokeOptions) -> bool:
    """A first `pulumi up` that was killed has left no outputs, but it may have left running nodes."""
    of_this_stack = f"{pulumi.get_project()}/{pulumi.get_stack()}/*"
    return not fleet.stack.cluster.kubeconfig and bool(_live_instances("gpufleet/stack", of_this_stack, opts))


def _buys_spot(name: str, opts: pulumi.InvokeOptions) -> bool:
    """Asks AWS and not the state, since somebody may have edited the group in the console."""
    policies = aws.autoscaling.get_group(name=name, opts=opts).mixed_instances_policies or ()
    return any(
        distribution.on_demand_percentage_above_base_capacity < 100
        for policy in policies
        for distribution in policy.instances_distributions
    )


def _losses(fleet: Fleet, before: Before, opts: pulumi.InvokeOptions) -> Iterator[Finding]:
    cluster = fleet.stack.cluster.name
    existing = before.deployed.scaling_groups(cluster)
    # Auto Scaling sets this tag itself, so an instance has it whichever launch template it came from.
    if not (existing and _live_instances(SCALING_GROUP_TAG, f"{cluster}.*", opts)):
        return
    maxima = {share.name: fleet.sizes(share)[1] for node in fleet.nodes for share in node.shares}
    spot = {node.group for node in fleet.nodes if node.config.is_spot}
    losses = defaultdict(list)
    for name in existing:
        if not (ids := _live_instances(SCALING_GROUP_TAG, name, opts)):
            continue
        most, (_, group, zone) = maxima.get(name, 0), name.split(".")
        was_spot = _buys_spot(name, opts)
        # AWS replaces the instances that were bought the other way.
        is_rebought = was_spot != (group in spot)
        if most and is_rebought and was_spot and not _is_meant_for_spot(before.deployed, group, zone):
            before.left_on_spot.add(name)
            message = f"{name} buys spot instances by mistake. Run `pulumi up` when it has no node."
            yield Finding("gpufleet:groups", message, "warning")
        elif is_rebought:
            most = 0
        if len(ids) > most:
            some = f"{len(ids) - most} of " if most else ""
            losses[group].append(f"{some}{', '.join(ids)} in {zone}")
    for group, places in losses.items():
        message = f"this would end running GPU nodes of {group}: {'; '.join(places)}."
        if f"group/{group}" in fleet.stack.allowed:
            yield Finding("gpufleet:allow", f"as allowed, {message}", "warning")
        else:
            line = f"gpufleet:allow: [{suggested_allowance(f'group/{group}')}]"
            # Not under gpufleet:groups, where a secret would hide it.
            yield Finding("gpufleet:allow", f"{message} Wait until they are gone, or add the line `{line}`.")


def _is_meant_for_spot(deployed: Deployed, group: str, zone: str) -> bool:
    """A group that was made with no percentage of on-demand instances got 0 from the provider."""
    return f"label/{CAPACITY_LABEL}" in str((deployed.outputs("Group", f"{group}-{zone}") or {}).get("tags"))
