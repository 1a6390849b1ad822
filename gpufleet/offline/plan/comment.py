"""A plan as a pull request's comment. Its first line stands alone, and a user's text is always code."""

import re
from collections.abc import Iterable, Iterator

from gpufleet.offline.plan.plan import Plan
from gpufleet.offline.plan.report import ceiling, needs, stoppage

# GitHub takes 65,536 characters, and one comment holds several stacks.
MAX_CHARACTERS = 20_000
MAX_LINE, MAX_DIFF = 500, 5_000


def comment(stack: str, plan: Plan) -> str:
    """Writes a plan as Markdown."""
    refused = " **The plan is refused.**" if plan.refusals else ""
    exposed = f" Newly exposed: {len(plan.exposed)}." if plan.exposed else ""
    return _capped(
        [f"{_code(stack)}: **{stoppage(plan)}** {ceiling(plan)}{exposed}{refused}", *_body(stack, plan)]
    )


def failure(stack: str, message: str) -> str:
    """Writes, as Markdown, why a stack cannot be planned."""
    return f"{_code(stack)}: **The stack cannot be planned.**\n\n{_fenced(message, 'text')}\n"


def _body(stack: str, plan: Plan) -> Iterator[str]:
    if not (plan.changes or plan.refusals or plan.warnings):
        return
    yield f"\n### {_code(stack)}"
    yield from _section("Refused", map(_code, plan.refusals))
    yield from _section(
        "Changes", (f"**{c.impact}** {_code(c.subject)}: {_code(c.detail)}" for c in plan.changes)
    )
    yield from _section("Newly exposed", map(_code, plan.exposed))
    yield from _section("Cost and quota", needs(plan))
    yield from _section("Warnings", (_code(str(warning)) for warning in plan.warnings))
    for group, diff in plan.boot_diffs.items():
        yield f"\n<details><summary>User data of {group}</summary>\n\n{_fenced(diff, 'diff')}\n\n</details>"
    yield f"\nCosts are {plan.cost.basis}."


def _section(title: str, items: Iterable[str]) -> list[str]:
    lines = [f"- {item}" for item in items]
    return [f"\n{title}:\n", *lines] if lines else []


def _capped(blocks: list[str]) -> str:
    text = ""
    for block in blocks:
        if len(text) + len(block) > MAX_CHARACTERS:
            return f"{text}\nThe rest is left out. Run `gpufleet plan` for all of it.\n"
        text += f"{block}\n"
    return text


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def _code(text: str) -> str:
    text = _cut(" ".join(text.split()), MAX_LINE)
    ticks, pad = _ticks(text, 1), " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def _fenced(text: str, language: str) -> str:
    text = _cut(text, MAX_DIFF)
    return f"{_ticks(text, 3)}{language}\n{text}\n{_ticks(text, 3)}"
