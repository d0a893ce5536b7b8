"""z3 as a child process. It can overrun its own limits, and only a process can be stopped."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import math
import re
import shutil
import subprocess
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO

from .._core.errors import LaunchError

NEW_CORE, OLD_CORE = 6, 2  # two solvers for arithmetic, by their numbers in z3
_END = "end-of-answer"
_VALUE = re.compile(r"\(\s*([^\s()]+)\s+(\(\s*-\s+\d+\s*\)|[^\s()]+)\s*\)")


class OutOfTimeError(Exception):
    """The proof's time is up."""


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def left(self) -> float:
        """The seconds that remain. Raises OutOfTimeError if none do."""
        seconds = self._end - time.monotonic()
        if seconds <= 0:
            raise OutOfTimeError
        return seconds


def find_z3() -> str:
    """The program that the z3-solver package brings."""
    with suppress(ImportError):
        if importlib.util.find_spec("z3"):
            listed = importlib.metadata.files("z3-solver") or []
            paths = [str(file.locate()) for file in listed if file.name in ("z3", "z3.exe")]
            if found := next(filter(None, map(shutil.which, [*paths, "z3"])), None):
                return found
    raise LaunchError(
        "wt.prove needs the z3 solver, which is not installed",
        "run `pip install 'warptypes[prove]'`, which installs z3-solver",
    )


class Solver:
    """A query that takes over half of the time left is given up, and the process is replaced."""

    def __init__(self, program: str, deadline: Deadline) -> None:
        self._program, self.deadline = program, deadline
        self._process: subprocess.Popen[str] | None = None
        self._threads: list[threading.Thread] = []

    def _start(self) -> None:
        # Its own limit ends it even if this process is killed.
        limit = f"-T:{math.ceil(min(self.deadline.left(), 10**6)) + 1}"
        self._process = process = subprocess.Popen(
            [self._program, "-in", limit],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,  # Ctrl-C comes to us alone, and we end it
        )
        self._commands: SimpleQueue[str | None] = SimpleQueue()
        self._answers: SimpleQueue[str | None] = SimpleQueue()
        self._threads = [
            threading.Thread(target=_write, args=(process.stdin, self._commands), daemon=True),
            threading.Thread(target=_read, args=(process.stdout, self._answers), daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            process.wait()
            self._commands.put(None)
            for thread in self._threads:
                thread.join()

    def begin(self, core: int) -> None:
        """Start a new query, with nothing left of the last."""
        if self._process is None:
            self._start()
        self._commands.put(f"(reset)(set-option :smt.arith.solver {core})(push)")

    def ask(self, commands: str) -> str | None:
        """z3's output, or None if the query was given up."""
        if self._process is None:
            return None
        self._commands.put(f'{commands}\n(echo "{_END}")\n')
        answer = self._wait(time.monotonic() + self.deadline.left() / 2)
        if answer is None or "(error" in answer:
            self.close()
            # Running out of resources is an error to z3. Any other is a mistake of ours.
            if answer and not re.search("resource|canceled|memory", answer):
                raise RuntimeError(f"z3 refused a query: {answer}")
            return None
        return answer

    def _wait(self, until: float) -> str | None:
        """In short steps, as Ctrl-C does not end a wait for a queue on every system."""
        while True:
            with suppress(Empty):
                return self._answers.get(timeout=0.05)
            if time.monotonic() > until:
                return None

    def check(self, commands: str, effort: int) -> str:
        """`sat`, `unsat` or `unknown`. `effort` is in z3's own steps, so load does not matter."""
        limited = f"(set-option :rlimit {effort})(check-sat)(set-option :rlimit 0)"
        answer = (self.ask(f"{commands}\n{limited}") or "").strip()
        return answer if answer in ("sat", "unsat") else "unknown"

    def values(self, names: list[str]) -> dict[str, int]:
        """From the model of the last check. A truth is 0 or 1."""
        answer = self.ask(f"(get-value ({' '.join(names)}))") if names else ""
        truths = {"true": "1", "false": "0"}
        pairs = (
            (name, truths.get(text) or re.sub(r"[()\s]", "", text))
            for name, text in _VALUE.findall(answer or "")
        )
        return {name: int(text) for name, text in pairs if text.lstrip("-").isdigit()}


def _write(pipe: IO[str], commands: SimpleQueue[str | None]) -> None:
    with suppress(OSError), pipe:
        while (text := commands.get()) is not None:
            pipe.write(text)
            pipe.flush()


def _read(pipe: IO[str], answers: SimpleQueue[str | None]) -> None:
    lines: list[str] = []
    with pipe:
        for line in pipe:
            if line.strip().strip('"') == _END:
                answers.put("".join(lines))
                lines = []
            else:
                lines.append(line)
    answers.put(None)
