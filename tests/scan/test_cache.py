import os
import subprocess
import sys

import pytest

from torchident.scan.cache import cache_folder

# Twenty small functions, each of which adds its number.
SCRIPT = """
import sys, numpy as np
from torchident.scan import cache
if "--no-compiler" in sys.argv:
    cache._compile = None
total = np.zeros(1)
for n in range(1, 21):
    text = "define void @kernel(i64 %s, i64 %g, ptr %t) { %a = load double, ptr %t"
    text += f" %b = fadd double %a, {n}.0 store double %b, ptr %t ret void }}"
    cache.load_function(text)(1, 1, total.ctypes.data)
print(total[0])
"""


def run(folder, processes=1, *arguments):
    environment = os.environ | {"TORCHIDENT_CACHE": str(folder)}
    command = [sys.executable, "-c", SCRIPT, *arguments]
    started = [
        subprocess.Popen(command, env=environment, stdout=-1, stderr=-2, text=True)
        for _ in range(processes)
    ]
    return {process.communicate()[0] for process in started}


def test_several_processes_fill_it_at_once_and_later_ones_compile_nothing(tmp_path):
    assert run(tmp_path / "cache", 4) == {"210.0\n"}
    assert len(list((tmp_path / "cache").iterdir())) == 20
    assert (tmp_path / "cache").stat().st_mode & 0o077 == 0
    assert run(tmp_path / "cache", 1, "--no-compiler") == {"210.0\n"}


def test_damage_costs_only_time(tmp_path):
    run(tmp_path)
    cut, flipped, swapped, other, *_ = sorted(tmp_path.iterdir())
    cut.write_bytes(cut.read_bytes()[:100])
    flipped.write_bytes(flipped.read_bytes()[:-300] + bytes(300))
    swapped.write_bytes(other.read_bytes())
    assert run(tmp_path) == {"210.0\n"}
    assert run(tmp_path, 1, "--no-compiler") == {"210.0\n"}


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "file").touch()  # unlike a folder's permissions, this stops root too
    assert run(tmp_path / "file" / "cache") == {"210.0\n"}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_another_users_code_is_not_run(tmp_path):
    run(tmp_path)
    os.chown(next(tmp_path.iterdir()), 12345, 12345)
    assert run(tmp_path, 1, "--no-compiler") != {"210.0\n"}


def test_it_is_the_users_own_by_default(monkeypatch, tmp_path):
    monkeypatch.delenv("TORCHIDENT_CACHE")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cache_folder() == tmp_path / ".cache" / "torchident"
