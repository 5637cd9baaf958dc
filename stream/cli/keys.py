"""Make CURVE keys, for a line that spans hosts.

  coilscan keys keys/                                the line's own, for every host that runs a node
  coilscan keys keys/ --client plc --out plc-keys/   admit a client, and write the folder that it needs

Then give each side its folder with --keys. Delete keys/clients/plc.key to shut that client out.
"""

import argparse
import dataclasses
from pathlib import Path

from coilscan.stream.config import Config, option


@dataclasses.dataclass(frozen=True, kw_only=True)
class KeyOptions:
    """Client"""

    client: str | None = option(None, "the name of a client to admit")
    out: Path | None = option(None, "the folder for that client's keys (default: <client>-keys)")


GROUPS = (KeyOptions,)


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the line's keys")


def main(args: argparse.Namespace, config: Config) -> None:
    from coilscan.stream.text import file_stem, printable
    from coilscan.stream.wire.keys import create_client, create_line

    options = config.get(KeyOptions)
    if options.client is None or not (args.folder / "line.key_secret").exists():
        create_line(args.folder)
        print(printable(f"The line's keys are in {args.folder}. Keep line.key_secret to its own hosts."))
    if options.client is not None:
        out = options.out or Path(f"{file_stem(options.client)}-keys")
        create_client(args.folder, options.client, out)
        print(printable(f"{options.client} is admitted. Move {out} to its host."))
