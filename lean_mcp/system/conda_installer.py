"""Installs from conda-forge: `python conda_installer.py SPEC PREFIX`.

It is a program of its own so that stopping it really stops the installer's threads, and so that
the server never holds the solver's memory. Whatever an earlier attempt left is replaced.
"""

import asyncio
import shutil
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, exceptions, install, solve


async def _install(spec: str, prefix: Path) -> None:
    downloads = prefix.with_name(prefix.name + ".downloads")
    for leftover in (prefix, downloads):
        shutil.rmtree(leftover, ignore_errors=True)
    packages = await solve(
        ["conda-forge"],
        [spec],
        gateway=Gateway(cache_dir=downloads / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    megabytes = sum(package.size or 0 for package in packages) // 10**6
    print(f"Downloading {len(packages)} packages ({megabytes} MB)", flush=True)
    work = asyncio.ensure_future(
        install(packages, prefix, cache_dir=downloads / "packages", show_progress=False)
    )
    seconds = 0
    while not (await asyncio.wait([work], timeout=5))[0]:
        seconds += 5
        done = len(list(prefix.glob("conda-meta/*.json")))
        print(f"Installed {done} of {len(packages)} packages ({seconds} s)", flush=True)
    work.result()
    shutil.rmtree(downloads, ignore_errors=True)


if __name__ == "__main__":
    try:
        asyncio.run(_install(sys.argv[1], Path(sys.argv[2])))
    except (
        OSError,
        exceptions.GatewayError,
        exceptions.InstallerError,
        exceptions.SolverError,
    ) as error:
        sys.exit(str(error))
