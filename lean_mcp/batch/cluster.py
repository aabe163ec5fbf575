"""The same batch on a Ray cluster. Only this process reads the input and writes the output.

Each node gets actors that fill its CPUs, also if it joins later. An actor gets rows only once its
environment equals ours. The rows that a lost actor held go to others, one by one, and a row that
is lost three times is a fault.
"""

import logging
import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import anyio
from anyio.abc import TaskGroup

from lean_mcp.api.workspace import Workspace
from lean_mcp.batch.actor import Actor, with_program
from lean_mcp.batch.environment import Environment, differences
from lean_mcp.batch.output import Done
from lean_mcp.batch.row_store import RowStore, StoredRow
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.rows import Result
from lean_mcp.settings import Settings

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
try:
    import ray
    from ray.exceptions import RayError
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
except ImportError:
    raise LeanMcpError("--ray needs Ray: install this package with its `ray` extra.") from None

_MOST_LANES = 8  # One Python process keeps about twice as many busy.
_MOST_LOSSES = 3
_POLL_SECONDS = 1.0
_WAIT_FOR_NODES_SECONDS = 120


@dataclass
class _Cluster:
    ws: Workspace
    values: dict[str, Any]
    environment: Environment
    modules: list[str]
    chunks: Iterator[list[StoredRow]]
    done: Done
    left: int
    tasks: TaskGroup
    actors: int = 0
    refused: dict[str, str] = field(default_factory=dict)
    again: deque[tuple[list[StoredRow], int]] = field(default_factory=deque)
    """Rows to hand out again, each with how often it was lost."""

    async def watch(self) -> None:
        """Runs until the last result cancels it."""
        seen: set[str] = set()
        last_had_actors = anyio.current_time()
        while True:
            nodes = await _nodes()
            for node in nodes.keys() - seen:
                seen.add(node)
                count = -(-nodes[node] // _MOST_LANES)
                for number in range(count):
                    lanes = (nodes[node] + number) // count
                    self.actors += 1
                    self.tasks.start_soon(self._keep_actor, node, lanes, lanes / nodes[node])
            if self.actors:
                last_had_actors = anyio.current_time()
            elif seen and seen == self.refused.keys():
                raise LeanMcpError("No node of the cluster can be used.")
            elif anyio.current_time() - last_had_actors > _WAIT_FOR_NODES_SECONDS:
                raise LeanMcpError("The cluster has no usable node left. The same command resumes.")
            await anyio.sleep(_POLL_SECONDS)

    async def _keep_actor(self, node: str, lanes: int, share: float) -> None:
        """Keeps one actor on a node, until the node is lost or refused."""
        failed_starts = 0
        while node not in self.refused and node in await _nodes():
            place = NodeAffinitySchedulingStrategy(node, soft=False)
            actor: Any = ray.remote(Actor).options(
                num_cpus=lanes, max_concurrency=lanes, scheduling_strategy=place
            )
            actor = actor.remote()
            try:
                theirs = await actor.open.remote(self.values, lanes, share, self.modules)
                if isinstance(theirs, str):
                    self._refuse(node, theirs)
                elif different := differences(self.environment, theirs):
                    self._refuse(node, f"it differs in {', '.join(different[:10])}")
                else:
                    failed_starts = 0
                    await self._drive(actor, lanes)
                    self.ws.progress(f"Lost an actor on node {node[:8]}. Its rows go to others.")
            except RayError as error:
                if (failed_starts := failed_starts + 1) == _MOST_LOSSES:
                    self._refuse(node, f"lean-mcp does not start there: {str(error)[-500:]}")
                await anyio.sleep(_POLL_SECONDS)
            finally:
                ray.kill(actor)
        self.actors -= 1

    def _refuse(self, node: str, why: str) -> None:
        if node not in self.refused:
            self.refused[node] = why
            self.ws.progress(f"Node {node[:8]} is refused: {why}")

    async def _drive(self, actor: Any, lanes: int) -> None:
        """Returns once the actor is lost."""
        lost = anyio.Event()

        async def work() -> None:
            while not lost.is_set():
                chunk, losses = self.again.popleft() if self.again else (next(self.chunks, []), 0)
                if not chunk:  # Another actor may yet be lost.
                    await anyio.sleep(_POLL_SECONDS / 4)
                    continue
                try:
                    results = await actor.judge.remote([entry.row for entry in chunk])
                except RayError as error:
                    lost.set()
                    if losses + 1 < _MOST_LOSSES:
                        self.again.extend(([entry], losses + 1) for entry in chunk)
                        return
                    why = f"it was lost with {_MOST_LOSSES} actors: {error}"
                    results = [Result.unjudged("FAULT", why)] * len(chunk)
                for entry, result in zip(chunk, results, strict=True):
                    self.done(entry.number, entry.id, result)
                self.left -= len(chunk)
                if not self.left:
                    self.tasks.cancel_scope.cancel()

        async with anyio.create_task_group() as tasks:
            for _ in range(lanes):
                tasks.start_soon(work)


async def _nodes() -> dict[str, int]:
    """The whole CPUs of each live node that has any."""
    try:
        nodes = await anyio.to_thread.run_sync(ray.nodes)
    except RayError as error:
        raise LeanMcpError(f"Lost the Ray cluster: {error}. The same command resumes.") from None
    cpus = {n["NodeID"]: int(n["Resources"].get("CPU", 0)) for n in nodes if n["Alive"]}
    return {node: count for node, count in cpus.items() if count}


async def judge_on_cluster(
    address: str, ws: Workspace, settings: Settings, found: Environment, store: RowStore, done: Done
) -> None:
    if not (left := store.count - store.finished):
        return
    values = settings.model_dump(exclude_unset=True, exclude={"token", "tokens"})
    values["project"] = ws.project.root
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError, RayError) as error:
        raise LeanMcpError(f"Cannot reach Ray at {address}: {error}") from None
    try:
        chunks = store.chunks(sum((await _nodes()).values()) or 1)
        async with anyio.create_task_group() as tasks:
            ours, modules = with_program(found), store.modules()
            await _Cluster(ws, values, ours, modules, chunks, done, left, tasks).watch()
    finally:
        ray.shutdown()
