import pytest
from sample_folders import awkward_sweep, whole_sweep


@pytest.fixture(scope="session")
def everything(tmp_path_factory):
    """A folder with every kind of job. Tests may write a report into it, and nothing else."""
    out = tmp_path_factory.mktemp("everything") / "results"
    whole_sweep(out)
    return out


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    out = tmp_path_factory.mktemp("awkward") / "results"
    awkward_sweep(out)
    return out
