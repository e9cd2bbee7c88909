"""Write a trained policy as one ONNX file, which runs without JAX."""

import argparse
from typing import Any

from jaxcade.experiments.commands.mistakes import reporting_mistakes
from jaxcade.networks.files.locating import find_weights

_OWN_PARTS = "network", "head", "torso"


def add_arguments(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("weights", metavar="RUN_OR_WEIGHTS", help="A weights file, or a run folder for its best.")
    parser.add_argument("--out", metavar="FILE", default="policy.onnx", help="Default: policy.onnx.")
    for part in _OWN_PARTS:
        parser.add_argument(f"--{part}", metavar="MODULE:NAME", help=f"Your own {part}, if the weights need one.")
    parser.add_argument("--flip-kernels", action="store_true", help="These legacy weights were trained without cuDNN.")


def run(options: dict[str, Any]) -> int:
    with reporting_mistakes():
        weights, out = find_weights(options.pop("weights")), options.pop("out")

        from jaxcade.experiments.agent import load
        from jaxcade.experiments.export.onnx_file import inputs_of, outputs_of
        from jaxcade.experiments.export.writing import export

        path = export(agent := load(weights, seed=0, **options), out)
    print(f"Wrote {path}, which was checked against predict.")
    for title, signature in ("Inputs: ", inputs_of(agent.policy)), ("Outputs:", outputs_of(agent.policy)):
        described = (
            f"{name} {each.dtype}[{', '.join(map(str, ('batch', *each.shape)))}]" for name, each in signature.items()
        )
        print(title, "; ".join(described))
    return 0
