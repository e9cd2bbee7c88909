"""`jaxcade.export`: the command of that name, from Python."""

import os
from pathlib import Path
from typing import Any

from jaxcade.experiments.agent import Agent, load
from jaxcade.experiments.commands.mistakes import check_destination
from jaxcade.networks.files.atomic import write_atomically


def export(source: str | os.PathLike | Agent, out: str | os.PathLike, **options: Any) -> Path:
    """Writes a policy as one ONNX file, once that has been seen to play as `predict` does. Returns its path.

    Args:
        source: A run, a weights file, `pretrained:NAME` or an agent.
        out: The file, whose name ends in .onnx.
        options: As for `load`, such as `network=` for a module of your own.
    """
    path = Path(out).expanduser()
    if path.suffix.lower() != ".onnx":
        raise ValueError(f"--out {path} must end in .onnx")
    check_destination("--out", path)
    agent = source if isinstance(source, Agent) else load(source, seed=0, **options)

    from jaxcade.experiments.export.check import check_against_predict
    from jaxcade.experiments.export.onnx_file import to_onnx

    file = to_onnx(agent.policy)
    check_against_predict(file, agent)
    write_atomically(path, file)
    return path
