"""Times seeds that are mapped in one program beside a sweep of the same runs, from start to exit. Needs `gymnax`."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tomli_w


def seconds_of(*arguments: object) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "jaxcade", *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=16)
    parser.add_argument("--steps", type=int, default=500_000)
    options = parser.parse_args()
    settings = {"algorithm": "ppo", "env": "gymnax:CartPole-v1", "loop": "compiled", "steps": options.steps}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "one.toml").write_text(tomli_w.dumps(settings))
        (folder / "grid.toml").write_text(tomli_w.dumps(settings | {"seed": list(range(options.seeds))}))
        train = "train", "--config", folder / "one.toml", "--seeds", options.seeds, "--out"
        first, again = (seconds_of(*train, folder / out) for out in ("first", "again"))
        sweep = seconds_of("sweep", folder / "grid.toml", "--out", folder / "sweep")
    print(f"The sweep takes {sweep:.0f} s. Mapped seeds take {first:.0f} s, {sweep / first:.1f} times sooner,", end=" ")
    print(f"and {again:.0f} s ({sweep / again:.1f} times) once their compiled program is in the cache.")


if __name__ == "__main__":
    main()
