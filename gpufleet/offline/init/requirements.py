"""A new project's requirements.txt: this gpufleet, and the versions of the packages that it runs with."""

import json
from importlib.metadata import PackageNotFoundError, distribution
from urllib.parse import urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpufleet.base.errors import UserError


def requirements_file() -> str:
    """The text of requirements.txt. It pins everything, so that no provider changes unasked."""
    pinned = [f"{name}=={version}" for name, version in sorted(_dependencies().items())]
    return "".join(f"{line}\n" for line in [requirement(), *pinned])


def requirement() -> str:
    """The requirement for this very gpufleet, from where it was installed, without any password or token."""
    installed = distribution("gpufleet")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if not origin:
        return f"gpufleet=={installed.version}"
    parts = urlsplit(origin["url"])
    host = parts.netloc.rpartition("@")[2]
    user = f"{parts.username}@" if parts.scheme == "ssh" and parts.username else ""
    url, source = f"{parts.scheme}://{user}{host}{parts.path}", origin.get("vcs_info")
    if not source:
        return f"gpufleet @ {url}"
    pinned = f"{source['vcs']}+{url}@{source['commit_id']}"
    # The pip that comes with Python 3.11 refuses a name before a repository that has no host.
    return f"gpufleet @ {pinned}" if host else pinned


def _dependencies() -> dict[str, str]:
    """The installed version of each package that gpufleet needs, directly or through another."""
    versions: dict[str, str] = {}
    # Each item is a package and one of its extras, or none. The list grows while it is read.
    needed = [("gpufleet", "")]
    for name, extra in needed:
        try:
            installed = distribution(name)
        except PackageNotFoundError:
            raise UserError(
                f"{name} is not installed, and gpufleet needs it. Install gpufleet again."
            ) from None
        versions[name] = installed.version
        for each in map(Requirement, installed.requires or ()):
            if not each.marker or each.marker.evaluate({"extra": extra}):
                wanted = [(str(canonicalize_name(each.name)), part) for part in ("", *each.extras)]
                needed += [item for item in wanted if item not in needed]
    del versions["gpufleet"]
    return versions
