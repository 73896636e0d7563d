"""The arguments that make bubblewrap a sandbox, and whether this machine can run them."""

import functools
import glob
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Collection
from pathlib import Path

from treequest import _core
from treequest.code.process import SandboxError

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
# NVIDIA, AMD, Intel and others, and WSL 2.
GPU_DEVICES = ["/dev/nvidia*", "/dev/kfd", "/dev/dri/render*", "/dev/dxg"]
_GPU_SETTINGS = ["/sys", "/opt/rocm*", "/opt/cuda*", "/etc/OpenCL", "/etc/vulkan"]
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_WAY_OUT = (
    "To run a model's code with all your own access instead, pass --no-sandbox "
    "(in Python, Sandbox(isolate=False))"
)


class Machine:
    """The command line of an empty machine, to which mounts are added in order."""

    def __init__(self, scratch: Path, network: bool, gpu: bool) -> None:
        self._scratch = scratch
        self.arguments = [program(), "--unshare-all"]
        self.arguments += ["--die-with-parent", "--new-session", "--cap-drop", "ALL"]
        self.arguments += ["--proc", "/proc", "--dev", "/dev"]
        self.arguments += ["--dir", "/tmp", "--dir", "/var/tmp", "--dir", str(Path.home())]
        self.in_memory = ["/", "/dev"]
        self.system = existing(_SYSTEM + _SETTINGS)
        if network:
            self.arguments.append("--share-net")
            self.system += existing(_NETWORK_SETTINGS)
        if gpu:
            self.system += existing(_GPU_SETTINGS)
            for device in existing(GPU_DEVICES):
                self.bind(device, device, "--dev-bind")

    def bind(self, source: Path, target: Path, how: str = "--bind") -> None:
        self.arguments += [how, str(source), str(target)]

    def show(self, path: Path, absent: Collection[Path], writable: bool) -> None:
        """Without overlays it is read-only, and what should be absent is there but empty."""
        if writable and can_overlay(path):
            self.overlay([path], path, absent)
        elif str(path) in _SYSTEM and path.is_symlink():
            self.bind(path.readlink(), path, "--symlink")
        elif path.is_symlink() and path.is_file() and path not in self.system:
            # A program may look for its installation beside the file that the link leads to.
            self.bind(path.resolve(), path, "--symlink")
        else:
            self.bind(path, path, "--ro-bind-try")
            for part in _inside(path, absent):
                if part.is_dir():
                    self.arguments += ["--tmpfs", str(part), "--remount-ro", str(part)]
                elif part.exists():
                    self.bind(Path(os.devnull), part, "--ro-bind")

    def overlay(self, layers: list[Path], target: Path, absent: Collection[Path] = ()) -> None:
        """The last layer is on top. Writes go to memory, and a larger folder costs no more."""
        whiteouts = Path(tempfile.mkdtemp(dir=self._scratch))
        for part in _inside(target, absent):
            _write_whiteout(whiteouts / part.relative_to(target))
        for layer in [*layers, whiteouts]:
            self.arguments += ["--overlay-src", str(layer)]
        self.arguments += ["--tmp-overlay", str(target)]
        self.in_memory.append(str(target))

    def lend(self, source: Path, target: Path, copy: Path, keep: bool) -> None:
        """Writes never reach `source`. With `keep`, they are left in `copy`."""
        if not keep and can_overlay(source):
            self.overlay([source], target)
        else:
            copy.mkdir()
            _core.copy_tree(source, copy, set())
            self.bind(copy, target)


def _inside(folder: Path, paths: Collection[Path]) -> list[Path]:
    return outermost([path for path in paths if folder in path.parents])


def existing(patterns: list[str]) -> list[Path]:
    return [Path(path) for pattern in patterns for path in sorted(glob.glob(pattern))]


def outermost(paths: Collection[Path]) -> list[Path]:
    distinct = set(paths)
    return sorted(path for path in distinct if distinct.isdisjoint(path.parents))


def _write_whiteout(path: Path) -> None:
    """In an overlay, a device numbered 0 removes the entry of that name in the layers below."""
    path.parent.mkdir(parents=True, exist_ok=True)
    os.mknod(path, stat.S_IFCHR, 0)


@functools.lru_cache(maxsize=1024)
def can_overlay(folder: Path) -> bool:
    """It takes bubblewrap 0.11 and Linux 5.11, and a folder with no other mount inside it."""
    if not folder.is_dir():
        return False
    with tempfile.TemporaryDirectory(prefix="treequest-") as layer:
        try:
            _write_whiteout(Path(layer, "absent"))
        except OSError:
            return False
        mount = ["--overlay-src", str(folder), "--overlay-src", layer, "--tmp-overlay", layer]
        return _try(program(), mount).returncode == 0


def program() -> str:
    return _working_program(shutil.which("bwrap"))


@functools.cache
def _working_program(program: str | None) -> str:
    if program is None:
        remedy = (
            "Install it with `apt install bubblewrap`, `dnf install bubblewrap` or "
            "`conda install -c conda-forge bubblewrap`"
            if sys.platform == "linux"
            else "It runs only on Linux, which may be a virtual machine or WSL 2"
        )
        raise SandboxError(f"the sandbox needs bubblewrap. {remedy}. {_WAY_OUT}")
    attempt = _try(program, ["--proc", "/proc"])
    if attempt.returncode == 0:
        return program
    remedy = "It needs user namespaces, which Docker forbids by default."
    if _APPARMOR_SWITCH.exists() and _APPARMOR_SWITCH.read_text().strip() == "1":
        remedy = (
            "AppArmor forbids the user namespaces that it needs, as on Ubuntu 24.04. "
            "Allow them to bubblewrap:\n"
            f'  echo \'abi <abi/4.0>, profile treequest-bwrap "{os.path.realpath(program)}" '
            "flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/treequest-bwrap\n"
            "  sudo apparmor_parser -r /etc/apparmor.d/treequest-bwrap"
        )
    raise SandboxError(
        f"the sandbox does not start here: {attempt.stderr.strip()}\n{remedy}\n{_WAY_OUT}"
    )


def _try(program: str, mounts: list[str]) -> subprocess.CompletedProcess[str]:
    command = [program, "--unshare-all", "--ro-bind", "/", "/", *mounts, "/bin/sh", "-c", ":"]
    return subprocess.run(command, env={}, capture_output=True, text=True, errors="replace")
