"""The project's tasks, for any system with Python: `python tasks.py example`. The Makefile calls these.

Each task first makes the virtual environment that it needs. Words after `test` or `quick` go to pytest.
This file itself runs on older Pythons too, so that it can find the right one or say that it is missing.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent


def run(*command: object) -> None:
    """Run a command in the repository's root, and exit with its status if it fails."""
    if status := subprocess.run([str(word) for word in command], cwd=ROOT).returncode:
        sys.exit(status)


def project_python() -> str:
    """The Python that .python-version names. Where it is not installed, a newer one will do."""
    wanted = (ROOT / ".python-version").read_text().strip()
    wanted_version = tuple(map(int, wanted.split(".")))
    if sys.version_info[:2] != wanted_version and (installed := shutil.which(f"python{wanted}")):
        return installed
    if sys.version_info < wanted_version:
        running = ".".join(map(str, sys.version_info[:2]))
        sys.exit(f"cvelens needs Python {wanted}, and this is {running}. Install it, and run this again.")
    return sys.executable


def environment(name: str, *pip_options: str) -> Path:
    """The folder of programs of a virtual environment, brought up to date when the project's files change."""
    programs = ROOT / name / ("Scripts" if os.name == "nt" else "bin")
    stamp = ROOT / name / "installed"

    def is_older_than(file: str) -> bool:
        return not stamp.exists() or stamp.stat().st_mtime < (ROOT / file).stat().st_mtime

    if is_older_than(".python-version"):
        run(project_python(), "-m", "venv", "--clear", name)
    if is_older_than("pyproject.toml"):
        print(f"Installing cvelens in {name}", file=sys.stderr, flush=True)
        run(programs / "python", "-m", "pip", "install", "--quiet", *pip_options)
        stamp.touch()
    return programs


def dev_program(name: str) -> Path:
    # Most modules of torch, transformers and Spark are never imported. The rest compile on first use.
    return environment(".venv-dev", "--no-compile", "--editable", ".[dev]") / name


def example() -> None:
    """Map five advisories, with the product alone."""
    run(environment(".venv", "--editable", ".") / "cvelens", "map", "examples/advisories.jsonl")


def test(*options: str) -> None:
    """Run every test."""
    # A file's tests stay in one process, so that the models and servers that they share start once.
    in_parallel = ("--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile")
    # With a thread for every core in each process, torch's threads wait on one another and training crawls.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    run(dev_program("python"), "-m", "pytest", *in_parallel, *options)


def quick(*options: str) -> None:
    """Run the tests that need no training, pretrained model, corpus or Spark."""
    test("-m", "not slow and not corpus", *options)


def pretrained() -> None:
    """Download the models that the tests of the v2w and trace engines need."""
    run(dev_program("python"), "tests/support/download_models.py")


def check() -> None:
    """Check style, types and the layers of imports."""
    run(dev_program("ruff"), "check", ".")
    run(dev_program("ruff"), "format", "--check", ".")
    run(dev_program("mypy"))
    run(dev_program("lint-imports"))


def clean() -> None:
    """Delete the virtual environments and what was built."""
    for name in (".venv", ".venv-dev", "build", "dist"):
        shutil.rmtree(ROOT / name, ignore_errors=True)


TASKS = {task.__name__: task for task in (example, test, quick, pretrained, check, clean)}

if __name__ == "__main__":
    name, *options = sys.argv[1:] or [""]
    if name not in TASKS or (options and name not in ("test", "quick")):
        lines = [f"  {task_name:<12}{task.__doc__}" for task_name, task in TASKS.items()]
        sys.exit("\n".join(["usage: python tasks.py TASK", *lines]))
    TASKS[name](*options)
