"""Kills the server with SIGKILL while it writes, and looks for what it had acknowledged."""

import random
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass, field

import anyio
import psutil
from mcp import Client

from lean_mcp.store.database import store_path
from tools.soak.figure import Figure
from tools.soak.site import Site, call, family, survivors

_PADDING = f"-- {'x' * 96}\n" * 2000  # So that a write takes long enough to be interrupted.
_FILE = "Edited.lean"
_LOST = "ERROR The lean-mcp background process ended"


def _statement(number: int) -> str:
    return f"theorem t : {number} = {number} := by sorry\n"


def _text(version: int) -> str:
    return f"{_PADDING}def version := {version}\n"


@dataclass
class _Ledger:
    """What the server has acknowledged, and what is wrong."""

    site: Site
    client: Client
    number: int = 0
    version: int = 0
    edits: int = 0
    opened: list[int] = field(default_factory=list)
    accepted: list[int] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    orphans: list[int] = field(default_factory=list)
    killed: bool = False

    async def round(self, pause: float) -> None:
        self.killed = False
        writing = anyio.Event()
        # This starts the server again, so that it can be found.
        await self.client.list_tools(cache_mode="bypass")
        [server] = await self.site.servers()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._prove, writing)
            tasks.start_soon(self._edit)
            await writing.wait()
            await anyio.sleep(pause)
            processes = family(server["pid"])
            self.killed = True
            with suppress(psutil.NoSuchProcess):
                processes[0].kill()
        self.orphans += await survivors(processes)
        text = (self.site.root / _FILE).read_text(encoding="utf-8")
        self.version += text == _text(self.version + 1)  # Written, but not acknowledged.
        if text != _text(self.version):
            self.faults.append(f"{_FILE} is not version {self.version}")

    async def _acknowledged(self, word: str, tool: str, **arguments: object) -> bool:
        if self.killed:
            return False
        reply = await call(self.client, tool, **arguments)
        if not reply.startswith((word, _LOST)):
            self.faults.append(reply)
        return reply.startswith(word)

    async def _prove(self, writing: anyio.Event) -> None:
        while True:
            self.number += 1
            name, statement = f"p{self.number}", _statement(self.number)
            if not await self._acknowledged("OPEN", "lean_problem", name=name, statement=statement):
                break
            self.opened.append(self.number)
            code = statement.replace("sorry", "rfl")
            if not await self._acknowledged("ACCEPTED", "lean_submit", problem=name, code=code):
                break
            self.accepted.append(self.number)
            writing.set()
        writing.set()

    async def _edit(self) -> None:
        while await self._acknowledged(
            "PASS", "lean_edit", path=_FILE, old=f":= {self.version}", new=f":= {self.version + 1}"
        ):
            self.version += 1
            self.edits += 1
            await anyio.sleep(0.005)

    async def audit(self) -> None:
        root = self.site.root
        for file in (root / "Problems").glob("*.lean"):
            if file.read_text(encoding="utf-8") != _statement(int(file.stem[1:])):
                self.faults.append(f"{file.name} is half-written")
        for number in self.opened:
            reply = await call(self.client, "lean_problem", name=f"p{number}")
            # Each proof came as `code`, so the working file still has its sorry.
            remembered = "earlier: ACCEPTED" in reply or number not in self.accepted
            if not (reply.startswith("OPEN") and remembered):
                self.faults.append(f"p{number}: {reply}")
        with closing(sqlite3.connect(store_path(root.parent / "data", root))) as store:
            if (report := store.execute("PRAGMA integrity_check").fetchone()[0]) != "ok":
                self.faults.append(report)


async def crashes(sites: list[Site], kills: int, limit: float, seed: int) -> list[Figure]:
    """The kills are shared out between the sites, which run side by side."""
    chance, deadline = random.Random(seed), anyio.current_time() + limit
    done = 0
    ledgers: list[_Ledger] = []

    async def lane(site: Site) -> None:
        nonlocal done
        (site.root / _FILE).write_text(_text(0), encoding="utf-8")
        async with site.stdio() as client:
            ledgers.append(ledger := _Ledger(site, client))
            while done < kills and anyio.current_time() < deadline:
                done += 1
                await ledger.round(chance.uniform(0, 0.1))
            await ledger.audit()

    async with anyio.create_task_group() as tasks:
        for site in sites:
            tasks.start_soon(lane, site)
    problems = sum(len(ledger.opened) for ledger in ledgers)
    receipts = sum(len(ledger.accepted) for ledger in ledgers)
    edits = sum(ledger.edits for ledger in ledgers)
    return [
        Figure(
            f"acknowledged during {done} kills of the server",
            f"{problems:,} problems, {receipts:,} receipts, {edits:,} edits",
            f"{kills} kills",
            done == kills,
        ),
        Figure.none_of("lost or half-written", [f for ledger in ledgers for f in ledger.faults]),
        Figure.none_of(
            "processes that outlived a kill", [p for one in ledgers for p in one.orphans]
        ),
    ]
