"""A study's winner, written into a config file. All but the detector's keys stay as they were."""

import logging
from pathlib import Path
from typing import Any

import tomlkit

from coilscan.kernels.settings import Settings
from coilscan.stream.config import Config, key_types
from coilscan.stream.errors import InputError
from coilscan.stream.store.disk import reading, write_text
from coilscan.stream.studies.grids import TUNED_KEYS
from coilscan.stream.studies.study import Study

log = logging.getLogger(__name__)


def read_document(path: Path) -> tomlkit.TOMLDocument:
    if not path.exists():
        return tomlkit.document()
    with reading(path):
        try:
            return tomlkit.parse(path.read_bytes().decode("utf-8-sig"))
        except (ValueError, tomlkit.exceptions.TOMLKitError) as error:
            raise InputError(f"not a config file, so it is left alone: {error}") from None


def winning_keys(study: Study, config: Config) -> dict[str, Any]:
    """The tuned keys, and the detector's other keys that the study ran with."""
    given = {key: value for key, value in config.given().items() if key in key_types(Settings)}
    if study.winner is study.present:
        return given
    return {key: value for key, value in given.items() if key not in TUNED_KEYS} | study.winner.settings


def write_config(path: Path, keys: dict[str, Any]) -> None:
    document = read_document(path)
    spelling = {key.replace("-", "_"): key for key in document}
    for key in TUNED_KEYS:
        if key in spelling and key not in keys:
            del document[spelling[key]]
    for key, value in keys.items():
        document[spelling.get(key, key)] = list(value) if isinstance(value, tuple) else value
    write_text(path, tomlkit.dumps(document))
    products = document.unwrap().get("products")
    for name, table in products.items() if isinstance(products, dict) else ():
        if isinstance(table, dict) and (own := [key for key in table if key.replace("-", "_") in TUNED_KEYS]):
            log.warning("%s: [products.%s] keeps its own %s", path, name, " and ".join(own))
