"""Prometheus metrics. They cover the whole process, and name no token, file or problem."""

import os

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from lean_mcp.engine.pool import Pool
from lean_mcp.server.stats import Stats
from lean_mcp.system import posix

_BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 60)


class Metrics:
    def __init__(self, stats: Stats, pool: Pool) -> None:
        self._pool = pool
        self._registry = registry = CollectorRegistry()

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"lean_mcp_{name}", meaning, labels, registry=registry)

        calls = Counter("lean_mcp_calls", "Tool calls", ["tool", "outcome"], registry=registry)
        seconds = Histogram(
            "lean_mcp_call_seconds", "Time to reply", ["tool"], buckets=_BUCKETS, registry=registry
        )

        def observe(tool: str, outcome: str, took: float) -> None:
            calls.labels(tool, outcome).inc()
            seconds.labels(tool).observe(took)

        stats.observers.append(observe)
        gauge("running_calls", "Unfinished calls").set_function(lambda: stats.running.total())
        gauge("queued_calls", "Calls that wait for a process").set_function(lambda: pool.queued)
        gauge("memory_budget_bytes", "For all workers and judges").set(pool.budget)
        self._counts = {
            kind: gauge(kind, f"Lean {kind}", "state") for kind in ("workers", "judges")
        }
        self._memory = gauge("memory_bytes", "Private memory", "of")

    def text(self) -> bytes:
        for kind, found in (("workers", self._pool.workers()), ("judges", self._pool.judges())):
            for state in ("idle", "busy", "loading"):
                self._counts[kind].labels(state).set(sum(p.state == state for p in found))
            self._memory.labels(kind).set(sum(process.memory for process in found))
        self._memory.labels("server").set(posix.private_memory(os.getpid()))
        return generate_latest(self._registry)
