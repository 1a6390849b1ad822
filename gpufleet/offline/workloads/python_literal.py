"""Profiles that are written in Python. The text is parsed, and never run."""

import ast
import json
import re
import warnings
from typing import Any

from gpufleet.base.errors import UserError
from gpufleet.base.yamlfile import WORKLOAD_FILE, parse_documents
from gpufleet.offline.workloads.profiles import SETTINGS

# Python's parser needs a hundred times the text's size in memory.
MAX_CHARACTERS = 1_000_000
PROFILES = "profile_list"
_STARTS_AS_PYTHON = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+\s*(?:[\[{]|[\w.]+ *\+?=|(?:import|from) \w)")


def is_python(text: str, name: str) -> bool:
    """Whether a file holds Python, and not YAML."""
    if name.lower().endswith((".py", ".json", ".yaml", ".yml")):
        return name.lower().endswith(".py")
    has_profiles = re.search(rf"display_name|kubespawner_override|{PROFILES}", text)
    return bool(has_profiles and _STARTS_AS_PYTHON.match(text))


def spawner_settings(text: str, name: str) -> dict[str, Any]:
    """Reads KubeSpawner's settings from Python, without running it.

    A bare dict or list is the profiles. Otherwise they and the other settings are assignments.
    """
    found: dict[str, Any] = {}
    for statement in _parse(text, name).body:
        match statement:
            case ast.Expr(ast.Dict() | ast.List() | ast.Tuple() as value):
                literal = _literal(value, name)
                found[PROFILES] = [
                    *found.get(PROFILES, ()),
                    *(literal if isinstance(literal, list) else [literal]),
                ]
            case ast.Assign([ast.Attribute(attr=key) | ast.Name(id=key)], value) if key in (
                PROFILES,
                *SETTINGS,
            ):
                found[key] = _literal(value, name)
            case _:
                for part in ast.walk(statement):
                    if isinstance(part, ast.Attribute) and part.attr in (PROFILES, *SETTINGS):
                        raise _not_literal(part, name)
    if not isinstance(found.get(PROFILES), list):
        raise UserError(f"{name} holds no profile. Give a dict, a list of them, or `{PROFILES} = [...]`.")
    return found


def _parse(text: str, name: str) -> ast.Module:
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"{name} is over 1 MB, the most Python that gpufleet reads. Is it the right file?")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(re.sub(r"\A((?:[ \t]*(?:#.*)?\n)*+)[ \t]+", r"\1", text))
    except SyntaxError as error:
        raise UserError(f"{name}, line {error.lineno or 1}: not valid Python: {error.msg}.") from None
    except (RecursionError, MemoryError, ValueError):
        raise UserError(f"{name} is nested too deeply, or is not text. Give the profiles alone.") from None


def _literal(value: ast.expr, name: str) -> Any:
    """As plain data, within the limits of any other file."""
    try:
        text = json.dumps(ast.literal_eval(value), ensure_ascii=False)
    except (ValueError, TypeError, RecursionError):
        code = (part for part in ast.walk(value) if isinstance(part, ast.Name | ast.Lambda | ast.BinOp))
        raise _not_literal(next(code, value), name) from None
    return next(iter(parse_documents(text, name, WORKLOAD_FILE)), None)


def _not_literal(part: ast.expr, name: str) -> UserError:
    return UserError(
        f"{name}, line {part.lineno}: this is code, which gpufleet never runs. Write the value itself."
    )
