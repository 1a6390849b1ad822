"""Installs pinned programs from conda-forge into the user's cache."""

import asyncio
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from gpufleet.problems import UserError


def cache_dir() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpufleet"
    return Path(os.environ.get("GPUFLEET_CACHE") or default).absolute()


def install(packages: Sequence[str]) -> Path:
    """The folder that holds these packages, installed on first use."""
    prefix = cache_dir() / "tools" / hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]
    complete = prefix / ".complete"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            print(f"Installing {', '.join(packages)} from conda-forge (once)", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            _create(prefix, packages)
            complete.touch()
    return prefix


def _create(prefix: Path, packages: Sequence[str]) -> None:
    installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if installer is None:
        _create_with_rattler(prefix, packages)
        return
    command = [installer, "create", "-qy", "-p", str(prefix), "--override-channels", "-c", "conda-forge"]
    result = subprocess.run([*command, *packages], capture_output=True, text=True)
    if result.returncode:
        raise UserError(f"{installer} could not install {', '.join(packages)}:\n{result.stderr[-2000:]}")


def _create_with_rattler(prefix: Path, packages: Sequence[str]) -> None:
    try:
        import rattler
    except ImportError:
        raise UserError(
            f"cannot install {', '.join(packages)}. Put micromamba on PATH, or run `pip install py-rattler`."
        ) from None

    async def create() -> None:
        virtual = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], list(packages), virtual_packages=virtual)
        await rattler.install(records, prefix, show_progress=False)

    try:
        asyncio.run(create())
    except Exception as error:  # rattler's exceptions share no other base
        raise UserError(f"could not install {', '.join(packages)} from conda-forge: {error}") from None
