"""Which pods get an IAM role of their own."""

from dataclasses import dataclass

from gpufleet.fleet.fleet import Fleet

# Notebooks and pipeline steps run as the first, and a TrainJob's pods as the second.
USER_ACCOUNTS = ("default-editor", "default")


@dataclass(frozen=True)
class Identity:
    """An IAM role for some service accounts of one namespace.

    `name` is part of the names of the role's resources, and `path` is its place in the stack file. `policies`
    holds ARNs, and `passed_policies` holds the names of those in the program's `pod_policies`.
    """

    name: str
    path: str
    namespace: str
    accounts: tuple[str, ...]
    policies: tuple[str, ...]
    passed_policies: tuple[str, ...] = ()


def identities(fleet: Fleet) -> list[Identity]:
    """Every role for pods, from `podIdentities`, the program's `pod_policies`, teams and users."""
    stack, passed = fleet.stack, dict(fleet.inputs.pod_policies)
    found = []
    for entry in stack.pod_identities:
        key = f"{entry.namespace}/{entry.service_account}"
        found.append(_of_account(key, "gpufleet:podIdentities", entry.iam_policies, passed.pop(key, ())))
    found += [_of_account(key, "pod_policies", (), names) for key, names in sorted(passed.items()) if names]
    users = [user for user in stack.kubeflow.users if user.iam_policies] if stack.kubeflow else []
    teams = {name: team.iam_policies for name, team in stack.teams.items() if team.iam_policies}
    found += [
        Identity(name, f"gpufleet:teams.{name}", name, USER_ACCOUNTS, arns) for name, arns in teams.items()
    ]
    return found + [
        Identity(u.home, "gpufleet:kubeflow.users", u.home, USER_ACCOUNTS, u.iam_policies) for u in users
    ]


def _of_account(key: str, path: str, arns: tuple[str, ...], names: tuple[str, ...]) -> Identity:
    namespace, _, account = key.partition("/")
    return Identity(f"{namespace}.{account}", path, namespace, (account,), arns, names)
