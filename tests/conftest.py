import gc
import os
import shutil
import signal
import tempfile
from importlib.metadata import version

import numpy as np
import pytest
from hypothesis import settings

from tests import forked

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Tests, and the processes that they start, compile the same few programs again and again."""
    if version("jaxlib").startswith("0.10."):  # these halve the compile time; another XLA may not know them
        flags = "cpu_use_fusion_emitters=false", "backend_optimization_level=1", "cpu_parallel_codegen_split_count=1"
        os.environ.setdefault("XLA_FLAGS", " ".join(f"--xla_{flag}" for flag in flags))
    os.environ.setdefault("JAX_TRACEBACK_IN_LOCATIONS_LIMIT", "0")  # source lines in compiled programs
    os.environ.setdefault("PJRT_NPROC", "1")  # tests run side by side, so more XLA threads only contend
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell has its background jobs ignore it
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        cache = os.environ["JAX_COMPILATION_CACHE_DIR"] = tempfile.mkdtemp()
        config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    os.environ["PYTHONWARNINGS"] = "ignore:Error reading persistent compilation cache"  # one that is half written
    gc.set_threshold(forked.GARBAGE_THRESHOLD)
    config.addinivalue_line("markers", "slow: left to `make test-all`")
    config.addinivalue_line("markers", "exhaustive: one more combination of parts that other tests cover")
    config.addinivalue_line("markers", "brief: compiles for longer than it computes, so XLA need not optimise")


def _is_brief(item):
    return item.get_closest_marker("brief") is not None


def pytest_collection_modifyitems(items):
    """Brief tests go last, so that a worker switches the optimiser off only once."""
    items.sort(key=_is_brief)


def pytest_runtest_setup(item):
    """Without the optimiser, programs compile up to three times as fast, but run far slower on large arrays."""
    import jax  # only now, as it reads the variables above

    is_brief = _is_brief(item)
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str(is_brief)
    if jax.config.read("jax_disable_most_optimizations") != is_brief:
        jax.config.update("jax_disable_most_optimizations", is_brief)
        jax.clear_caches()  # programs of the other kind may round differently


def pytest_runtest_logfinish():
    """What JAX keeps of the tests so far is millions of objects, and each search of them for garbage takes seconds."""
    gc.collect()
    gc.freeze()


def pytest_sessionfinish():
    forked.kill_all()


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
