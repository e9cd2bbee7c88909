"""The kernels as Clang builds them, and as they run on ARM under an emulator."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxcade.networks.kernels import convolution, library, matmul
from tests.networks.kernels.test_kernels import check_a_convolution, check_a_product

pytestmark = [pytest.mark.slow, pytest.mark.skipif(platform.machine() != "x86_64", reason="compiles on x86")]


def need(*programs):
    if missing := [each for each in programs if not shutil.which(each)]:
        pytest.skip(f"needs {' and '.join(missing)}")


def under_emulation(program):
    def call(handler, shape, *arrays, options=None, transposed=None):
        sent = b"".join(
            np.int64([each.ndim, *each.shape, each.nbytes]).tobytes() + each.tobytes()
            for each in map(np.asarray, (*arrays, np.full(shape, np.nan, np.float32)))
        )
        numbers = [str(int(each)) for each in (options.values() if options else [transposed])]
        done = subprocess.run(["qemu-aarch64", program, handler, *numbers], input=sent, capture_output=True)
        assert not done.returncode, done.stderr
        return jax.numpy.frombuffer(done.stdout, np.float32).reshape(shape)

    return call


@pytest.mark.parametrize("compiler", [["aarch64-linux-gnu-g++"], ["clang++", "--target=aarch64-linux-gnu"]], ids=str)
def test_on_arm_they_agree_with_xla(compiler, tmp_path, monkeypatch):
    need(compiler[0], "aarch64-linux-gnu-g++", "qemu-aarch64")
    source, program = Path(__file__).with_name("one_call.cc"), tmp_path / "one_call"
    library._compile(*compiler, "-static", "-I", library._SOURCES, source, "-o", program)
    for module in convolution, matmul:
        monkeypatch.setattr(module, "call", under_emulation(program))
    with jax.disable_jit():
        for seed in range(6):
            check_a_convolution(seed)
        check_a_product((70, 1601, 112))


def test_built_by_clang_they_load_and_agree_with_xla(tmp_path):
    need("clang++")
    program = (
        "from tests.networks.kernels.test_kernels import *; assert not (why := library.why_no_kernels()), why;"
        "[*map(check_a_convolution, range(8)), *map(check_a_product, PRODUCTS)]"
    )
    environment = os.environ | {"CXX": "clang++", "XDG_CACHE_HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    assert b"clang" in next(tmp_path.glob("jaxcade/kernels/*.so")).read_bytes()
