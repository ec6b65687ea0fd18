"""The arguments of a run, which the command and `plansweep.run` share."""

import argparse
from typing import NoReturn

from plansweep.errors import InputError

_KEYS = """\
keys (`plansweep list` shows every choice and parameter):
  problem=NAME, problem.KEY=VALUE   what to solve
  solver=NAME, solver.KEY=VALUE     how to solve it
  study=NAME                        a sweep that one YAML file describes
  seeds=N, seeds=[S,...]            the trials' seeds (10, for 0 to 9)
  episodes=N                        episodes a trial (500 for learners, or else 1)
  max_steps=N                       the most steps of an episode (by the discount, or 20 for agents)
  out=FOLDER|URI                    where results go (results)
  cluster=local|inline|ray          an embedded Ray (the default), this process, or a cluster
  cluster.address=HOST:PORT         that cluster's head
  cluster.workers=N                 how many actors (one for each CPU)
  cluster.gpu=true                  a GPU for each actor
  cluster.time_limit=SECONDS        end a unit that takes longer

examples:
  plansweep run problem=cue_maze problem.n_actions=17 solver=efe solver.horizon=7
  plansweep run -m problem=efe_file problem.path=model.yaml solver.horizon=4,5,6
  plansweep run -m problem=warehouse solver=dora,uct,sarsa seeds=30 episodes=500
  plansweep run study=dora_warehouse
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def add_config_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config-dir", "-cd", metavar="DIR", help="a folder of your own configs")


def run_parser() -> argparse.ArgumentParser:
    """Hydra's flags, declared here because importing Hydra would slow `--help` down."""
    parser = _Parser(
        prog="plansweep run",
        description="Run a search or a sweep. Run it again to resume or extend it.",
        epilog=_KEYS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    add("--multirun", "-m", action="store_true", help="sweep; implied by any swept override")
    add("--dry-run", action="store_true", help="list the cells and what is left to do")
    add_config_dir(parser)
    add("--cfg", "-c", choices=["job", "hydra", "all"], help="show the config instead of running")
    add("--resolve", action="store_true", help="with --cfg: resolve interpolations")
    add("--package", "-p", metavar="KEY", help="with --cfg: show only this part")
    return parser


def check_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="plansweep check",
        description="Test each cell of a run for errors, invalid actions, results that a seed does "
        "not fix, state that leaks between trials, and changes to the model. Nothing is stored.",
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for `run`")
    parser.add_argument("--multirun", "-m", action="store_true", help=argparse.SUPPRESS)
    add_config_dir(parser)
    return parser
