"""All that moves or keeps data."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from coilscan.stream.sources.publisher import Publisher

__all__ = ["Publisher", "version"]


def __getattr__(name: str) -> object:
    """Commands that need no sockets do not pay for importing them."""
    if name == "Publisher":
        from coilscan.stream.sources.publisher import Publisher

        return Publisher
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def version() -> str:
    from importlib import metadata

    return metadata.version("coilscan")
