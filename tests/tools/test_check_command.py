"""`warptypes check` needs no configuration, and its exit status tells the outcome."""

import importlib.util

import pytest
from support import checkers

from warptypes._tools.cli import main

pytest.importorskip("mypy")

SOUND = """\
import not_installed
import warptypes as wt

@wt.kernel
def k(warp, x):
    if x.size > 0:
        warp.sync()
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MYPY_CACHE_DIR", checkers.cache_folder())
    (tmp_path / "mypy.ini").write_text("[mypy]\nignore_errors = True\n")  # it must not count
    (tmp_path / "sound.py").write_text(SOUND)
    (tmp_path / "gpu code").mkdir()
    (tmp_path / "gpu code" / "split.py").write_text(SOUND.replace("x.size", "x[warp.lane]"))


def test_a_sound_file_passes(capsys):
    assert main(["check", "sound.py"]) == 0
    assert "no issues" in capsys.readouterr().out


def test_a_folder_with_a_lane_bug_fails(capsys):
    assert main(["check", "sound.py", "gpu code"]) == 1
    messages = checkers.parse(capsys.readouterr().out)
    assert checkers.errors_in(messages, "split.py") == {(7, "warp-divergent")}


def test_a_missing_file_is_named(capsys):
    assert main(["check", "absent.py"]) == 2
    assert "absent.py" in "".join(capsys.readouterr())


def test_without_mypy_it_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert main(["check", "sound.py"]) == 2
    assert "warptypes[mypy]" in capsys.readouterr().err
