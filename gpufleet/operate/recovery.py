"""Brings Pulumi's state back in line with AWS after a run was killed.

The state then lists operations whose outcome Pulumi never learned. Left alone, a resource that was
being made would be made twice, or be billed for ever.
"""

from gpufleet.base.errors import UserError
from gpufleet.clients.aws import Aws, Object
from gpufleet.clients.pulumi import Pulumi
from gpufleet.operate.orphans import Orphans

# Marks a resource until a refresh has read it, so that this too can be killed.
UNREAD = "gpufleet: not read since an interrupted run"


def recover(pulumi: Pulumi, aws: Aws, stack_id: str) -> bool:
    """Repairs the state after a killed run, and returns whether there was anything to repair."""
    state = pulumi.state()
    deployment = dict(state.deployment or {})
    resources = [dict(each) for each in deployment.get("resources") or ()]
    if pending := deployment.pop("pending_operations", None):
        pulumi.say(f"An earlier run was interrupted in {len(pending)} operations. Looking for what it left.")
        _settle(pending, resources, Orphans(aws, stack_id, {each.get("id", "") for each in resources}))

        def save() -> None:
            if pulumi.state().deployment != state.deployment:
                raise UserError("another run is changing the stack. Wait for it, and run this again.")
            pulumi.stack.import_stack(type(state)(state.version, deployment | {"resources": resources}))

        pulumi.locked(save)
    if unread := [each["urn"] for each in resources if UNREAD in each.get("initErrors", ())]:
        pulumi.run(pulumi.stack.refresh, target=unread)
    return bool(pending or unread)


def _settle(pending: list[Object], resources: list[Object], orphans: Orphans) -> None:
    for operation in filter(_needs_settling, pending):
        resource = operation["resource"]
        if operation["type"] != "creating":
            for each in resources:
                if each["urn"] == resource["urn"]:
                    each["initErrors"] = [UNREAD]
        elif found := orphans.find(resource["type"], resource.get("inputs", {})):
            # It may have been the replacement of one that is still there.
            for each in resources:
                if each["urn"] == resource["urn"]:
                    each["delete"] = True
            outputs = resource.get("inputs", {}) | {"id": found}
            if resource["type"].endswith(":PodIdentityAssociation"):
                outputs["associationId"] = found  # the provider reads this kind by that field, not by `id`
            resources.append(resource | {"id": found, "outputs": outputs, "initErrors": [UNREAD]})


def _needs_settling(operation: Object) -> bool:
    """The next `pulumi up` takes over what is in the cluster, but it cannot delete a release that is gone."""
    token = operation["resource"]["type"]
    return bool(token.startswith("aws:") or (token.endswith(":Release") and operation["type"] == "deleting"))
