import argparse

import pytest

from lean_mcp.config import add_setting_flags, load_settings
from lean_mcp.errors import LeanMcpError


@pytest.fixture
def load(tmp_path):
    def load(toml="", flags=(), **variables):
        file = tmp_path / "config.toml"
        file.write_text(toml)
        parser = argparse.ArgumentParser()
        add_setting_flags(parser)
        return load_settings(parser.parse_args(flags), {"LEAN_MCP_CONFIG": str(file), **variables})

    return load


def test_flags_win_over_variables_which_win_over_the_file(load):
    settings = load(
        "timeout = 1\nmax_workers = 1\nbuild_timeout = 1",
        ["--timeout", "3", "--no-reuse"],
        LEAN_MCP_TIMEOUT="2",
        LEAN_MCP_MAX_WORKERS="2",
        LEAN_MCP_BUILD_TIMEOUT="",
        LEAN_MCP_REUSE="true",
    )
    assert (settings.timeout, settings.max_workers, settings.build_timeout) == (3, 2, 1)
    assert settings.reuse is False


def test_paths_are_absolute_and_lists_take_commas(load, tmp_path, monkeypatch):
    tmp_path = tmp_path.resolve()
    settings = load('data_dir = "data"\nsandbox_read = ["z3"]')
    assert (settings.data_dir, settings.sandbox_read) == (tmp_path / "data", (tmp_path / "z3",))
    monkeypatch.chdir(tmp_path)
    assert load(LEAN_MCP_SANDBOX_READ="a, b").sandbox_read == (tmp_path / "a", tmp_path / "b")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"flags": ["--timeout", "0"]}, "--timeout: .*greater than 0"),
        ({"LEAN_MCP_SANDBOX": "no"}, "LEAN_MCP_SANDBOX: .*'off'"),
        ({"toml": "timout = 1"}, r"timout in .*config\.toml: .*did you mean timeout"),
        ({"toml": "timeout ="}, "Cannot read the config file"),
        ({"flags": ["--config", "missing.toml"]}, "Cannot read the config file"),
    ],
)
def test_an_error_names_where_the_value_came_from(load, given, message):
    with pytest.raises(LeanMcpError, match=message):
        load(**given)


def test_a_misspelt_variable_is_pointed_out(load, capsys):
    load(LEAN_MCP_TIMOUT="1", LEAN_MCP_TOKEN="x")
    assert capsys.readouterr().err.splitlines() == [
        "lean-mcp: LEAN_MCP_TIMOUT is not a setting; did you mean timeout?"
    ]
