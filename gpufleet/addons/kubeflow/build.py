"""Builds upstream's components with kustomize, offline, and caches the result."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from gpufleet.addons.kubeflow.source import Tree, covered_files
from gpufleet.base import pins
from gpufleet.base.errors import UserError
from gpufleet.base.manifests import Manifest, digest
from gpufleet.clients import conda

KUSTOMIZE_VERSION = f"v{pins.KUSTOMIZE[0].partition('=')[2]}"
# A folder of a repository, or a release's file, which kubebuilder projects build from config/default.
_REMOTE_BASE = re.compile(
    r"https://github\.com/[\w-]+/([\w-]+)/+(?:releases/download/\S+|([\w/-]+)\?ref=\S+)"
)


# Kubeflow's copy of KServe is a file that its digest leaves out. This is what that file is generated from.
_GENERATED = {"- kserve_kubeflow.yaml": ("kserve", "config/overlays/kubeflow")}


def build(trees: Sequence[Tree], paths: Sequence[str]) -> dict[str, list[Manifest]]:
    """The objects of each kustomization, by its path in the first tree."""
    key = digest([[tree.digest for tree in trees], list(paths), KUSTOMIZE_VERSION])
    cached = conda.cache_dir() / "kubeflow" / f"built-{key}.json"
    if not cached.exists():
        cached.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cached.parent) as scratch, ThreadPoolExecutor(4) as pool:
            root = self_contained_copy(trees, Path(scratch))
            program = conda.program(pins.KUSTOMIZE, "kustomize")
            built = dict(zip(paths, pool.map(lambda path: _build(program, root, path), paths), strict=True))
            result = Path(scratch, "built.json")
            result.write_text(json.dumps(built))
            result.replace(cached)
    objects: dict[str, list[Manifest]] = json.loads(cached.read_text())
    return objects


def self_contained_copy(trees: Sequence[Tree], scratch: Path) -> Path:
    """Copies the source so that it builds offline, and returns the copy of Kubeflow's repository.

    Upstream names other repositories by tags that can move. The copy points at the verified files instead.
    """
    names = {tree.archive.name for tree in trees}
    for tree in trees:
        for path in covered_files(tree.folder, tree.archive):
            target = scratch / tree.archive.name / path
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(tree.folder / path, target)
            if target.name == "kustomization.yaml":
                text = target.read_text("utf-8")
                for remote in _REMOTE_BASE.finditer(text):
                    if remote[1] in names:
                        ours = scratch / remote[1] / (remote[2] or "config/default")
                        text = text.replace(remote[0], os.path.relpath(ours, target.parent))
                for line, (name, folder) in _GENERATED.items():
                    text = text.replace(line, f"- {os.path.relpath(scratch / name / folder, target.parent)}")
                target.write_text(text, "utf-8")
    return scratch / trees[0].archive.name


def _build(program: str, root: Path, path: str) -> list[Manifest]:
    # Collecting garbage less often saves about 30% of kustomize's time.
    variables = os.environ | {"GOGC": "400"}
    result = subprocess.run(
        [program, "build", path], cwd=root, env=variables, capture_output=True, encoding="utf-8"
    )
    if result.returncode:
        reason = "\n".join(line for line in result.stderr.splitlines() if not line.startswith("#"))
        raise UserError(
            f"kustomize could not build Kubeflow's {path}. Check that the source is Kubeflow "
            f"{pins.KUBEFLOW_VERSION}.\n{reason[-1000:]}"
        )
    return list(yaml.load_all(result.stdout, yaml.CSafeLoader))
