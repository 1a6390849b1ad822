"""Edits `gpufleet:mode` in a stack file, and leaves every other byte as it is."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import yaml

from gpufleet.base.errors import UserError
from gpufleet.base.yamlfile import SETTINGS_FILE, parse_documents
from gpufleet.config.stack import Mode

MODE_KEY = "gpufleet:mode"


def with_mode(path: Path, mode: Mode, project: str | None) -> bytes:
    """Returns a stack file's bytes with this mode. In a project named gpufleet, the key may lack its
    namespace.
    """
    encoding = json.detect_encoding(data := path.read_bytes())
    text = data.decode(encoding)
    keys = (MODE_KEY, "mode") if project == "gpufleet" else (MODE_KEY,)
    (before,) = parse_documents(text, str(path), SETTINGS_FILE)
    key = next((key for key in keys if key in (before.get("config") or {})), MODE_KEY)
    edited = _edited(text, key, mode)
    expected = before | {"config": (before.get("config") or {}) | {key: mode}}
    try:
        is_right = parse_documents(edited, str(path), SETTINGS_FILE) == [expected]
    except UserError:
        is_right = False
    if not is_right:
        raise UserError(
            f"cannot edit {path} safely. Add `{MODE_KEY}: awake` on a line of its own under `config:`."
        )
    return edited.encode(encoding)


def _edited(text: str, key: str, mode: Mode) -> str:
    root = next(
        node for node in yaml.compose_all(text, yaml.SafeLoader) if isinstance(node, yaml.MappingNode)
    )
    name, config = next(((k, v) for k, v in root.value if k.value == "config"), (None, None))
    if name is None or not isinstance(config, yaml.MappingNode) or not config.value:
        return text
    for each, value in config.value:
        if each.value == key:
            start, end = value.start_mark.index, value.end_mark.index
            quote = value.style if getattr(value, "style", None) in ("'", '"') else ""
            return f"{text[:start]}{'' if end > start else ' '}{quote}{mode}{quote}{text[end:]}"
    first = config.value[0][0].start_mark
    if config.flow_style:
        return f'{text[: first.index]}"{key}": "{mode}", {text[first.index :]}'
    # Straight after `config:`, so that no comment is parted from its key.
    ending = "\r\n" if "\r\n" in text else "\n" if "\n" in text else "\r"
    at = text.index(ending, name.end_mark.index)
    return f"{text[:at]}{ending}{' ' * first.column}{key}: {mode}{text[at:]}"


def write_whole(path: Path, content: bytes) -> None:
    """Replaces a file atomically, so that a reader sees the old content or the new, even after a kill."""
    target = path.resolve()
    try:
        with tempfile.NamedTemporaryFile(dir=target.parent, prefix=".gpufleet-", delete=False) as draft:
            try:
                draft.write(content)
                draft.flush()
                os.fsync(draft.fileno())
                if target.exists():
                    shutil.copymode(target, draft.name)
                else:
                    Path(draft.name).chmod(0o644)
                Path(draft.name).replace(target)
            finally:
                Path(draft.name).unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}. It is unchanged.") from None
