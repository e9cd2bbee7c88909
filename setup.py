from pathlib import Path

from setuptools import find_packages, setup

PACKAGES = ["envs", "networks", "handlers", "learners", "experiments"]
TOOLS = ["hypothesis", "minari>=0.5.4", "mypy", "pytest", "pytest-xdist", "ruff"]
RAY = "ray>=2.61"
PLAY = "pygame-ce>=2.5.9"
GYMNAX = "gymnax>=1.1"
JAXATARI = ["jaxtari>=0.2", GYMNAX]
# mlagents-envs imports distutils, which since Python 3.12 only setuptools has.
ANIMALAI = ["mlagents-envs==0.28.0", "protobuf>=6.33", "setuptools; python_version >= '3.12'"]
SB3 = ["stable-baselines3>=2.9", "opencv-python-headless"]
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
    py_modules=PACKAGES,
    package_dir={"": "jaxcade/short_names", "jaxcade": "jaxcade", **{f"jaxcade.{name}": name for name in PACKAGES}},
    package_data={
        "": ["*.pyi"],
        "jaxcade": ["py.typed"],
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
        "bench": [*SB3, *JAXATARI],
        "cuda": ["jax[cuda13]"],
        "dev": [*TOOLS, PLAY, RAY, *JAXATARI, *ANIMALAI, ENVELOPE],
        "gymnax": [GYMNAX],
        "jaxatari": JAXATARI,
        "play": [PLAY],
        "ray": [RAY],
        "sb3": SB3,
    },
    entry_points={"console_scripts": ["jaxcade = jaxcade.experiments.cli:main"]},
)
