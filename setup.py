from itertools import chain
from pathlib import Path

from setuptools import find_packages, setup

PACKAGES = ["envs", "networks", "handlers", "learners", "experiments"]
ARROW = "pyarrow>=17"
TOOLS = ["hypothesis", "mypy", "nbclient", "playwright", "pytest", "pytest-xdist", "ruff"]
# What tests compare us with. The `arch` that rliable asks for fails to import with pandas 3.
ORACLES = ["minari>=0.5.4", ARROW, "open-spiel>=2", "rliable>=1.2", "pandas<3"]
DOCS = ["mkdocs>=1.6,<2", "mkdocs-material>=9.8", "mkdocstrings[python]>=1"]
RAY = "ray>=2.61"
PLAY = "pygame-ce>=2.5.9"
GYMNAX = "gymnax>=1.1"
JAXATARI = ["jaxtari>=0.2", GYMNAX]
# mlagents-envs imports distutils, which since Python 3.12 only setuptools has.
ANIMALAI = ["mlagents-envs==0.28.0", "protobuf>=6.33", "setuptools; python_version >= '3.12'"]
SB3 = ["stable-baselines3>=2.9", "opencv-python-headless"]
# Brax and MJX fail at the first reset with MuJoCo 4.
MJX = ["mujoco>=3.17,<4", "mujoco-mjx>=3.17,<4"]
SUITES = {
    "brax": ["brax>=0.14.2", *MJX],
    "craftax": ["craftax>=1.6.1"],
    "jaxued": ["jaxued>=0.0.1", GYMNAX],  # it would take an older gymnax, which fails to import
    "jumanji": ["jumanji>=1.1.2", "dm-tree>=0.1.10"],  # it imports dm-tree without asking for it
    "mapox": ["mapox>=0.2"],
    "minigrid": ["minigrid>=3.3.0"],
    "mujoco": ["gymnasium[mujoco]", "mujoco>=3.17"],
    "navix": ["navix>=0.7.4"],
    "playground": ["playground>=0.2", *MJX],
    "xminigrid": ["xminigrid>=0.9.3"],
}
# What Kinetix imports. It asks for an older JAX than ours, and so is installed apart, with --no-deps.
KINETIX = [GYMNAX, "chex", "distrax", "grain", "hydra-core", "jaxgl", "numcodecs==0.13.1", "wandb", "zarr==2.18.3"]
CONSOLES = {"gameboy": ["pyboy>=2.8.1"], "nes": ["cynes==0.1.2"]}
GAMES = {"jaxmarl": ["jaxmarl>=0.2"], "pettingzoo": ["pettingzoo>=1.28", PLAY], "pgx": ["pgx>=2.6"]}
TOOLING = {
    "export": ["jax2onnx>=0.20", "onnx>=1.24", "onnxruntime>=1.32"],
    "language": ["huggingface-hub>=1", "tokenizers>=0.23"],
    "mlflow": ["mlflow-skinny>=3.19", "alembic>=1.20", "sqlalchemy>=2"],  # the last two keep its records in a file
    "notebook": ["ipykernel>=7", "pandas>=2.3"],
    "tune": ["optuna>=5.1"],
    "wandb": ["wandb>=0.32"],
}
ENVELOPE = "jax-envelope>=0.6.1; python_version >= '3.12'"

setup(
    name="jaxcade",
    version="0.1.0",
    description="Agents that learn to play from pixels, fast, in JAX",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11",
    packages=["jaxcade", *(f"jaxcade.{name}" for name in find_packages(include=[f"{name}*" for name in PACKAGES]))],
    package_dir={"jaxcade": "jaxcade", **{f"jaxcade.{name}": name for name in PACKAGES}},
    package_data={
        "": ["*.pyi"],
        "jaxcade": ["py.typed"],
        "jaxcade.envs.consoles": ["games/*.toml"],
        "jaxcade.envs.functional": ["*.txt"],
        "jaxcade.networks": ["pretrained/*"],
        "jaxcade.networks.kernels": ["*.h", "*.cc"],
    },
    install_requires=[
        "ale-py>=0.12.1",
        "cloudpickle>=3.1",
        "filelock>=4.7",
        "flax>=0.12.8",
        "gymnasium>=1.3",
        "h5py>=3.16",
        "imageio>=2.39",
        "imageio-ffmpeg>=0.8.2",
        "jax>=0.10.2",
        "lazy-loader>=0.4",
        "matplotlib>=3.11",
        "numpy>=2.4",
        "optax>=0.2.9",
        "pillow>=13",
        "platformdirs>=4",
        "psutil>=7.2",
        "PyYAML>=6",
        "rich>=15",
        "safetensors>=0.8",
        "scipy>=1.17",
        "tensorboardX>=2.6.5",
        "tomli-w>=1.2",
        "xxhash>=4.1",
        "zstandard>=0.26",
    ],
    extras_require={
        "animalai": ANIMALAI,
        "arrow": [ARROW],
        "bench": [*SB3, "sb3-contrib>=2.9", *JAXATARI],
        "cuda": ["jax[cuda13]"],
        "cuda12": ["jax[cuda12]"],
        "dev": [
            *TOOLS,
            *ORACLES,
            *DOCS,
            PLAY,
            RAY,
            *JAXATARI,
            *ANIMALAI,
            ENVELOPE,
            *chain(*CONSOLES.values(), *GAMES.values(), *TOOLING.values()),
        ],
        "docs": DOCS,
        "gymnax": [GYMNAX],
        "jaxatari": JAXATARI,
        "kinetix": KINETIX,
        "play": [PLAY],
        "ray": [RAY],
        "robotics": ["gymnasium-robotics>=1.4.2", "mujoco>=3.11,<3.12"],  # its robots fail to load with MuJoCo 3.17
        "sb3": SB3,
        "suites": sorted({each for needed in SUITES.values() for each in needed}),
        **SUITES,
        **CONSOLES,
        **GAMES,
        **TOOLING,
    },
    entry_points={"console_scripts": ["jaxcade = jaxcade.experiments.cli:main"]},
)
