"""`warptypes cuda` on a user's file."""

import pytest

from warptypes._tools.cli import main

KERNEL = """\
import warptypes as wt

@wt.kernel
def fill(warp: wt.Warp, x: wt.Buffer[wt.f32], value: int):
    x[warp.grid.thread] = value
"""


def test_the_source_is_printed(tmp_path, capsys):
    (tmp_path / "kernels.py").write_text(KERNEL, newline="\r\n")
    assert main(["cuda", f"{tmp_path / 'kernels.py'}:fill", "value=7", "--threads", "64"]) == 0
    source = capsys.readouterr().out
    assert "__launch_bounds__(64) fill_kernel" in source and "= 7.0f;" in source


@pytest.mark.parametrize(("line", "error"), [("x = = 1", "SyntaxError"), ("1 / 0", "ZeroDivision")])
def test_a_file_that_does_not_run_shows_its_own_lines_alone(tmp_path, line, error):
    (tmp_path / "kernels.py").write_text(f"{KERNEL}{line}\n")
    with pytest.raises(SystemExit, match=f"(?s)does not run.*line 6.*{error}") as caught:
        main(["cuda", f"{tmp_path / 'kernels.py'}:fill"])
    assert str(caught.value).count('File "') == 1
