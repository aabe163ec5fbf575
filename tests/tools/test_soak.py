"""A small soak. Its figures for time and memory depend on the machine, and are not checked here."""

from tools.soak.__main__ import main


def test_a_short_soak_finds_nothing_wrong(capsys, monkeypatch):
    monkeypatch.setattr("tools.soak.mixed._RUNAWAY_SECONDS", 0.7)
    main(["--only", "mixed", "crashes", "--clients", "4", "--calls", "50", "--kills", "1"])
    table = capsys.readouterr().out
    assert "1 runaways" in table
    for fault in (
        "wrong answers",
        "calls that hung",
        "processes left behind",
        "lost or half-written",
        "processes that outlived a kill",
    ):
        assert f"| {fault} | 0 | 0 |" in table, table
