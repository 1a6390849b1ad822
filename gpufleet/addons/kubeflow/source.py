"""Gets upstream's files: downloaded by commit and verified, or from a folder that the user names."""

import hashlib
import http.client
import os
import tarfile
import tempfile
import urllib.request
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from gpufleet.addons.kubeflow.apps import APPS
from gpufleet.base import pins
from gpufleet.base.errors import Finding, UserError
from gpufleet.base.pins import Archive
from gpufleet.base.yamlfile import user_path
from gpufleet.clients.conda import cache_dir

VARIABLE = "GPUFLEET_KUBEFLOW_SOURCE"
GITHUB = "https://github.com"
MAX_UNPACKED_BYTES = 1_000_000_000
HOW_TO_SUPPLY = (
    f"Set {VARIABLE}, or gpufleet:kubeflow.source, to a mirror's URL or to a folder that holds "
    f"{pins.KUBEFLOW_ARCHIVE}."
    + "".join(f" The app {app.name} also needs {archive}." for app in APPS for archive in app.archives)
    + f" gpufleet:teams needs {pins.KUEUE_ARCHIVE}."
)


class SourceUnavailable(UserError):
    """Kubeflow's files could be neither downloaded nor found. The message says how to supply them."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"Kubeflow's source is not available: {reason}. {HOW_TO_SUPPLY}")


@dataclass(frozen=True)
class Tree:
    """A folder with the files of one repository, and the digest of those files."""

    archive: Archive
    folder: Path
    digest: str

    @property
    def is_pinned(self) -> bool:
        """Whether the files are exactly the pinned ones."""
        return self.digest == self.archive.digest


def locate(source: str | None, base: Path, archives: Sequence[Archive]) -> list[Tree]:
    """One tree for each archive. A folder is taken as it is; a download must match its digest."""
    place = os.environ.get(VARIABLE) or source or GITHUB
    if place.startswith(("https://", "http://")):
        return [download(archive, place) for archive in archives]
    folders = {archive: user_path(base, place) / archive.name for archive in archives}
    if missing := [str(folder) for folder in folders.values() if not folder.is_dir()]:
        raise SourceUnavailable(f"there is no folder {missing[0]}")
    return [Tree(archive, folder, listing_digest(folder, archive)) for archive, folder in folders.items()]


def unpinned(trees: Sequence[Tree]) -> list[Finding]:
    """A warning if some of the trees do not have exactly the pinned files."""
    differing = " and ".join(f"{tree.archive.name}/" for tree in trees if not tree.is_pinned)
    message = (
        f"the files in {differing} do not match the digests of Kubeflow {pins.KUBEFLOW_VERSION}. "
        "Install them on a real cluster only if you know how they differ."
    )
    return [Finding("gpufleet:kubeflow.source", message, "warning")] if differing else []


def covered_files(folder: Path, archive: Archive) -> list[str]:
    """The sorted paths of the files that an archive's digest covers."""
    paths = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted((p for p in paths if archive.covers(p) and not p.startswith(".git/")), key=str.encode)


def listing_digest(folder: Path, archive: Archive) -> str:
    """SHA-256 of what `sha256sum` prints for the files, sorted by path."""
    paths = covered_files(folder, archive)
    listing = "".join(f"{hashlib.sha256((folder / p).read_bytes()).hexdigest()}  {p}\n" for p in paths)
    return hashlib.sha256(listing.encode()).hexdigest()


def download(archive: Archive, host: str) -> Tree:
    """Downloads and verifies an archive, unless the cache has it."""
    folder = cache_dir() / "kubeflow" / f"{archive.name}-{archive.digest[:16]}"
    if folder.is_dir() and listing_digest(folder, archive) == archive.digest:
        return Tree(archive, folder, archive.digest)
    url = f"{host.rstrip('/')}/{archive.repository}/archive/{archive.commit}.tar.gz"
    if "@" in host:
        raise SourceUnavailable("the mirror's URL holds a login, which gpufleet does not send")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        unpacked = Path(scratch, "new")
        try:
            with urllib.request.urlopen(url, timeout=30) as response:
                _unpack(response, archive, unpacked)
        except (
            OSError,
            EOFError,
            ValueError,
            zlib.error,
            tarfile.TarError,
            http.client.HTTPException,
        ) as error:
            raise SourceUnavailable(f"{url}: {error}") from None
        if (found := listing_digest(unpacked, archive)) != archive.digest:
            raise UserError(
                f"{url} does not hold the pinned files: its digest is {found}, not {archive.digest}. "
                f"Nothing of it was kept. {HOW_TO_SUPPLY}"
            )
        if folder.exists():
            folder.rename(Path(scratch, "damaged"))
        unpacked.rename(folder)
    return Tree(archive, folder, archive.digest)


def _unpack(stream: IO[bytes], archive: Archive, folder: Path) -> None:
    total = 0
    with tarfile.open(fileobj=stream, mode="r|gz") as tar:
        for member in tar:
            total += member.size
            if total > MAX_UNPACKED_BYTES:
                raise ValueError("it unpacks to over 1 GB")
            # The top folder carries the repository's name, which has changed before.
            path = member.name.partition("/")[2]
            if member.isfile() and path and archive.covers(path):
                tar.extract(member.replace(name=path), folder, filter="data")
