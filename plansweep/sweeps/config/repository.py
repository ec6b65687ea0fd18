"""Where Hydra finds configs, with a look at each of a user's first."""

from pathlib import Path
from typing import Any

from hydra._internal.config_repository import ConfigRepository

from plansweep.sweeps.config.files import read_config


class CheckedRepository(ConfigRepository):
    """Hydra's, which first reads each file of a user's with `read_config`.

    Attributes:
        saw_hydra: Whether one of those files may have changed Hydra's own settings.
    """

    saw_hydra = False

    def load_config(self, config_path: str) -> Any:
        for source in self.get_sources():
            file = Path(source.path, source._normalize_file_name(config_path))
            if source.scheme() == "file" and file.is_file():
                # Hydra works on a deep copy of this object, so the class must remember.
                CheckedRepository.saw_hydra |= "hydra" in read_config(file)
        return super().load_config(config_path)
