import shutil
import subprocess
import sys

import pytest

import plansweep

import study
from lab import NAMESPACES, Lab


def require(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"needs {', '.join(missing)}")


@pytest.fixture(scope="module")
def lab(request, tmp_path_factory):
    """A module names in `PROGRAMS` what it needs besides."""
    require("ip", "ss", "nsenter", "unshare", *getattr(request.module, "PROGRAMS", ()))
    if subprocess.run(["unshare", *NAMESPACES, "--fork", "true"], check=False).returncode:
        pytest.skip("needs the right to make namespaces, which root has")
    lab = Lab(tmp_path_factory.mktemp("lab"))
    yield lab
    lab.close()


@pytest.fixture(scope="session")
def inline(tmp_path_factory):
    """The study's rows from one process, with no Ray."""
    folder = tmp_path_factory.mktemp("inline")
    study.install(folder)
    command = [sys.executable, "-m", "plansweep", "run", *study.RUN, "cluster=inline"]
    subprocess.run(command, cwd=folder, check=True)
    return plansweep.load(folder / "results")
