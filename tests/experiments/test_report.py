"""`jaxcade report`, on run folders whose scores are known."""

import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import tomli_w

from jaxcade.experiments.report.statistics import interquartile_mean, mean_of

DATA = Path(__file__).parents[1] / "data"


class Page(HTMLParser):
    def __init__(self, path="report.html"):
        super().__init__()
        self.tags, self.sources, self.rows, self.text = set(), [], [], ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]
        self._is_in_cell = tag in ("td", "th", "span")
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_data(self, data):
        self.text += data
        if getattr(self, "_is_in_cell", False):
            self.rows[-1][-1] += data.strip("■ \n")


def make_run(name, score, **config):
    Path(name).mkdir(parents=True)
    Path(name, "config.toml").write_text(tomli_w.dumps({"algorithm": "dqn", "env": "pong"} | config))
    games = [f"{100 * game},{game},{score if game > 5 else -21},100\n" for game in range(1, 26)]
    Path(name, "episodes.csv").write_text("step,seconds,score,length\n" + "".join(games) + "2600,2")  # torn


def test_seeds_are_grouped_and_scores_normalised_across_games(jaxcade):
    for seed, (pong, boxing) in enumerate([(14.6, 24.1), (-20.7, 12.1)]):
        make_run(f"runs/pong-{seed}", pong, seed=seed, learning_rate=0.1, env=["Pong", "ale:pong"][seed])
        make_run(f"runs/boxing-{seed}", boxing, seed=seed, learning_rate=0.1, env="boxing")
    make_run("other", -3.05, learning_rate=0.2)
    jaxcade("report runs other runs/pong-0 --no-clips")
    page = Page()
    assert "5 runs" in page.text
    assert ["dqn, learning_rate 0.1", "2", "-3.05 (-20.70 to 14.60)", "0.50 (0.00 to 1.00)"] in page.rows
    assert ["dqn, learning_rate 0.2", "1", "-3.05", "0.50"] in page.rows
    assert ["dqn, learning_rate 0.1", "1.00 (0.50 to 1.50)", "4", "ale:boxing, ale:pong"] in page.rows
    assert ["learning_rate", "0.1", "0.2"] in page.rows
    assert len(page.sources) == 2 and all(each.startswith("data:image/svg") for each in page.sources)


def test_names_stay_text_and_no_module_is_imported(jaxcade):
    name = '<script>alert("1")<img>$x^$&amp;'
    make_run(name, 1, algorithm="this:<b>", env="gym:this:</h2><i>", network="</td><u>")
    jaxcade(f"report {name}")
    page = Page()
    assert not page.tags & {"script", "b", "i", "u"} and "There is no clip" in page.text
    assert page.rows[-1][:2] == [name, "this:<b>"] and "gym:this:</h2><i>" in page.text


@pytest.mark.brief
def test_every_kind_of_stored_run_is_reported_with_a_clip(jaxcade, monkeypatch):
    pytest.importorskip("pygame", reason="CartPole draws itself with it")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    for run in DATA.glob("run-v1*"):
        if "gym:CartPole" in (run / "config.toml").read_text():
            shutil.copytree(run, Path("runs", run.name))
    jaxcade("report runs --out all.html")
    page = Page("all.html")
    assert sum(row[0].startswith("runs/") for row in page.rows) == len(list(Path("runs").iterdir())) > 5
    assert page.sources[-1].startswith("data:image/gif") and "Human" not in page.text


def test_a_run_without_a_finished_game_is_still_listed(jaxcade):
    make_run("run", 0)
    Path("run/episodes.csv").unlink()
    jaxcade("report run --no-clips")
    assert ["dqn", "0", "no game has ended", "no game has ended"] in Page().rows


def test_the_interquartile_mean_ignores_outliers_and_intervals_have_their_width():
    assert interquartile_mean([[-100, 1, 2, 3], [4, 5, 6, 100]]).value == 3.5
    seeds = np.random.default_rng(0).normal(size=100)
    low, high = mean_of(seeds).interval
    assert high - low == pytest.approx(2 * 1.96 * seeds.std() / 10, rel=0.1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("report nowhere", "nowhere is neither a run folder"),
        ("report run --out run/config.toml", "must end in .html"),
        ("report run --out no/report.html", "in an existing folder"),
    ],
)
def test_a_mistake_gets_one_message(jaxcade, line, message):
    make_run("run", 0)
    assert message in jaxcade(line, status=2)
