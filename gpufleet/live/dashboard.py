"""A port-forward to Kubeflow's gateway, as the stack's AWS identity or as a researcher's own."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from gpufleet.config.login import AwsLogin, principal
from gpufleet.live.aws import Aws, AwsError
from gpufleet.live.credentials import LoginError
from gpufleet.live.ownership import NotDeployed, find_cluster
from gpufleet.manifests.kubeconfig import kubeconfig
from gpufleet.model.fleet import Fleet
from gpufleet.problems import UserError

_NO_ACCESS = "Add your IAM role to gpufleet:kubeflow.access, and have an admin run `pulumi up`."
_HINTS = {
    "Unauthorized": _NO_ACCESS,
    "provide credentials": _NO_ACCESS,
    "orbidden": _NO_ACCESS,
    "nable to listen": "Choose another port with --port.",
    "not found": "Has `pulumi up` installed Kubeflow?",
}


def forward(fleet: Fleet, port: int, on_ready: Callable[[], None]) -> None:
    """Runs until it is interrupted, or the connection is lost."""
    stack = fleet.stack
    programs = ("kubectl",) if stack.cluster.kubeconfig else ("kubectl", "aws")
    if missing := [name for name in programs if not shutil.which(name)]:
        raise UserError(f"this needs {' and '.join(missing)} on PATH. Install, and run it again.")
    with tempfile.NamedTemporaryFile("w") as config, tempfile.TemporaryFile("w+") as errors:
        login = [f"--kubeconfig={fleet.kubeconfig_path}", f"--context={stack.cluster.context or ''}"]
        variables = dict(os.environ)
        if not stack.cluster.kubeconfig:
            aws = _identity(fleet)
            # `aws eks get-token` cannot follow every login, so it is given the credentials.
            json.dump(kubeconfig(stack, *_locate(aws, fleet), AwsLogin()), config)
            variables |= aws.as_variables()
            config.flush()
            login = [f"--kubeconfig={config.name}"]
        command = ["kubectl", *login, "--namespace=istio-system", "port-forward"]
        target = ["--address=localhost", "service/istio-ingressgateway", f"{port}:80"]
        with subprocess.Popen(
            [*command, *target], stdout=subprocess.PIPE, stderr=errors, text=True, env=variables
        ) as kubectl:
            try:
                for number, _ in enumerate(kubectl.stdout or ()):
                    if number == 0:
                        on_ready()
            finally:
                kubectl.terminate()
        errors.seek(0)
        reason = (errors.read().strip().splitlines() or ["kubectl ended"])[-1]
    hint = next((hint for sign, hint in _HINTS.items() if sign in reason), "Run it again to reconnect.")
    raise UserError(f"the port-forward stopped: {reason}\n{hint}")


def _identity(fleet: Fleet) -> Aws:
    """A researcher lacks the deployer's profile and roles, and is listed in `kubeflow.access` instead."""
    stack = fleet.stack
    aws = Aws(stack.region, fleet.login)
    try:
        aws.client("eks")
    except LoginError as error:
        own = Aws(stack.region, replace(fleet.login, profile="", roles=()))
        with suppress(AwsError):
            if stack.kubeflow and principal(own.caller) in map(principal, stack.kubeflow.access):
                return own
        raise LoginError(f"{error}\nOr log in as a role that is in gpufleet:kubeflow.access.") from None
    return aws


def _locate(aws: Aws, fleet: Fleet) -> tuple[str, str]:
    try:
        cluster = find_cluster(aws, fleet)
    except NotDeployed:
        raise
    except AwsError as error:
        raise UserError(
            f"cannot find the cluster {fleet.stack.cluster.name} in {aws.region}: {error}\n"
            "Check that your AWS credentials allow eks:DescribeCluster."
        ) from None
    return cluster["endpoint"], cluster["certificateAuthority"]["data"]
