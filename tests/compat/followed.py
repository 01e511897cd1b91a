"""Runs another package's own tests with every call followed, to show that rewriting keeps meaning.

    python tests/compat/followed.py networkx scipy.optimize

The arguments are those of `pytest --pyargs`. This file is also the pytest plugin that does the
work: it calls each test inside `grad`, where no tracked value reaches it. The tests that do not
pass are then run again without the plugin, and must have the same outcome there. The run also fails
if nothing was rewritten, or if a function that has a source file could not be followed.
"""

import collections
import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import autograd as ag
from autograd.source import twins

HERE = Path(__file__).resolve().parent
# These tests cannot pass when they are followed. Each line is the end of an id, and then a reason.
KNOWN = HERE / "followed_differences.txt"

outcomes = {}
functions = collections.Counter()
missed = set()


def pytest_addoption(parser):
    parser.addoption("--report", help="the file in which to write the outcomes")
    parser.addoption("--plain", help="run the tests that did not pass in this report, unfollowed")


def has_source(fn):
    """Hypothesis generates wrappers that claim the file and line of the function inside."""
    file, module = fn.__code__.co_filename, str(fn.__globals__.get("__name__"))
    return os.path.isfile(file) and not module.startswith("hypothesis_temporary_module")


def pytest_configure(config):
    decide = twins._verdict

    def counted(fn):
        verdict, code = decide(fn), fn.__code__
        if not isinstance(verdict, twins.Unfollowed):
            functions["rewritten"] += 1
        elif verdict.kind is twins.Kind.OURS or verdict.reason.endswith("is not followed"):
            functions["left alone on purpose"] += 1
        elif has_source(fn):
            functions["missed"] += 1
            missed.add(f"{code.co_filename}:{code.co_firstlineno}: {verdict.reason}")
        else:
            functions["without source"] += 1
        return verdict

    twins._verdict = counted


def pytest_collection_modifyitems(config, items):
    if config.getoption("plain"):
        followed = json.loads(Path(config.getoption("plain")).read_text())["outcomes"]
        items[:] = [item for item in items if followed.get(item.nodeid, "passed") != "passed"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    if item.config.getoption("plain") or not isinstance(item, pytest.Function):
        return (yield)
    test = item.obj

    @functools.wraps(test)
    def followed(*args, **kwargs):
        def run(x):
            test(*args, **kwargs)
            return 2 * x

        assert ag.grad(run)(1.0) == 2

    item.obj = followed
    try:
        return (yield)
    finally:
        item.obj = test


def pytest_runtest_logreport(report):
    if outcomes.get(report.nodeid, "passed") == "passed":
        outcomes[report.nodeid] = report.outcome


def pytest_sessionfinish(session):
    if path := session.config.getoption("report"):
        report = {"outcomes": outcomes, "functions": functions, "missed": sorted(missed)}
        Path(path).write_text(json.dumps(report))


def run_pytest(report, *args):
    """Run pytest in the folder of `report`, away from our own settings, and return the report."""
    paths = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    root = Path(pytest.__file__).parents[1]
    options = ["-q", "-p", "followed", "-p", "no:cacheprovider", f"--rootdir={root}"]
    command = [sys.executable, "-m", "pytest", *options, f"--report={report}", "--pyargs", *args]
    done = subprocess.run(command, cwd=report.parent, env=os.environ | {"PYTHONPATH": paths})
    if done.returncode not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        sys.exit(f"pytest stopped with status {done.returncode}.")
    return json.loads(report.read_text())


def main(args):
    with tempfile.TemporaryDirectory() as folder:
        first, second = Path(folder, "followed.json"), Path(folder, "plain.json")
        report = run_pytest(first, "--tb=short", "--disable-warnings", *args)
        followed, plain = report["outcomes"], {}
        if set(followed.values()) != {"passed"}:
            options = [f"--plain={first}", "--tb=no", "--disable-warnings"]
            plain = run_pytest(second, *options, *args)["outcomes"]
    lines = KNOWN.read_text().splitlines()
    known = tuple(line.split()[0] for line in lines if line and not line.startswith("#"))
    differing = [x for x, outcome in followed.items() if outcome != plain.get(x, "passed")]
    new = [name for name in differing if not name.partition("[")[0].endswith(known)]
    print(f"\nPython {sys.version.split()[0]}: {' '.join(args)}")
    print("Tests:", dict(collections.Counter(followed.values())))
    print("Functions:", report["functions"])
    print(f"Outcomes that differ: {len(differing) - len(new)} known, {len(new)} new")
    for name in new:
        print(f"  {name}: {followed[name]} when followed, {plain.get(name)} when not")
    for line in report["missed"]:
        print(f"  Not followed: {line}")
    # The plugin's own `run` is always rewritten, so it does not count.
    return int(bool(new or report["missed"]) or report["functions"].get("rewritten", 0) <= 1)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
