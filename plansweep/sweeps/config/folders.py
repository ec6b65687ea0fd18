"""Where configs are found."""

from pathlib import Path

from plansweep import conf
from plansweep.errors import InputError

PACKAGED = Path(conf.__file__).parent


def config_folders(config_dir: str | None) -> list[Path]:
    """The packaged folder, and then the user's if there is one."""
    if config_dir is None:
        return [PACKAGED]
    folder = Path(config_dir).absolute()
    if not folder.is_dir():
        raise InputError(f"--config-dir {config_dir} is not a folder.")
    for packaged in PACKAGED.rglob("*.yaml"):
        # Hydra would take the packaged one without a word.
        if (own := folder / packaged.relative_to(PACKAGED)).exists() and own != packaged:
            raise InputError(f"{own} has the name of a packaged config. Rename it.")
    return [PACKAGED, folder]


def module_folders(config_dir: str | None) -> list[Path]:
    """Where a user's Python files may lie: among the configs, or beside their folder."""
    if config_dir is None:
        return []
    folder = Path(config_dir).absolute()
    return [folder, folder / "problem", folder / "solver", folder.parent, Path.cwd()]
