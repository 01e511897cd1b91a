"""Runs the Python blocks of the manual. `python -m tests.pages` redraws the tutorial's pictures."""

import contextlib
import linecache
import re
import sys
import types
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TUTORIAL = ROOT / "docs" / "tutorial"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_blocks(page):
    """Runs the page's blocks in order, as the cells of one notebook."""
    # Dataclasses and pickle need a real module.
    module = sys.modules["page"] = types.ModuleType("page")
    text = page.read_text()
    try:
        for block in BLOCK.finditer(text):
            padding = "\n" * text.count("\n", 0, block.start(1))  # Errors give the page's lines.
            source, name = padding + block[1], f"{page} ({len(padding)})"
            linecache.cache[name] = (len(source), None, source.splitlines(True), name)
            exec(compile(source, name, "exec"), vars(module))
    finally:
        del sys.modules["page"]


if __name__ == "__main__":
    with contextlib.chdir(TUTORIAL):
        for page in sorted(TUTORIAL.glob("*.md")):
            run_blocks(page)
