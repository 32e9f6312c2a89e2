"""Which Ridgeline this is."""

import os

VERSION = "0.2.0"


def build() -> list[int]:
    """A value that orders installs: by version, then by time of install. Empty once this one is removed."""
    try:
        return [*map(int, VERSION.split(".")), os.stat(__file__).st_mtime_ns]
    except OSError:
        return []
