"""Installs pinned programs from conda-forge into the user's cache."""

import asyncio
import hashlib
import os
import re
import shutil
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from gpufleet.base.errors import UserError

CHANNEL_VARIABLE = "GPUFLEET_CONDA_CHANNEL"


def cache_dir() -> Path:
    """The folder in which gpufleet keeps what it has downloaded and built."""
    return Path(os.environ.get("GPUFLEET_CACHE") or user_cache_path("gpufleet", appauthor=False)).absolute()


def program(packages: Sequence[str], name: str) -> str:
    """The path of a program in these packages, which are installed on first use."""
    prefix = install(packages)
    # A package for Windows keeps its programs in the second folder.
    found = shutil.which(name, path=os.pathsep.join(str(prefix / each) for each in ("bin", "Library/bin")))
    if found is None:
        raise UserError(f"{prefix} has lost the program {name}. Delete that folder, and run this again.")
    return found


def install(packages: Sequence[str]) -> Path:
    """The folder that holds these packages, installed on first use."""
    prefix = cache_dir() / "tools" / hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]
    complete = prefix / ".complete"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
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
        channel = os.environ.get(CHANNEL_VARIABLE) or "conda-forge"
        records = await rattler.solve([channel], list(packages), virtual_packages=virtual)
        await rattler.install(records, prefix, show_progress=False)

    try:
        # A Pulumi program runs inside an event loop, and a thread can have only one.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, create()).result()
    except Exception as error:  # rattler's exceptions share no other base
        cause = re.sub(r"://[^/\s]*@", "://", str(error))  # a mirror's URL may hold a password
        raise UserError(
            f"could not install {', '.join(packages)} from conda-forge: {cause}\n"
            f"If this machine cannot reach conda-forge, set {CHANNEL_VARIABLE} to the URL of a mirror."
        ) from None
