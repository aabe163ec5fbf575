"""`lean-mcp report`: its sums, and its page in a real browser."""

from lean_mcp.cli.main import main
from lean_mcp.loop import records
from lean_mcp.loop.events import Begun, Call, Cost, Judged, Opened, Reflected, Started, Used
from lean_mcp.reports.page_data import Point, curve, read_runs, units
from lean_mcp.store.database import store_path
from lean_mcp.store.receipt import judge_version
from tests.reports.browser import in_browser
from tests.store.frozen import thaw

RECEIPT = {"judge": judge_version()}
MARKUP = "</pre></title></svg><img src=x onerror=alert(1)><script>alert(2)</script> & ≤"


def write_run(folder, problems, store="gone"):
    """Each problem is the dollars of its iterations, and whether the last one solved it."""
    (folder / records.FOLDER).mkdir(parents=True)
    for number, (name, (costs, solved)) in enumerate(problems.items()):
        events = [
            Begun(id=name, statement=f"-- {name}"),
            Opened(name=name, working_file="", project="", store=str(store), agent="a", at=0),
        ]
        for i, dollars in enumerate(costs):
            status = "ACCEPTED" if solved and i == len(costs) - 1 else "REJECTED"
            events += [
                Started(role="prove", prompt="", elapsed=10 * i),
                Call(tool="lean_try", arguments={}, reply="", status="FAIL", elapsed=10 * i + 3),
                Used(cost=Cost(output_tokens=100, dollars=dollars), elapsed=10 * i + 8),
                Judged(status=status, reply="", source="", receipt=RECEIPT, elapsed=10 * i + 9),
                Reflected(notes=name, elapsed=10 * i + 9),
            ]
        lines = "".join(f"{event.model_dump_json()}\n" for event in events)
        (folder / records.FOLDER / f"{number}.jsonl").write_text(lines, encoding="utf-8")
    return folder


def test_the_curve_counts_what_failures_cost(tmp_path):
    problems = {"a": ([1], True), "b": ([1, 1], False), "c": ([2, 2], True), "d": ([9], False)}
    [run] = read_runs([write_run(tmp_path, problems)])
    expected = [Point(1, 4, 1), Point(2, 7, 1), Point(4, 11, 2), Point(9, 16, 2)]
    assert curve(run.records, "dollars") == expected
    assert units([run]) == ["dollars", "tokens", "time"]


def test_an_unknown_price_is_not_shown_as_free(tmp_path):
    runs = read_runs([write_run(tmp_path, {"a": ([1], True), "b": ([None], True)})])
    assert units(runs) == ["tokens", "time"]


def test_bad_input_is_named_and_loses_nothing(tmp_path, capsys):
    run, out = write_run(tmp_path / "run", {}), tmp_path / "mine.html"
    out.write_text("mine")
    for arguments, said in [
        ([tmp_path, "--out", tmp_path / "r.html"], "is not the --out folder"),
        ([run, "--out", out], "is no report"),
        ([run, "--out", tmp_path / "no" / "r.html"], "Cannot write"),
        (["--project", tmp_path, "--data-dir", tmp_path / "data"], "No problem has been opened"),
    ]:
        assert main(["report", *map(str, arguments)]) == 2
        assert said in capsys.readouterr().err
    assert out.read_text() == "mine" and not (tmp_path / "data").exists()
    for _ in range(2):
        assert main(["report", str(run), "--out", str(tmp_path / "r.html")]) == 0


def test_the_page_works_in_a_browser_and_text_stays_text(tmp_path):
    store = thaw(store_path(tmp_path / "data", tmp_path.resolve()))
    one = write_run(tmp_path / "one", {"pair": ([1, 2], True), MARKUP: ([4], False)}, store)
    two = write_run(tmp_path / "two", {"pair": ([1], False)})
    assert main(["report", str(one), str(two), "--out", str(tmp_path / "runs.html")]) == 0
    project = ["--project", str(tmp_path), "--data-dir", str(tmp_path / "data")]
    assert main(["report", *project, "--out", str(tmp_path / "project.html")]) == 0

    def look(page, heard):
        page.goto((tmp_path / "runs.html").as_uri())
        assert heard == [page.url] and page.locator("img, script").count() == 0
        cells = page.locator("tr").nth(1).locator("td").all_inner_texts()
        assert cells[1:] == ["1 of 2", "1 unfinished", "$7.00", "300", "28 s", "$7.00"]
        assert page.locator("#dollars .curve").count() == 4
        assert not page.locator("#tokens svg").first.is_visible()
        page.get_by_text("in tokens").click()
        assert page.locator("#tokens svg").first.is_visible()
        assert page.locator(".verdict.good").count() == 1
        assert page.locator(".lane:has(a) .tick.bad").count() == 3
        goals = page.locator(".goal .name").all_text_contents()
        assert {"○ main", "✓ plus", "○ times", "✗ same"} <= set(goals)
        for goal in page.locator(".goal").all():
            text, box = (goal.locator(tag).bounding_box() for tag in (".name", "rect"))
            assert box["x"] < text["x"] and text["x"] + text["width"] < box["x"] + box["width"]
        page.locator(".lane a").nth(1).click()
        assert page.locator("#r0p1 pre").all_inner_texts() == [f"-- {MARKUP}", MARKUP]
        assert "store is gone" in page.locator("#r1p0").text_content()
        page.goto((tmp_path / "project.html").as_uri())
        assert page.locator("td").nth(1).inner_text() == "0 of 2"
        assert "earlier: ACCEPTED" in page.locator("#r0p1").text_content()
        assert page.locator(".goal").count() == len(goals) and not page.locator(".curve").count()

    in_browser(look)
