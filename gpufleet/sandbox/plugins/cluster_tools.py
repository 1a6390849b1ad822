"""Runs kubectl and Helm against the cluster that a provider's kubeconfig names."""

import hashlib
import os
import subprocess
from pathlib import Path

from gpufleet.sandbox.plugins.adapter import Failure


def kubeconfig_path(value: str) -> str | None:
    """The file that a provider's `kubeconfig` names, if it names one."""
    path = os.path.expanduser(value)  # noqa: PTH111 (a file's content is too long for a Path)
    return path if os.path.isfile(path) else None  # noqa: PTH113


class ClusterTools:
    def __init__(self, kubeconfig: str, context: str) -> None:
        """`kubeconfig` is a file's content or its path. Without one, the environment's counts."""
        self._environment = dict(os.environ)
        self._flags = {"kubectl": [f"--context={context}"], "helm": [f"--kube-context={context}"]}
        if "clusters" in kubeconfig and not kubeconfig_path(kubeconfig):
            name = f"kubeconfig-{hashlib.sha256(kubeconfig.encode()).hexdigest()[:12]}"
            path = Path(os.environ["PULUMI_HOME"], name)
            path.touch(0o600)
            path.write_text(kubeconfig)
            kubeconfig = str(path)
        if kubeconfig:
            self._environment["KUBECONFIG"] = kubeconfig_path(kubeconfig) or kubeconfig

    def is_reachable(self) -> bool:
        try:
            return bool(self.run("kubectl", "get", "--raw=/version"))
        except Failure:
            return False

    def run(self, *command: str, stdin: str = "") -> str:
        result = subprocess.run(
            [*command, *self._flags[command[0]]],
            env=self._environment,
            input=stdin,
            capture_output=True,
            text=True,
        )
        if result.returncode:
            lines = result.stderr.strip().splitlines()
            raise Failure("\n".join(line for line in lines if "Warning: " not in line))
        return result.stdout
