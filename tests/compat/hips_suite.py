"""Runs HIPS autograd's own tests, unmodified, and holds the result to `expected_failures.txt`.

Arguments name some of its test files, such as `test_scipy.py`; the default is all of them.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from xml.etree import ElementTree

VERSION = "1.9.1"
HERE = Path(__file__).resolve().parent


def expected_failures():
    """The names of tests, or of whole files, each of which stands under its reason."""
    lines = (HERE / "expected_failures.txt").read_text().splitlines()
    return {line.strip() for line in lines if line.startswith(" ")}


def fetch_tests(folder):
    download = ["download", "--quiet", "--no-deps", "--no-binary", "autograd", "--dest", folder]
    subprocess.run([sys.executable, "-m", "pip", *download, f"autograd=={VERSION}"], check=True)
    with tarfile.open(folder / f"autograd-{VERSION}.tar.gz") as archive:
        # The tests alone: the package beside them would be imported in place of ours.
        for member in archive.getmembers():
            if member.isfile() and Path(member.name).parent.name == "tests":
                (folder / Path(member.name).name).write_bytes(archive.extractfile(member).read())


def run_tests(folder, files):
    """Each test's outcome by name. A file that cannot be imported is one failure."""
    report = folder / "report.xml"
    (folder / "pytest.ini").write_text("[pytest]\n")
    options = ["-q", "--tb=no", "-rN", "--disable-warnings", "--continue-on-collection-errors"]
    environment = os.environ | {"PYTHONPATH": str(HERE.parents[1])}
    command = [sys.executable, "-m", "pytest", *options, f"--junitxml={report}", *files]
    if subprocess.run(command, cwd=folder, env=environment).returncode not in (0, 1):
        sys.exit("pytest did not finish")
    passed, failed = set(), {}
    for case in ElementTree.parse(report).iter("testcase"):
        name = "::".join(filter(None, [case.get("classname"), case.get("name")]))
        faults = case.findall("failure") + case.findall("error")
        if faults:
            failed[name] = faults[0].get("message", "").strip().partition("\n")[0]
        elif case.find("skipped") is None:
            passed.add(name)
    return passed, failed


def main(files):
    with tempfile.TemporaryDirectory() as folder:
        fetch_tests(Path(folder))
        passed, failed = run_tests(Path(folder), files)
    stems = {Path(file).stem for file in files}
    expected = {x for x in expected_failures() if not stems or x.partition("::")[0] in stems}
    problems = [f"{name} failed: {failed[name]}" for name in sorted(failed.keys() - expected)]
    problems += [f"{name} is listed, but did not fail" for name in sorted(expected - failed.keys())]
    if not files and len(passed) < 600:
        problems.append("fewer than 600 tests passed")
    print(f"{len(passed)} of HIPS {VERSION}'s tests pass", *problems, sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
