"""Open a page in headless Chromium."""

import os
import shutil
import subprocess
import tempfile

import pytest

CHROMIUM = shutil.which("chromium")
needs_chromium = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")


def rendered(page, *flags):
    """The page's HTML after its scripts ran. An error or a refused request fails the test."""
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [
            CHROMIUM,
            *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
            *("--disable-background-networking", "--disable-component-update"),
            *(f"--user-data-dir={profile}", "--enable-logging=stderr", "--dump-dom"),
            *(["--no-sandbox"] if as_root else []),
            *flags,
            page.as_uri(),
        ]
        run = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert [line for line in run.stderr.splitlines() if ":CONSOLE" in line] == []
    return run.stdout
