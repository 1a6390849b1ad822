"""Every key of the stack file with its meaning, which is its field's docstring."""

import ast
import inspect
import itertools
import json
from collections.abc import Iterator

from pydantic import BaseModel

from gpufleet.config.stack import StackConfig
from gpufleet.stackfile.messages import model_in
from gpufleet.stackfile.settings import NAMESPACE, REGION_KEY


def meanings(model: type[BaseModel]) -> dict[str, str]:
    """The docstring of each field of a model, by the field's name."""
    (definition,) = ast.parse(inspect.getsource(model)).body
    return {
        ast.unparse(field.target): " ".join(str(text.value.value).split())
        for field, text in itertools.pairwise(getattr(definition, "body", ()))
        if isinstance(field, ast.AnnAssign)
        and isinstance(text, ast.Expr)
        and isinstance(text.value, ast.Constant)
    }


def sections(model: type[BaseModel] = StackConfig, path: str = "") -> Iterator[tuple[str, type[BaseModel]]]:
    """Yields each model of the stack file, with its path."""
    yield path, model
    for field in model.model_fields.values():
        if inner := model_in(field.annotation):
            each = ".NAME" if field.default == {} else "[]" if field.default == () else ""
            yield from sections(
                inner, f"{path}.{field.alias}{each}" if path else f"{NAMESPACE}:{field.alias}{each}"
            )


def reference() -> str:
    """Writes the manual's page of keys."""
    lines = [
        "# Every key",
        "",
        (
            "This page lists every key of the stack file, with its default. "
            "[The stack file](topics/stack-file.md)"
        ),
        "explains the rules that apply to all keys. `make golden` generates this page from the source.",
    ]
    for path, model in sections():
        told = meanings(model)
        lines += [
            "",
            f"## `{path}`" if path else "## Under `config`",
            "",
            "| Key | Default | Meaning |",
            "|---|---|---|",
        ]
        for name, field in model.model_fields.items():
            key = field.alias if path else REGION_KEY if name == "region" else f"{NAMESPACE}:{field.alias}"
            is_blank = field.default in (None, (), {}) or isinstance(field.default, BaseModel)
            default = (
                "required" if field.is_required() else "" if is_blank else f"`{json.dumps(field.default)}`"
            )
            lines.append(f"| `{key}` | {default} | {told[name]} |")
    return "\n".join(lines) + "\n"
