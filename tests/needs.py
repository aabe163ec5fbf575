"""Tests that need more than `pip install -e '.[dev]'` are skipped without it, except in CI."""

import os

import pytest


def need(present, what):
    if not present:
        if os.environ.get("LEAN_MCP_TEST_ALL"):
            pytest.fail(f"This test needs {what}.")
        pytest.skip(f"needs {what}", allow_module_level=True)
