"""`make bench`: Kubeflow's install against upstream's loop, and its cost in a preview and in the state."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import yaml

from gpufleet.addons.kubeflow import build, source
from gpufleet.addons.kubeflow.releases import archives_for, component_paths, kubeflow_releases
from gpufleet.base import pins
from gpufleet.base.manifests import holds
from gpufleet.clients import conda
from gpufleet.sandbox import programs
from gpufleet.sandbox.kube import Kube, place
from tests.sandbox.project import Project
from tests.support import shipped_fleet

FLEET = shipped_fleet("p3")
# As in upstream's README, which sleeps for 20 seconds.
LOOP = 'while ! "$0" build "$1" | kubectl apply --server-side --force-conflicts -f -; do sleep "$2"; done'
PREVIEWS = 3


@contextmanager
def cluster_without_kubeflow():
    """Yields the project, and the `kubeflow` key that was taken out. Its cache holds tools but no build."""
    with tempfile.TemporaryDirectory() as folder, Project(Path(folder)).running("-s", "p3") as project:
        (project.folder / "cache").mkdir()
        (project.folder / "cache/tools").symlink_to(conda.cache_dir() / "tools")
        with project.editing() as config:
            kubeflow = config.pop("gpufleet:kubeflow")
            config["gpufleet:cluster"]["system"] = {"instanceType": "m6i.xlarge", "minSize": 2}
        project.up()
        yield project, kubeflow


def race(project, command, deployments):
    """Seconds until every Deployment is available, and until the command has ended too."""
    kube = Kube(project.sandbox.folder / "clusters" / FLEET.stack.cluster.name)
    environment = project.sandbox.environment() | {"GPUFLEET_CACHE": str(project.folder / "cache")}
    started = time.monotonic()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, cwd=project.folder, env=environment, stdout=log, stderr=log)
        while not deployments <= {place(d) for d in kube.all("deployments") if holds(d, "Available")}:
            if process.poll() or time.monotonic() - started > 600:
                process.terminate()
                log.seek(0)
                raise SystemExit(log.read())
            time.sleep(0.5)
        available = time.monotonic() - started
        assert process.wait() == 0
    return available, time.monotonic() - started


def preview_seconds(project):
    def once():
        started = time.monotonic()
        project.pulumi("preview", "--expect-no-changes", GPUFLEET_CACHE=str(project.folder / "cache"))
        return time.monotonic() - started

    return statistics.median(once() for _ in range(PREVIEWS))


def measure_ours(deployments):
    with cluster_without_kubeflow() as (project, kubeflow):
        without = preview_seconds(project)
        with project.editing() as config:
            config["gpufleet:kubeflow"] = kubeflow
        available, ended = race(project, ["pulumi", "up", "--yes", "--skip-preview"], deployments)
        (state,) = project.sandbox.folder.glob("state/.pulumi/stacks/*/sandbox.json")
        return {
            "gpufleet: Deployments available, s": available,
            "gpufleet: command ended, s": ended,
            "preview without Kubeflow, s": without,
            "preview with Kubeflow, s": preview_seconds(project),
            "state, MB": state.stat().st_size / 1e6,
        }


def measure_upstream(deployments, pause):
    config = FLEET.stack.kubeflow
    with cluster_without_kubeflow() as (project, _):
        trees = source.locate(config.source, FLEET.base, archives_for(config))
        root = build.self_contained_copy(trees, project.folder / "upstream")
        paths = [
            *(path for paths in component_paths(config).values() for path in paths),
            "common/user-namespace/base",
        ]
        example = root / "example/kustomization.yaml"
        # Upstream's own file, with its sort order, less the components that we do not install.
        kustomization = yaml.safe_load(example.read_text())
        kustomization["resources"] = [
            r for r in kustomization["resources"] if os.path.relpath(r, "..") in paths
        ]
        assert len(kustomization["resources"]) == len(paths)
        example.write_text(json.dumps(kustomization))
        available, ended = race(
            project,
            ["bash", "-c", LOOP, conda.program(pins.KUSTOMIZE, "kustomize"), example.parent, pause],
            deployments,
        )
        return {"upstream: Deployments available, s": available, "upstream: command ended, s": ended}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pause", default="20", help="seconds that upstream's loop sleeps between passes")
    options = parser.parse_args()
    releases, _ = kubeflow_releases(FLEET)
    deployments = {place(o) for release in releases for o in release.objects if o["kind"] == "Deployment"}
    figures = defaultdict(list)
    for number in range(options.rounds):
        print(f"Round {number + 1} of {options.rounds}", flush=True)
        for name, value in (measure_ours(deployments) | measure_upstream(deployments, options.pause)).items():
            figures[name].append(value)

    median = {name: statistics.median(values) for name, values in figures.items()}
    print(f"\nMedians (and ranges), {len(deployments)} Deployments, {os.cpu_count()} cores")
    print(f"Supplied programs: {', '.join(programs.supplied_names()) or 'none'}")
    for name, values in figures.items():
        print(f"{name:38}{median[name]:6.1f}  ({min(values):.1f} to {max(values):.1f})")
    for name, ours, theirs in (
        ("Deployments available", "gpufleet: Deployments available, s", "upstream: Deployments available, s"),
        ("command ended", "gpufleet: command ended, s", "upstream: command ended, s"),
        ("preview", "preview with Kubeflow, s", "preview without Kubeflow, s"),
    ):
        print(f"{'ratio: ' + name:38}{median[ours] / median[theirs]:6.2f}")


if __name__ == "__main__":
    main()
