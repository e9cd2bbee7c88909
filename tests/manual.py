"""The manual's pages, and the examples in them."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def write_files(page, folder):
    """A block that begins with a file's name is that file. Returns the page's other blocks of Python."""
    for block in blocks(page, r"\w+"):
        if name := re.match(r"# (\w+\.\w+)\n", block):
            (folder / name[1]).write_text(block)
    return [block for block in blocks(page, "python") if not re.match(r"# \w+\.py\n", block)]


def first_releases_settings(algorithm):
    """Those that the changelog gives for Atari."""
    table = (ROOT / "CHANGELOG.md").read_text("utf-8").partition("The first release's settings")[2]
    row = next(line for line in table.splitlines() if line.startswith(f"| `{algorithm}`"))
    return {name: ast.literal_eval(value) for name, value in re.findall(r"`(\w+)=([^`]+)`", row)}
