"""`warptypes selftest`. No GPU makes the recordings here, and none of them is kept."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import warptypes as wt
from warptypes._lang.collectives import Scope
from warptypes._tools.cli import main
from warptypes._tools.selftest import collectives, recording, runner
from warptypes._tools.selftest.case import difference
from warptypes._tools.selftest.recording import BadRecording, Entry, Recording
from warptypes.routines import REGISTRY

CASES = runner.all_cases()
RECORDINGS = sorted((Path(__file__).parents[1] / "recordings").glob("[!.]*"))


def test_everything_passes(capsys):
    assert main(["selftest"]) == 0
    out = capsys.readouterr().out
    rows = {line.split()[0]: line.split()[1:] for line in out.splitlines() if line}
    for name in [*REGISTRY, *(f"collective.{name}" for name in collectives.COLLECTIVES)]:
        assert rows[name] == ["ok"] * (8 if wt.gpu_available() else 4)
    assert rows["tensor_cores"][:2] == rows["convert"][2:4] == ["ok", "ok"]
    assert rows["exact"][:3] == ["oversized", "exact", "oversized"]


@pytest.mark.gpu
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
def test_each_case_on_a_gpu(case):
    table, entries = runner.run([case], with_gpu=True)
    assert not table.failures
    assert entries or case.needs_tensor_cores


def test_a_gpu_without_tensor_cores_leaves_them_out(mock):
    cases = [case for case in CASES if case.needs_tensor_cores]
    with mock.device("sm_75"):
        table, entries = runner.run(cases, with_gpu=True)
    assert (table.checks, table.failures, entries) == (4, [], [])


def test_no_collective_is_left_out():
    scopes = wt.Warp, wt.Tile, wt.Group, wt.Block
    assert all(issubclass(scope, Scope) for scope in scopes)
    methods = {n for s in scopes for n in dir(s) if n[0] != "_" and callable(getattr(s, n))}
    others = {"tile", "rank_in", "only", "active", "partition", "shared", "local"}
    of_tensor_cores = {"mma", "load_matrix", "commit_copies", "wait_copies"}
    assert methods - others - of_tensor_cores == set(collectives.COLLECTIVES)


@pytest.fixture
def cases(monkeypatch):
    few = [c for c in CASES if c.id in ("reduce.sum/sample", "collective.sum/f32")]
    monkeypatch.setattr(runner, "all_cases", lambda: few)
    return few


def test_a_wrong_result_or_a_fault_fails(cases, capsys):
    def faulty(arrays, width, surplus):
        if surplus:
            raise wt.LaunchError("too many blocks")
        return np.int32(11 if width == 32 else 12)

    cases[0] = cases[0]._replace(run=faulty)
    assert main(["selftest"]) == 1
    out = capsys.readouterr().out
    assert "reduce.sum/sample (sim 64, exact): gives 12 at [], but NumPy 11" in out
    assert "(sim 32, exact)" not in out
    assert "too many blocks" in out


def simulated(cases):
    entries = [Entry(c.id, 64, c.inputs, np.asarray(c.run(c.inputs, 64, 0))) for c in cases]
    return Recording("the simulator", entries)


def replay(tmp_path, data):
    (tmp_path / "r.wtrec").write_bytes(data)
    return main(["selftest", "--replay", str(tmp_path / "r.wtrec")])


def test_replay_finds_one_wrong_bit(cases, tmp_path, capsys):
    made = simulated(cases)
    assert replay(tmp_path, recording.encode(made)) == 0
    made.entries[1].output.view(np.uint32)[4, 300] ^= 1
    made.entries.append(made.entries[0]._replace(id="from.the/future"))
    assert replay(tmp_path, recording.encode(made)) == 1
    out = capsys.readouterr().out
    assert "collective.sum/f32 (sim 64, replayed): gives" in out
    assert "at [4, 300], but the recording" in out
    assert "1 of 2560 differ" in out
    assert "no such check" in out
    assert "1 of 3 checks passed" in out


def test_replay_uses_the_recorded_inputs(cases, tmp_path):
    entry = Entry("reduce.sum/sample", 32, (np.array([20, 22], np.int32),), np.array(42, np.int32))
    assert replay(tmp_path, recording.encode(Recording("by hand", [entry]))) == 0


def test_bits_are_compared_but_for_nan_payloads():
    nans = np.array([0x7FC00000, 0x7FFFFFFF], np.uint32).view(np.float32)
    assert not difference(nans, nans[::-1], "it")
    assert "gives -0.0 at [0], but it 0.0" in difference(np.array([-0.0]), np.zeros(1), "it")
    assert "float32[2], but it float32[1]" in difference(nans, nans[:1], "it")


INDEX = b'{"device": "d", "entries": [{"id": "a/b", "width": 32, "inputs": [0], "output": 0}]}'
GOLDEN = (
    b"warptypes recording\n\x01\0\0\0"
    + (b"\x54\0\0\0\0\0\0\0" + INDEX)
    + (b"\x03\0\0\0\0\0\0\0" + b"\x05\x00\x07")
)


def test_the_form_is_pinned():
    seven = np.array(7, np.uint8)
    made = Recording("d", [Entry("a/b", 32, (seven,), seven)])
    assert recording.encode(made) == GOLDEN
    assert recording.decode(GOLDEN) == made


def test_no_part_of_a_file_passes_for_the_whole():
    for data in (*(GOLDEN[:length] for length in range(len(GOLDEN))), GOLDEN + b"\0"):
        with pytest.raises(BadRecording):
            recording.decode(data)


@given(st.integers(0, len(GOLDEN) - 1), st.binary(min_size=1, max_size=1))
def test_damage_is_refused_or_leaves_a_sound_file(at, byte):
    try:
        (entry,) = recording.decode(GOLDEN[:at] + byte + GOLDEN[at + 1 :]).entries
    except BadRecording:
        return
    assert entry.width == 32 and entry.output.shape == ()


def test_unusable_files_are_named(tmp_path, capsys):
    assert main(["selftest", "--replay", str(tmp_path / "missing")]) == 2
    assert replay(tmp_path, b"hello") == 2
    assert replay(tmp_path, GOLDEN.replace(b"\n\x01", b"\n\x02")) == 2
    missing, foreign, newer = capsys.readouterr().err.splitlines()
    assert "cannot read" in missing and "is no recording" in foreign and "version 2" in newer


@pytest.mark.skipif(wt.gpu_available(), reason="needs a machine with no GPU")
def test_recording_needs_a_gpu(tmp_path, capsys):
    assert main(["selftest", "--record", str(tmp_path / "r.wtrec")]) == 2
    assert "saves a GPU's results" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_record_then_replay_on_a_device(cupy, cases, tmp_path, capsys):
    path = str(tmp_path / "new" / "r.wtrec")
    del cases[0]
    assert main(["selftest", "--record", path]) == 0
    assert "GPU 64" in capsys.readouterr().out
    assert main(["selftest", "--replay", path]) == 0
    assert "2 of 2 checks passed" in capsys.readouterr().out


@pytest.mark.skipif(not RECORDINGS, reason="no GPU has made a recording yet")
def test_the_simulator_matches_real_gpus():
    for path in RECORDINGS:
        assert "mock" not in recording.decode(path.read_bytes()).device
        assert main(["selftest", "--replay", str(path)]) == 0
