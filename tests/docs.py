"""The commands that the manual shows."""

import re
import shlex

from markdown_it import MarkdownIt

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
OFFLINE = ("check", "explain", "export", "import", "init", "plan", "render", "schema", "types")
LIVE_OPTIONS = {"--live", "--pod", "--cluster"}


def blocks(page, language):
    return [
        t.content for t in MarkdownIt().parse(page.read_text()) if t.type == "fence" and t.info == language
    ]


def commands(page):
    """Each line of each `sh` block, less its comment."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [command for line in lines if (command := re.sub(r"(^|\s+)#.*", "", line))]


def is_offline(command):
    program, *arguments = shlex.split(command)
    return program == "gpufleet" and arguments[0] in OFFLINE and not LIVE_OPTIONS & set(arguments)
