"""Differentiates other people's functions, and holds each verdict to `survey_verdicts.txt`.

There are two surveys: functions from packages, and the docstring examples of NumPy and SciPy. By
default, every function from a package is tried, and a third of the examples, chosen by a hash of
their names. `--all` tries every example, and other arguments name single cases.
"""

import collections
import contextlib
import io
import sys
import zlib
from pathlib import Path

import docstring_calls
import package_cases
from verdicts import Verdict, judge

VERDICTS = Path(__file__).with_name("survey_verdicts.txt")


def expected_verdicts():
    """The verdict on each case that is not right. The names stand under their verdict."""
    expected, verdict = {}, None
    for line in VERDICTS.read_text().splitlines():
        if line.startswith(" "):
            expected.update(dict.fromkeys(line.split(), verdict))
        elif line and not line.startswith("#"):
            verdict = Verdict(line)
    return expected


def chosen(arguments):
    if arguments and arguments != ["--all"]:
        return arguments
    examples = docstring_calls.documented()
    sample = [name for name in examples if arguments or zlib.crc32(name.encode()) % 3 == 0]
    return [*sample, *package_cases.CASES]


def outcome(name):
    """The verdict and its explanation, or None for an example with nothing to differentiate."""
    with contextlib.redirect_stdout(io.StringIO()):
        if name in package_cases.CASES:
            return judge(*package_cases.CASES[name]())
        call = docstring_calls.first_call(name)
        with docstring_calls.seeded():
            return None if call is None else judge(call, call.point())


def main(arguments):
    expected, surprises = expected_verdicts(), 0
    counts = collections.defaultdict(collections.Counter)
    for name in chosen(arguments):
        if (found := outcome(name)) is None:
            continue
        verdict, explanation = found
        counts["packages" if name in package_cases.CASES else "examples"][verdict] += 1
        if verdict is not (wanted := expected.get(name, Verdict.RIGHT)):
            surprises += 1
            print(f"{name} is {verdict}, but is listed as {wanted}. {explanation}", flush=True)
    for survey, count in counts.items():
        print(f"{count.total()} {survey}:", ", ".join(f"{n} {x}" for x, n in count.most_common()))
    return 1 if surprises else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
