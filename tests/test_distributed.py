import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import autograd as ag
from tests import ranks
from tests.checks import assert_same
from tests.models import Classifier

ROOT = Path(__file__).parent.parent
MPIEXEC = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"


def launch(*arguments):
    """The exit status and the output of two ranks, which must end by themselves."""
    command = [MPIEXEC, "-n", "2", sys.executable, *arguments]
    with subprocess.Popen(command, cwd=ROOT, stdout=-1, stderr=subprocess.STDOUT, text=True) as job:
        try:
            output = job.communicate(timeout=45)[0]
        finally:
            job.terminate()  # Unlike a kill, this lets mpiexec stop the ranks.
    return job.returncode, output


def test_two_ranks_reach_the_weights_of_one_process_on_the_whole_batch(tmp_path):
    assert launch("-m", "tests.ranks", "everything", tmp_path / "model") == (0, "")
    first, second = (Classifier(seed=5).load(tmp_path / f"model.{k}") for k in range(2))
    assert_same(first.parameters(), second.parameters(), 1e-300)
    assert_same(first.parameters(), ranks.train().parameters(), 1e-5)
    assert abs(first.head.weight - Classifier().head.weight).max() > 0.05


@pytest.mark.parametrize(
    ("case", "text"),
    [
        ("shapes", "(2,) and float64, but rank 1 is at all_reduce('sum') with x of shape (3,)"),
        ("exception", "ZeroDivisionError"),
        ("exit", "rank 1 is at the end of its script"),
    ],
)
@pytest.mark.slow
def test_a_fault_on_one_rank_ends_the_job(case, text):
    status, output = launch("-m", "tests.ranks", case)
    assert status != 0 and text in output


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
@pytest.mark.slow
def test_a_child_of_a_rank_knows_the_rank_and_stays_out_of_the_job(method):
    assert launch("-m", "tests.ranks", "children", method) == (0, "")


def test_a_rank_that_fails_before_it_joins_ends_the_job(monkeypatch):
    monkeypatch.setenv("AUTOGRAD_MPI_START_SECONDS", "0.5")
    status, output = launch(
        "-c", "import os; 1 / int(os.environ['PMI_RANK']); import autograd.distributed"
    )
    assert status != 0 and "ZeroDivisionError" in output and "did not join" in output


def test_without_mpiexec_there_is_one_rank_and_a_step_compiles():
    assert (ag.distributed.rank(), ag.distributed.size()) == (0, 1)
    assert "mpi4py" not in sys.modules
    ranks.values()
    ranks.derivatives()
    assert_same(ranks.train(ag.jit).parameters(), ranks.train().parameters())


def test_several_ranks_without_mpi4py_do_not_run_as_one():
    code = "import sys; sys.modules['mpi4py'] = None; import autograd.distributed"
    env = {**os.environ, "PMI_SIZE": "2"}
    run = subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=env, stderr=-1, text=True)
    assert "pip install mpi4py" in run.stderr
