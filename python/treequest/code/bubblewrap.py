"""The arguments that make bubblewrap a sandbox, and whether this machine can run them."""

import glob
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from treequest.code.project import write_whiteouts

_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"]
# The rest of /etc can hold secrets, all of which root could read.
_SETTINGS = [
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/passwd", "/etc/group", "/etc/hosts"),
    *("/etc/java*", "/etc/R", "/etc/fonts", "/etc/matplotlibrc", "/sys/devices/system/cpu"),
]
_NETWORK_SETTINGS = [
    *("/etc/resolv.conf", "/etc/nsswitch.conf", "/etc/ssl/certs", "/etc/ssl/cert.pem"),
    *("/etc/pki/tls/certs", "/etc/pki/ca-trust", "/etc/ca-certificates"),
]
_WAY_OUT = (
    "To run a model's code with all your own access instead, pass --no-sandbox "
    "(in Python, Sandbox(isolate=False))"
)


class SandboxError(RuntimeError):
    """There is no sandbox on this machine, or it did not start."""


def base_arguments(readable: Collection[Path], network: bool) -> list[str]:
    """An empty machine with nothing but `readable`, which is read-only."""
    program = shutil.which("bwrap")
    if program is None:
        remedy = (
            "Install it with `apt install bubblewrap`, `dnf install bubblewrap` or "
            "`conda install -c conda-forge bubblewrap`"
            if sys.platform == "linux"
            else "It runs only on Linux, which may be a virtual machine or WSL 2"
        )
        raise SandboxError(f"the sandbox needs bubblewrap. {remedy}. {_WAY_OUT}")
    arguments = [program, "--unshare-all", *(["--share-net"] if network else [])]
    arguments += ["--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    arguments += ["--proc", "/proc", "--dev", "/dev"]
    arguments += ["--dir", "/tmp", "--dir", "/var/tmp", "--dir", str(Path.home())]
    links = [path for path in _SYSTEM if os.path.islink(path)]
    for link in links:
        arguments += ["--symlink", os.readlink(link), link]
    return arguments + read_only(path for path in outermost(readable) if str(path) not in links)


def system_paths(network: bool) -> set[Path]:
    patterns = [*_SYSTEM, *_SETTINGS, *(_NETWORK_SETTINGS if network else [])]
    return {Path(path) for pattern in patterns for path in glob.glob(pattern)}


def outermost(paths: Collection[Path]) -> list[Path]:
    distinct = set(paths)
    return sorted(path for path in distinct if distinct.isdisjoint(path.parents))


def read_only(paths: Iterable[Path]) -> list[str]:
    return [word for path in map(str, paths) for word in ("--ro-bind", path, path)]


def overlay(folder: Path, layer: Path) -> list[str]:
    """`layer` on top of `folder`. Writes go to memory, and a larger folder costs no more."""
    return ["--overlay-src", str(folder), "--overlay-src", str(layer), "--tmp-overlay", str(folder)]


def can_overlay(arguments: list[str], folder: Path) -> bool:
    """It takes bubblewrap 0.11 and Linux 5.11, and a folder with no other mount inside it."""
    with tempfile.TemporaryDirectory(prefix="treequest-") as layer:
        try:
            write_whiteouts(folder, [folder / ".env"], Path(layer))
        except OSError:
            return False
        return _try([*arguments, *overlay(folder, Path(layer))]).returncode == 0


def check_starts(arguments: list[str]) -> None:
    if (attempt := _try(arguments)).returncode != 0:
        raise SandboxError(
            f"the sandbox does not start here: {attempt.stderr.strip()}\n"
            "It needs user namespaces. Docker forbids them by default, and Ubuntu 24.04 allows "
            f"them once bubblewrap has an AppArmor profile. {_WAY_OUT}"
        )


def _try(arguments: list[str]) -> subprocess.CompletedProcess[str]:
    command = [*arguments, "/bin/sh", "-c", ":"]
    return subprocess.run(command, env={}, capture_output=True, text=True, errors="replace")


def bytes_in_files(processes: list[psutil.Process], mounts: list[str]) -> int:
    # The first two processes are bubblewrap's own, which see the host until the sandbox is built.
    for process in processes[2:]:
        with suppress(OSError):
            return sum(shutil.disk_usage(f"/proc/{process.pid}/root{it}").used for it in mounts)
    return 0
