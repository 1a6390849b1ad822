"""Installs pinned programs from conda-forge into the user's cache."""

import asyncio
import fcntl
import hashlib
import os
import shutil
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpufleet.problems import UserError

CHANNEL = "conda-forge"


class InstallFailed(UserError):
    """The packages could not be found, downloaded or unpacked."""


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
    import rattler  # slow, and needed only once

    async def create() -> None:
        virtual = rattler.VirtualPackage.detect()
        records = await rattler.solve([CHANNEL], list(packages), virtual_packages=virtual)
        await rattler.install(records, prefix, show_progress=False)

    try:
        # A Pulumi program runs inside an event loop, and a thread can have only one.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, create()).result()
    except Exception as error:  # rattler's exceptions share no other base
        raise InstallFailed(f"could not install {', '.join(packages)} from conda-forge: {error}") from None
