"""All that moves or keeps data."""


def version() -> str:
    from importlib import metadata

    return metadata.version("coilscan")
