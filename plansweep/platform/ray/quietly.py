"""Import Ray without the advice on widgets that it, and tqdm through it, print in a notebook."""

import logging
import warnings
from typing import Any


def import_ray() -> Any:
    before = logging.root.manager.disable
    logging.disable(logging.INFO)
    warnings.filterwarnings("ignore", "IProgress not found")
    try:
        import ray
    finally:
        logging.disable(before)
    return ray
