"""Run the main jobs on Windows, on ARM, and on the oldest and the newest Python and numba, all from x86-64 Linux.

    make portability                      # all of them, before a release
    make portability SYSTEMS="windows"

It needs micromamba, and Debian's wine64, qemu-user-static, libc6-arm64-cross and libstdc++6-arm64-cross. Each system
gets the wheel of this checkout, and must evaluate the same points as this machine does.
"""

import configparser
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HOME = ROOT / ".venv" / "portability"
JOBS = Path(__file__).with_name("jobs.py")
UV = Path(sys.executable).with_name("uv")


@dataclass(frozen=True)
class System:
    """A Python from conda-forge, with wheels from the package index."""

    name: str
    python: str  # a release, or a range of them
    conda_platform: str = "linux-64"
    wheel_platform: str = ""  # of an emulated system
    pins: tuple[str, ...] = ()
    emulator: tuple[str, ...] = ()
    environment: dict[str, str] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return HOME / self.name

    @property
    def is_windows(self) -> bool:
        return self.conda_platform == "win-64"

    @property
    def interpreter(self) -> Path:
        return self.folder / ("python.exe" if self.is_windows else "bin/python3")

    def install(self, wheel: Path) -> None:
        if not (self.folder / "conda-meta").is_dir():
            create = ["micromamba", "create", "-qy", "-p", self.folder, "--platform", self.conda_platform]
            subprocess.run([*create, "-c", "conda-forge", f"python{self.python}"], check=True)
        if self.is_windows:
            setup = os.environ | self.environment | {"WINEDLLOVERRIDES": ""}  # there is no native C library yet
            subprocess.run([*self.emulator, "winecfg", "-v", "win10"], env=setup, check=True)
            (self.folder / "DLLs" / "_wmi.pyd").unlink(missing_ok=True)  # Wine cannot serve it
        install = [UV, "pip", "install", "-q", "--upgrade", "--reinstall-package", "metaopt-numba"]
        subprocess.run([*install, *self.destination(), wheel, *self.pins], check=True)

    def destination(self) -> list[str | Path]:
        """Where uv is to install. For an emulated Python it cannot build what has no wheel."""
        if not self.emulator:
            return ["--python", self.interpreter]
        release = self.python.removeprefix("=")
        packages = self.folder / ("Lib" if self.is_windows else f"lib/python{release}") / "site-packages"
        target = ["--python-platform", self.wheel_platform, "--python-version", release, "--target", packages]
        return ["--python", sys.executable, "--only-binary", ":all:", *target]

    def run_jobs(self) -> dict[str, dict[str, str]]:
        """What `jobs.py` reports."""
        scratch = HOME / f"{self.name}-scratch"
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        self.run([*self.emulator, self.interpreter, JOBS, "report.json"], scratch)
        return json.loads((scratch / "report.json").read_text())

    def run(self, command: list[str | Path], folder: Path = HOME) -> None:
        """Through a pipe, since Wine's Python cannot write to a redirected file."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, cwd=folder, env=os.environ | self.environment, **streams) as process:
            for line in process.stdout:
                print(f"{self.name}: {line.decode(errors='replace').rstrip()}", flush=True)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)


def systems() -> dict[str, System]:
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    oldest_python = setup["options"]["python_requires"].removeprefix(">=")
    floors = re.findall(r"^(numba|numpy|scipy)>=([\d.]+)", setup["options"]["install_requires"], re.MULTILINE)
    wine = {"WINEPREFIX": str(HOME / "wine"), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "ucrtbase=n"}
    wine64 = shutil.which("wine64") or "/usr/lib/wine/wine64"
    qemu = "qemu-aarch64-static", "-L", "/usr/aarch64-linux-gnu"
    known = (
        System("linux", "=3.12"),
        System("oldest", f"={oldest_python}", pins=tuple(f"{name}=={floor}.*" for name, floor in floors)),
        System("newest", ">=3.13"),
        System("windows", "=3.12", "win-64", "x86_64-pc-windows-msvc", emulator=(wine64,), environment=wine),
        System("arm", "=3.12", "linux-aarch64", "aarch64-manylinux_2_28", emulator=qemu),
    )
    return {system.name: system for system in known}


def build_wheel() -> Path:
    """By way of a source distribution, so that no stale file of an earlier build gets in."""
    shutil.rmtree(HOME / "dist", ignore_errors=True)
    subprocess.run([UV, "build", "-q", "--python", sys.executable, "--out-dir", HOME / "dist", ROOT], check=True)
    return next((HOME / "dist").glob("*.whl"))


def faults_of(report: dict[str, dict[str, str]], reference: dict[str, dict[str, str]]) -> list[str]:
    failed = [f"{job}: {outcome}" for job, outcome in report["jobs"].items() if outcome != "ok"]
    differing = [run for run, digest in report["points"].items() if digest != reference["points"].get(run)]
    return failed + [f"other points than on linux: {run}" for run in differing]


def main(names: list[str]) -> int:
    known = systems()
    if unknown := set(names) - set(known):
        sys.exit(f"There is no system {', '.join(unknown)}. Choose from {', '.join(known)}.")
    wheel = build_wheel()
    reports = {}
    faults = {}
    for name in dict.fromkeys(["linux", *(names or known)]):
        try:
            known[name].install(wheel)
            reports[name] = known[name].run_jobs()
        except (OSError, subprocess.CalledProcessError) as error:
            faults[name] = [f"could not be run: {error}"]
        else:
            faults[name] = faults_of(reports[name], reports.get("linux", {"points": {}}))
    for name, found in faults.items():
        versions = ", ".join(map(" ".join, reports.get(name, {}).get("versions", {}).items()))
        print(f"{name} ({versions}): {'FAILED' if found else 'ok'}", *found, sep="\n    ")
    return int(any(faults.values()))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
