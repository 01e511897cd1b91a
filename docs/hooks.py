"""MkDocs hooks that let one set of Markdown files serve both the repository and the site.

The README becomes the home page. A source file that a page links to becomes a page of its own.
"""

import os
import re
from pathlib import Path

from mkdocs.structure.files import File

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
README = ROOT / "README.md"
RELATIVE_LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")


def site_path(target):
    """The place in the site of a file of the repository."""
    if target == README:
        return Path("index.md")
    if target.is_relative_to(DOCS):
        return target.relative_to(DOCS)
    return Path("source", f"{target.relative_to(ROOT)}.md")


def linked_file(page, link):
    """The file of the repository that a link names, or None if there is no such file."""
    target = (page.parent / link).resolve()
    return target if target.is_file() and target.is_relative_to(ROOT) else None


def on_files(files, config):
    def add(path, content):
        files.append(File.generated(config, site_path(path).as_posix(), content=content))

    add(README, README.read_text())
    linked = {
        linked_file(page, link)
        for page in [README, *DOCS.rglob("*.md")]
        for link in RELATIVE_LINK.findall(page.read_text())
    }
    for path in sorted(linked - {None, README}):
        if not path.is_relative_to(DOCS):
            language = "python" if path.suffix == ".py" else "text"
            add(path, f"# {path.relative_to(ROOT)}\n\n````{language}\n{path.read_text()}\n````\n")


def on_page_markdown(markdown, page, config, files):
    here = Path(page.file.src_uri)
    source = README if here == site_path(README) else DOCS / here
    if not source.exists():
        return markdown

    def relink(link):
        # A broken link is left as it is, for MkDocs to report.
        target = linked_file(source, link[0])
        return os.path.relpath(site_path(target), here.parent) if target else link[0]

    return RELATIVE_LINK.sub(relink, markdown)
