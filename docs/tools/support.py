"""Rewrites what the manual says that each learner supports: the table of all, and a few lines on each page."""

import re
from pathlib import Path

from jaxcade import envs
from jaxcade.experiments.algorithms import ALGORITHMS, default_loop, learner_class
from jaxcade.networks.layers.torsos import TORSOS
from tests.any_actions import ACTIONS, game_for

PAGES = Path(__file__).parents[1] / "learners"


def takes(learner: type, actions: str) -> bool:
    try:
        learner.for_env(envs.make(game_for(learner), 8, env_args={"actions": actions}), hidden_units=4)
    except ValueError:
        return False
    return True


def support(learner: type) -> dict[str, dict[str, bool]]:
    usual = default_loop(learner)
    plays = usual != "offline"
    loops = {"host": plays, "compiled": plays, "pipeline": getattr(learner, "tolerates_lag", False)}
    return {
        "Actions": {name: takes(learner, name) for name in ACTIONS},
        "Torsos": dict.fromkeys(TORSOS, "torso" in learner.settings_class.declared()),
        "Loops": loops | {name: usual == name for name in ("async", "offline")},
    }


def rewrite(page: Path, rows: list[list[str]]) -> None:
    table = "".join(f"| {' | '.join(row)} |\n" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])
    text = re.sub(r"(?<=<!-- support -->\n).*?(?=<!-- end -->)", f"\n{table}\n", page.read_text("utf-8"), flags=re.S)
    page.write_text(text, "utf-8")


def main() -> None:
    rows = []
    for name in ALGORITHMS:
        kinds = support(learner_class(name))
        lists = [", ".join(each for each in kind if kind[each]) or "none" for kind in kinds.values()]
        rewrite(PAGES / f"{name}.md", [[f"[{kind}](index.md#what-each-supports)" for kind in kinds], lists])
        cells = {column: yes for kind in kinds.values() for column, yes in kind.items()}
        rows.append([f"[`{name}`]({name}.md)", *("yes" if yes else "" for yes in cells.values())])
    rewrite(PAGES / "index.md", [["Learner", *cells], *rows])


if __name__ == "__main__":
    main()
