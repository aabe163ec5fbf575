"""`lean-mcp prove`: keeps an agent at each problem until the judge or the budget ends it."""

import argparse
import math
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from tqdm import tqdm

from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.loop import agents
from lean_mcp.loop.budget import Budget, Prices
from lean_mcp.loop.events import Cost
from lean_mcp.loop.prove_all import folder_task, prove_all, read_tasks
from lean_mcp.loop.records import ProblemRecord
from lean_mcp.loop.run_config import RunConfig
from lean_mcp.loop.run_folder import RunFolder
from lean_mcp.loop.tool_server import ToolServer
from lean_mcp.server.replies.fitting import counted
from lean_mcp.settings import Settings
from safeverify.verdict import Status


def _number(kind: type[float], least: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= (value := kind(text)) < math.inf:
            raise argparse.ArgumentTypeError(f"must be a number of at least {least:g}")
        return value

    return number


def _prices(text: str) -> Prices:
    try:
        prices = Prices(*map(_number(float, 0), text.split(",")))
    except (TypeError, ValueError):
        raise argparse.ArgumentTypeError("must be three numbers, such as 2.5,0.25,15") from None
    return prices


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits with 0 if every problem is solved."
    add, count, amount = parser.add_argument, _number(int, 1), _number(float, 0.001)
    add("problems", type=Path, metavar="PROBLEMS", help="a Lean file, a problem set or a folder")
    add("--agent", required=True, help="claude, codex or a command line of your own")
    add("--as-one-problem", action="store_true", help="lock a folder of the project as a whole")
    add(
        "--target",
        action="append",
        default=[],
        metavar="NAME",
        help="with --as-one-problem, ask only for this name or pattern; may be repeated",
    )
    add("--model", help="the agent's model (default: its own)")
    add("--out", type=Path, default=Path("prove-run"), help="the run's folder (default: prove-run)")
    add("--turns", type=count, default=10, help="model responses in an iteration (default: 10)")
    add("--jobs", type=count, default=4, help="problems to work on at once (default: 4)")
    add(
        "--retries",
        type=_number(int, 0),
        default=6,
        help="retries of a transient failure (default: 6)",
    )
    add("--back-off", type=amount, default=5, help="seconds before the first retry (default: 5)")
    add("--allow-shell", action="store_true", help="let the agent use its own shell and file tools")
    add = parser.add_argument_group("the budget (at least one limit is required)").add_argument
    add("--max-dollars", type=amount, default=math.inf, help="dollars for each problem")
    add(
        "--max-tokens",
        type=count,
        default=math.inf,
        help="tokens for each problem, cached ones too",
    )
    add("--max-seconds", type=amount, default=math.inf, help="seconds for each problem")
    add("--total-dollars", type=amount, default=math.inf, help="dollars for the whole run")
    add(
        "--prices",
        type=_prices,
        metavar="INPUT,CACHED,OUTPUT",
        help="dollars for a million tokens of each kind",
    )


def _show(line: str) -> None:
    tqdm.write(line, file=sys.stderr)


def _run_config(settings: Settings, args: argparse.Namespace) -> RunConfig:
    limits = (args.max_dollars, args.max_tokens, args.max_seconds, args.total_dollars)
    if min(limits) == math.inf:
        raise LeanMcpError(
            "Give a budget: --max-dollars, --max-tokens, --max-seconds or --total-dollars."
        )
    if args.target and not args.as_one_problem:
        raise LeanMcpError("--target needs --as-one-problem.")
    budget = Budget(*limits, args.prices)
    agent = agents.choose(args.agent, args.model, settings.cache_dir)
    if budget.counts_dollars and not (agent.reports_dollars or budget.prices):
        raise LeanMcpError(
            f"{agent.name} reports no cost, so a budget in dollars needs --prices. "
            "Or use --max-tokens or --max-seconds."
        )
    return RunConfig(
        settings,
        agent,
        budget,
        RunFolder(args.out.absolute()),
        _show,
        turns=args.turns,
        jobs=args.jobs,
        retries=args.retries,
        back_off=args.back_off,
        shell=args.allow_shell,
    )


def _cost_text(cost: Cost) -> str:
    return f"{cost.tokens:,} tokens" + ("" if cost.dollars is None else f", ${cost.dollars:.2f}")


class _Tally:
    """Prints a line for each problem as it closes."""

    def __init__(self, total: int) -> None:
        self.outcomes: Counter[str] = Counter()
        self.cost = Cost()
        self.bar = tqdm(total=total, unit="problem", disable=None, leave=False)

    def done(self, name: str, record: ProblemRecord) -> None:
        assert record.closed is not None
        outcome, reason, best = record.closed.outcome, record.closed.reason, record.verdict
        if record.stalled:
            line = f"{outcome.upper()} {name}: {reason}"
        else:
            word = best.status if best and best.status is not Status.REJECTED else "UNSOLVED"
            line = f"{word} {name}: {counted(len(record.iterations), 'iteration')}, "
            line += f"{_cost_text(record.cost)}, {record.seconds:.0f} s"
            if best and record.problem.folder is not None:
                line += f"; {best.settled} of {len(best.receipt['targets'])} targets settled"
            line += f"; reached {reason}" if reason else ""
        tqdm.write(line)
        sys.stdout.flush()
        self.outcomes[outcome] += 1
        self.cost += record.cost
        self.bar.set_postfix_str(f"{self.outcomes['solved']} solved, {_cost_text(self.cost)}")
        self.bar.update()


async def run(settings: Settings, args: argparse.Namespace) -> int:
    config, failure = _run_config(settings, args), None
    async with Workspace.open(settings, show=lambda step: _show(f"lean-mcp: {step}")) as ws:
        if args.as_one_problem:
            tasks, bad = await folder_task(ws, args.problems, args.target, config), 0
        else:
            tasks, bad = await read_tasks(ws, args.problems, config)
        if config.shell and any(task.answers for task in tasks.values()):
            _show("lean-mcp: with --allow-shell, the agent can read the official answers")
        most = min(len(tasks) * config.budget.dollars, config.budget.total_dollars)
        limit = f", for up to about ${most:,.2f}" if most < math.inf else ""
        _show(f"{counted(len(tasks), 'problem')}{limit}. Records go to {args.out}.")
        tally = _Tally(len(tasks))
        with tally.bar:
            async with ToolServer.open(settings) as tools:
                try:
                    await prove_all(ws, tools, config, tasks, tally.done)
                except LeanMcpError as error:  # The server would raise it as a group.
                    failure = error
    if failure:
        raise LeanMcpError(f"{failure}\nOnce that is fixed, the same command resumes the run.")
    solved, total = tally.outcomes["solved"], len(tasks) + bad
    untried = len(tasks) - tally.outcomes.total()
    rest = f" {untried} not started: --total-dollars is spent." if untried else ""
    print(f"Solved {solved} of {total}, for {_cost_text(tally.cost)}.{rest}")
    return 0 if solved == total else 1
