"""Convert a coil to the format that OUT's suffix names.

.npy  the temperatures in °C
.npz  the samples as they are, with their scale, distances, times and gaps
.csv  the temperatures in °C, with times and distances if the coil has them
.png  a picture of the thermal map that keeps hot and cold spots
"""

import argparse
import logging
from pathlib import Path

from coilscan.stream.config import Config
from coilscan.stream.errors import InputError
from coilscan.stream.store.options import ReadOptions

GROUPS = (ReadOptions,)

log = logging.getLogger(__name__)


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="FILE", help="a recording, array, table or workbook")
    parser.add_argument("target", type=Path, metavar="OUT", help="the file to write")


def main(args: argparse.Namespace, config: Config) -> None:
    from coilscan.stream.store.files import check_writable, describe, read_coil, write_coil

    check_writable(args.target)
    if args.target.exists() and args.source.exists() and args.target.samefile(args.source):
        raise InputError(f"{args.target}: is the file being read, and would be overwritten")
    coil = read_coil(args.source, config.get(ReadOptions))
    log.info("%s", describe(coil))
    write_coil(coil, args.target)
    log.info("wrote %s", args.target)
