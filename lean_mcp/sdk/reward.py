"""The judge's verdict as a reward, in the shapes that TRL and verl call.

Only a verdict on the proof becomes a number. A fault of ours, or a statement that does not
elaborate, raises: as a 0 it would teach the model that a correct proof is wrong.
"""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import TypeAdapter

from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.rows import Result
from lean_mcp.sdk.asynchronous import StrPath
from lean_mcp.sdk.blocking import shared
from lean_mcp.sets.fields import PROBLEM_FIELDS, said

Completion = str | Sequence[Mapping[str, Any]]
Problem = str | Mapping[str, Any]

SCORES = {"ACCEPTED": 1.0, "DISPROVED": 1.0, "NEEDS_REVIEW": 0.0, "REJECTED": 0.0}

logger = logging.getLogger(__name__)


class RewardFault(LeanMcpError):
    """A completion could not be judged."""


class Reward:
    """A reward function for TRL. It pickles, and starts Lean in each process that calls it."""

    __name__ = "lean_proof"  # TRL's label for its metrics.

    def __init__(
        self,
        project: StrPath | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        timeout: float = 60,
        scores: Mapping[str, float] = {},
        on_fault: Literal["raise"] | float | None = "raise",
        **settings: Any,
    ) -> None:
        """With `url`, a `lean-mcp serve --http` judges, and `token` defaults to `LEAN_MCP_TOKEN`.

        `scores` changes the value of verdicts. Any `on_fault` but "raise" is logged and returned;
        TRL takes None as no reward. Other keywords are settings.
        """
        if unknown := set(scores) - set(SCORES):
            raise LeanMcpError(f"`scores` takes {', '.join(SCORES)}, and not {min(unknown)}.")
        if isinstance(on_fault, str) and on_fault != "raise":
            raise LeanMcpError('`on_fault` is "raise", a number or None.')
        if url and (project or settings):
            raise LeanMcpError("With `url`, the server has the project and the settings.")
        self._project, self._settings = project, settings
        self._url, self._token, self._timeout = url, token, timeout
        self._scores = SCORES | dict(scores)
        self._on_fault = on_fault

    def __call__(self, completions: Sequence[Completion], **columns: Any) -> list[float | None]:
        """TRL passes each column of the data set, as a list with an entry for each completion."""
        given = {name: columns[name] for name in PROBLEM_FIELDS & columns.keys()}
        problems = [{name: given[name][i] for name in given} for i in range(len(completions))]
        return [self.score(result) for result in self.judge(problems, completions)]

    def judge(self, problems: Sequence[Problem], completions: Sequence[Completion]) -> list[Result]:
        """A problem is a statement, or a row. What meets a fault is tried once more."""
        rows = [_row(*pair) for pair in zip(problems, completions, strict=True)]
        results = self._judge(rows)
        if again := [i for i, result in enumerate(results) if result.fault]:
            for i, result in zip(again, self._judge([rows[i] for i in again]), strict=True):
                results[i] = result
        return results

    def score(self, result: Result) -> float | None:
        if result.verdict in self._scores:
            return float(self._scores[result.verdict])
        message = f"No reward, since the row is {result.verdict}: {result.reasons[0].message}"
        if self._on_fault == "raise":
            raise RewardFault(message)
        logger.warning("%s", message)
        return self._on_fault

    def _judge(self, rows: list[dict[str, Any]]) -> list[Result]:
        if self._url is None:
            return shared(self._project, **self._settings).judge_all(rows, timeout=self._timeout)
        import httpx

        token = self._token or os.environ.get("LEAN_MCP_TOKEN")
        if not token:
            raise LeanMcpError("With `url`, give `token` or set LEAN_MCP_TOKEN.")
        try:
            response = httpx.post(
                self._url.rstrip("/").removesuffix("/mcp") + "/api/verdict",
                json={"rows": rows, "timeout": self._timeout},
                headers={"Authorization": f"Bearer {token}"},
                timeout=httpx.Timeout(30, read=None),  # The server limits each row.
            )
            results = response.raise_for_status().json()["results"]
            return TypeAdapter(list[Result]).validate_python(results)
        except (httpx.HTTPError, ValueError, LookupError) as error:
            return [Result.unjudged("FAULT", f"{self._url} gave no verdict: {error}")] * len(rows)


def _row(problem: Problem, completion: Completion) -> dict[str, Any]:
    """A data set's own `code` or `proof` is left out, or it would be judged instead."""
    if not isinstance(completion, str):
        completion = said(completion)
    fields = {"statement": problem} if isinstance(problem, str) else problem
    row = {name: fields[name] for name in PROBLEM_FIELDS & fields.keys()}
    if row.get("targets") is not None and not isinstance(row["targets"], str):
        row["targets"] = list(row["targets"])  # Parquet gives an array.
    return row | {"completion": completion.encode(errors="replace").decode()}


def compute_score(
    data_source: object = None,
    solution_str: str | None = None,
    ground_truth: Problem | None = None,
    extra_info: object = None,
    *,
    solution_strs: Sequence[str] | None = None,
    ground_truths: Sequence[Problem] | None = None,
    reward_options: Mapping[str, Any] = {},
    **_: Any,
) -> dict[str, float] | list[dict[str, float]]:
    """verl's custom reward function, for one sample or, from its batch manager, for many.

    The ground truth is the statement, or a row. `reward_options` are the arguments of `Reward`.
    """
    reward = Reward(**reward_options)
    if solution_strs is not None and ground_truths is not None:
        return [_metrics(reward, r) for r in reward.judge(ground_truths, solution_strs)]
    if solution_str is None or ground_truth is None:
        raise LeanMcpError("Give `solution_str`, and the statement as `ground_truth`.")
    return _metrics(reward, reward.judge([ground_truth], [solution_str])[0])


def _metrics(reward: Reward, result: Result) -> dict[str, float]:
    """verl averages each of these."""
    if (score := reward.score(result)) is None:
        raise RewardFault("verl needs a number for every sample: set `on_fault` to one.")
    return {
        "score": score,
        "acc": float(result.solved),
        "compiles": float(bool(result.compiles)),
        "same_statement": float(bool(result.same_statement)),
        "fault": float(result.verdict not in SCORES),
    }
