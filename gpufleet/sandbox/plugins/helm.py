"""`helm.v3.Release`, by the real Helm."""

import json
from pathlib import Path

from gpufleet.sandbox.plugins.adapter import Failure, Values, has_unknown
from gpufleet.sandbox.plugins.cluster_tools import ClusterTools


def check(release: Values) -> None:
    if not has_unknown(release) and not Path(release["chart"], "Chart.yaml").is_file():
        raise Failure(f"there is no chart at {release['chart']}")


def install(tools: ClusterTools, release: Values, preview: bool) -> tuple[str, Values]:
    """Installs or upgrades. A release that failed stays in the state, for the next run to upgrade."""
    made = f"{release['namespace']}/{release['name']}", release
    if not preview:
        flags = [f"--history-max={release.get('maxHistory', 0)}", "--values=-", *_waiting(release)]
        command = ["helm", "upgrade", "--install", *_named(release), release["chart"], *flags]
        try:
            tools.run(*command, stdin=json.dumps(release.get("values", {})))
        except Failure as failure:
            raise Failure(str(failure), made if exists(tools, release) else None) from None
    return made


def uninstall(tools: ClusterTools, release: Values) -> None:
    tools.run("helm", "uninstall", *_named(release), "--ignore-not-found", *_waiting(release))


def exists(tools: ClusterTools, release: Values) -> bool:
    return release["name"] in tools.run("helm", "list", "--all", "--short", *_named(release)[1:]).split()


def _named(release: Values) -> list[str]:
    return [release["name"], f"--namespace={release['namespace']}"]


def _waiting(release: Values) -> list[str]:
    return [] if release.get("skipAwait") else ["--wait", f"--timeout={release.get('timeout', 300)}s"]
