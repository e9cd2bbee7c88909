import os
import shutil
import tempfile
from importlib.metadata import version

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Tests, and the processes that they start, compile the same few programs again and again."""
    if version("jaxlib").startswith("0.10."):  # these halve the compile time; another XLA may not know them
        os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=1")
    os.environ.setdefault("PJRT_NPROC", "1")  # tests run side by side, so more XLA threads only contend
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        cache = os.environ["JAX_COMPILATION_CACHE_DIR"] = tempfile.mkdtemp()
        config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    os.environ["PYTHONWARNINGS"] = "ignore:Error reading persistent compilation cache"  # one that is half written


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture
def no_sprites(home, monkeypatch):
    """JAXAtari as it is after `pip install`, and an empty cache of our own."""
    pytest.importorskip("jaxtari", reason="needs the jaxatari extra")
    for kind in "DATA", "CACHE":
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(home / kind.lower()))
    return home


@pytest.fixture(autouse=True)
def seed_the_global_generator():
    np.random.seed(0)
