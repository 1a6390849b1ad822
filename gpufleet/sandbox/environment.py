"""The variables that point Pulumi, kubectl and the AWS SDKs at the sandbox and at nothing else."""

import os
import shlex
from collections.abc import Mapping
from functools import cache
from typing import Any

from gpufleet.sandbox.processes import LOOPBACK

ACCOUNT = "123456789012"
# Whatever could name a real account, cluster or state backend.
FOREIGN = ("AWS_", "PULUMI_", "KUBE", "HELM_", "TF_", "ETCD_")


def aws_variables(endpoint: str) -> dict[str, str]:
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_EKS": f"{endpoint}/eks",
        "AWS_ENDPOINT_URL_DLM": f"{endpoint}/dlm",
        "AWS_ACCESS_KEY_ID": "sandbox",
        "AWS_SECRET_ACCESS_KEY": "sandbox",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def isolated(ours: Mapping[str, str], programs: str = "") -> dict[str, str]:
    """The caller's environment with ours in place of the foreign variables, and `programs` first on PATH."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN)}
    direct = (kept.get("NO_PROXY") or kept.get("no_proxy") or "").split(",")
    no_proxy = ",".join(dict.fromkeys(filter(None, [LOOPBACK, *direct])))
    path = os.pathsep.join(dict.fromkeys(filter(None, [programs, *os.get_exec_path()])))
    return {**kept, "NO_PROXY": no_proxy, "no_proxy": no_proxy, "PATH": path, **ours}


def as_shell(environment: Mapping[str, str]) -> str:
    """Commands that turn the caller's environment into this one."""
    dropped = [
        f"unset {name}" for name in sorted(os.environ) if name not in environment and name.isidentifier()
    ]
    changed = [
        f"export {name}={shlex.quote(value)}"
        for name, value in environment.items()
        if name.startswith(FOREIGN) or os.environ.get(name) != value
    ]
    return "\n".join([*dropped, *changed])


def aws_client(service: str, region: str, key: str = "sandbox", endpoint: str = "") -> Any:
    """A client of the emulator. Without `endpoint`, of the one that this process belongs to."""
    return _client(service, region, key, endpoint or os.environ["AWS_ENDPOINT_URL"])


@cache
def _client(service: str, region: str, key: str, endpoint: str) -> Any:
    import botocore.config  # slow, and most commands need no client
    import botocore.session

    # Each is (key in a config file, variable, default, conversion), so the user's profiles stay unread.
    unread = (None, None, os.devnull, None)
    settings = {"profile": (None, None, None, None), "config_file": unread, "credentials_file": unread}
    return botocore.session.Session(settings).create_client(
        service,
        region,
        endpoint_url=f"{endpoint}/{service}" if service in ("eks", "dlm") else endpoint,
        aws_access_key_id=key,
        aws_secret_access_key="sandbox",
        config=botocore.config.Config(proxies={}),
    )
