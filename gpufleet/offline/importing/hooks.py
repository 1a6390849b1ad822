"""The hooks of a draft that can run on our nodes."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from gpufleet.fleet.hooks import controls_kubelet
from gpufleet.fleet.rules.node import NEEDS_KUBELET
from gpufleet.offline.importing.draft import GroupDraft, slug

_INSTALLS_DRIVER = re.compile(
    r"nvidia[-\w]{0,40}(bootstrap|install|driver|device-plugin)|install\b.{0,200}\bnvidia-(driver|\d|open|dkms)"
    r"|nvidia-linux|cuda-drivers",
    re.IGNORECASE,
)
_OBSTACLES: dict[str, Callable[[str], object]] = {
    "restarts kubelet": controls_kubelet,
    "waits for kubelet": NEEDS_KUBELET.search,
    "needs Docker": re.compile(r"\bdocker\b(?!\.io)").search,
}


def usable_hooks(draft: GroupDraft) -> Iterator[dict[str, Any]]:
    """Yields the hooks that can be carried, and writes a note on every hook."""
    note, names = draft.source.note, set[str]()
    for number, given in enumerate(draft.hooks, 1):
        container = given.get("container")
        title = f"the hook {given['name']}" + (f" ({container['image']})" if container else "")
        parts = [container["image"], *container["command"]] if container else []
        text = given.get("run") or given.get("unit") or " ".join(parts)
        name = slug(given["name"]) or "hook"
        hook = given | {"name": f"{name}-{number}" if name in names else name}
        if _INSTALLS_DRIVER.search(text):
            note(f"{title} installs a driver. It is replaced by ours, which verifies the image's driver.")
        elif obstacles := [what for what, is_in in _OBSTACLES.items() if is_in(text)]:
            note(f"left out {title}: it {' and '.join(obstacles)}, which no hook can here.")
        elif draft.accepts("hooks", [hook], title):
            note(f"{title} is carried as it is. Check that it suits Amazon Linux 2023.")
            names.add(hook["name"])
            yield hook
