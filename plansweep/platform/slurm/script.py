"""The batch script that runs one sweep on a private Ray across a Slurm allocation."""

import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from plansweep.errors import InputError

_OWN_OPTIONS = (
    "--ntasks-per-node=1",
    "--requeue",
    "--open-mode=append",
    # Losing a node other than the first does not end the job.
    "--no-kill",
    # Before the time limit, to the script alone.
    "--signal=B:USR1@30",
)
_OPTION = re.compile(r"--[a-z][a-z-]*(=[^\"\\]*)?")


def batch_script(options: Sequence[str], arguments: Sequence[str], requeues: int) -> str:
    """`options` are sbatch's, as `--name=value`, and `arguments` are plansweep's."""
    folder = str(Path.cwd())
    # sbatch looks for directives on every line, whatever the shell's quotes say.
    for text in (*options, *arguments, folder, sys.executable):
        if re.search(r"[\x00-\x1f\x7f]", text):
            raise InputError(f"{text!r} has a control character, which a batch script cannot hold.")
    lines = [
        "#!/bin/bash",
        *(f"#SBATCH {_directive(option)}" for option in (*_OWN_OPTIONS, *options)),
        "",
        f"cd {shlex.quote(folder)} || exit",
        f"python={shlex.quote(sys.executable)}",
        f"arguments=({shlex.join(arguments)})",
        f"requeues={requeues}",
        "",
        resources.files(__package__).joinpath("job.sh").read_text(),
    ]
    return "\n".join(lines)


def _directive(option: str) -> str:
    if not _OPTION.fullmatch(option):
        raise InputError(
            f"{option!r} is not an option for sbatch. Write --name or --name=value, with no "
            "double quotes or backslashes."
        )
    name, _, value = option.partition("=")
    return option if shlex.quote(option) == option else f'{name}="{value}"'


def sbatch(script: str) -> str:
    """Submit a script, and return the job's id."""
    try:
        done = subprocess.run(
            ["sbatch", "--parsable"], input=script, capture_output=True, text=True, check=False
        )
    except FileNotFoundError:
        raise InputError("sbatch is not on the PATH. --print shows the script instead.") from None
    if done.returncode:
        raise InputError(f"Slurm refused the job: {' '.join(done.stderr.split())}")
    return done.stdout.split()[-1].partition(";")[0]
