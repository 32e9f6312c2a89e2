"""Runs `ridgeline` so that file permissions hold for it, whoever runs the tests."""

import os
import shutil
import subprocess

import pytest

from support.cli import RIDGELINE, ridgeline


def without_write_access(*args):
    """Root may write anywhere, so the command gives that privilege up."""
    if os.geteuid():
        return ridgeline(*args)
    if not shutil.which("setpriv"):
        pytest.skip("root ignores permissions")
    command = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override", RIDGELINE, *args]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)
