"""One or more examples of each routine of SciPy's that has a derivative.

Each module here has a dict `CASES`. A key is the routine's name below `scipy`, such as
"linalg.logm", and may go on with a colon and a variant. A value is `(function, *arguments)`: the
function uses SciPy under its own names, and is differentiated by all its floating arguments.

`test_catalogue.py` holds each case to finite differences. `python -m tests.scipy.catalogue` writes
the table of their names into docs/scipy.md.
"""

import collections
import importlib
import pkgutil
import re
from pathlib import Path

PAGE = Path(__file__).parents[3] / "docs" / "scipy.md"
START, END = "<!-- python -m tests.scipy.catalogue -->\n", "<!-- end -->\n"
CASES = {}
for _, _name, _ in pkgutil.iter_modules(__path__):
    if not _name.startswith("_"):
        CASES |= importlib.import_module(f"{__name__}.{_name}").CASES


def table():
    names = collections.defaultdict(set)
    for key in CASES:
        module, _, name = key.partition(":")[0].rpartition(".")
        names[module].add(f"`{name}`")
    rows = [f"| `{k}` | {', '.join(sorted(names[k], key=str.lower))} |\n" for k in sorted(names)]
    densities = {key.partition(":")[0] for key in CASES if re.match(r"stats.*: logp[dm]f", key)}
    count = f"\nOf the distributions, {len(densities)} have a checked `logpdf` or `logpmf`.\n"
    return "".join(["| Module | Checked |\n|---|---|\n", *rows, count])


def page():
    """docs/scipy.md, with today's table."""
    before, _, rest = PAGE.read_text().partition(START)
    return before + START + table() + END + rest.partition(END)[2]
