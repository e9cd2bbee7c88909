"""`jaxcade report`, on run folders whose scores are known."""

import csv
import json
import shutil
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tomli_w

from jaxcade.experiments.report.blocks import cell_text
from jaxcade.experiments.report.export import _inert
from jaxcade.experiments.report.statistics import (
    Estimate,
    interquartile_mean,
    mean_of,
    performance_profile,
    probability_of_improvement,
)
from jaxcade.handlers import Evaluation

DATA = Path(__file__).parents[1] / "data"


class Page(HTMLParser):
    def __init__(self, path="report.html"):
        super().__init__()
        self.tags, self.sources, self.rows, self.text = set(), [], [], ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]
        self._is_in_cell = tag in ("td", "th")
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_data(self, data):
        self.text += data
        if getattr(self, "_is_in_cell", False):
            self.rows[-1][-1] += data.strip()


def make_run(name, score, evaluations=(), **config):
    Path(name).mkdir(parents=True)
    Path(name, "config.toml").write_text(tomli_w.dumps({"algorithm": "dqn", "env": "pong"} | config))
    games = [f"{100 * game},{game},{score if game > 5 else -21},100\n" for game in range(1, 26)]
    Path(name, "episodes.csv").write_text("step,seconds,score,length\n" + "".join(games) + "2600,2")  # torn
    rows = [{"step": step, "seconds": step / 100, "eval_score": mean} for step, mean in evaluations]
    Path(name, "metrics.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def make_games():
    """`dqn` wins in Pong always, and in Boxing in one pairing of four and a tie."""
    for algorithm, games in {"dqn": ([10, 12], [1, 3]), "ppo": ([-5, 0], [2, 3])}.items():
        for env, scores in zip(("pong", "boxing"), games, strict=True):
            for seed, score in enumerate(scores):
                make_run(f"runs/{algorithm}-{env}-{seed}", score, algorithm=algorithm, env=env, seed=seed)


def texts_in(svg):
    return [element.text for element in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")]


def rows_of(file):
    return [*csv.reader(Path(file).read_text("utf-8").splitlines())]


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
    assert len(page.sources) == 2 + 2 * 2 and all(each.startswith("data:image/svg") for each in page.sources)


def test_names_stay_text_and_no_module_is_imported(jaxcade):
    name = '<script>alert("1")<img>$x^$&amp;'
    make_run(name, 1, algorithm="this:<b>", env="gym:this:</h2><i>", network="</td><u>")
    jaxcade(f"report {name}")
    page = Page()
    assert not page.tags & {"script", "b", "i", "u"} and "There is no clip" in page.text
    assert page.rows[-1][:2] == [name, "this:<b>"] and "gym:this:</h2><i>" in page.text


@pytest.mark.slow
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
    assert ["dqn", "1", "no game has ended"] in Page().rows


def test_training_and_evaluation_scores_are_named_where_they_stand(jaxcade):
    make_run("run", 3, evaluations=[(1_000, 9), (2_500, 6)], env="gym:CartPole-v1")
    make_run("selfplay", 1, evaluations=[(1_000, 0.25), (2_000, 0.5)], env="pgx:kuhn_poker", eval_opponent="random")
    jaxcade("report run selfplay --no-clips --export out")
    rows = Page().rows
    assert rows[rows.index(["Method", "Seeds", "Training score", "Evaluation score"]) + 1] == [
        "dqn",
        "1",
        "3.00",
        "6.00",
    ]
    assert rows[rows.index(["Method", "Seeds", "Evaluation score"]) + 1] == ["dqn", "1", "0.50"]
    assert {"dqn", "training score (last 20 games)"} <= {*texts_in("out/gym-cartpole-v1-training-score-by-steps.svg")}
    assert {"dqn", "evaluation score"} <= {*texts_in("out/pgx-kuhn-poker-evaluation-score-by-minutes.svg")}
    assert not [*Path("out").glob("pgx*training*")]


def test_methods_are_renamed_by_name_or_by_folder_and_compared_across_games(jaxcade):
    make_games()
    jaxcade("report runs --no-clips --label DQN=ours(n=3) --label runs/ppo-pong-1=theirs --export paper/figures")
    header, (ours, theirs, chance, low, high, games) = rows_of(
        "paper/figures/all-games-probability-of-improvement-in-training-score.csv"
    )
    assert header[2:5] == ["Probability", "Probability, low", "Probability, high"]
    assert (ours, theirs, float(chance), games) == ("ours(n=3)", "theirs", (1 + 1.5 / 4) / 2, "2")
    assert 0.5 <= float(low) < float(chance) < float(high) <= 1
    assert {"ours(n=3)", "theirs"} <= {*texts_in("paper/figures/all-games-performance-profiles.svg")}
    assert Path("paper/figures/all-games-performance-profiles.pdf").read_bytes().startswith(b"%PDF")
    assert r"theirs & 2 & $-$2.50 ($-$5.00 to 0.00)" in Path("paper/figures/ale-pong-final-scores.tex").read_text()
    assert "same name" in jaxcade("report runs --label dqn=ppo", status=2)
    assert "'dqn', 'ppo'" in jaxcade("report runs --label runs=all", status=2)


def test_exported_names_stay_text(jaxcade):
    name = r"=_cmd|$x^$\input{a}%&<b>"
    make_run("run", -3, env="gym:A/b-v0")
    make_run("twin", -3, env="gym:a_b-v0", algorithm="_hidden")
    jaxcade(f"report run twin --no-clips --label dqn={name} --export out")
    assert rows_of("out/gym-a-b-v0-final-scores.csv")[1][:3] == [f"'{name}", "1", "-3.0"]
    assert name in texts_in("out/gym-a-b-v0-training-score-by-steps.svg")
    assert "_hidden" in texts_in("out/gym-a-b-v0-training-score-by-steps_2.svg")
    latex = r"=\_cmd\textbar{}\$x\textasciicircum{}\$\textbackslash{}input\{a\}\%\&\textless{}b\textgreater{} & 1"
    assert latex in Path("out/gym-a-b-v0-final-scores.tex").read_text()


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1+1", "@1", "-1e1-1"])
def test_no_sum_is_left_for_a_spreadsheet_to_run(name):
    assert (_inert(name), _inert("-1.5e-3")) == (f"'{name}", "-1.5e-3")


def test_runs_are_found_at_any_depth_and_a_copy_counts_once(jaxcade, caplog):
    for seed in range(2):
        make_run(f"runs/pong/seed-{seed}", seed, seed=seed)
    shutil.copytree("runs/pong/seed-0", "runs/backup")
    Path("runs/backup/episodes.csv").write_text("100,1,-21,100\n")
    Path("runs/tools/cargo").mkdir(parents=True)
    Path("runs/tools/cargo/config.toml").write_text("[build]")
    jaxcade("report runs --no-clips")
    assert ["dqn", "2", "0.50 (0.00 to 1.00)"] in [row[:3] for row in Page().rows]
    assert "runs/backup is the same run as runs/pong/seed-0" in caplog.text


def test_one_seed_gives_no_probability_of_improvement(jaxcade):
    make_games()
    jaxcade(f"report {' '.join(map(str, Path().glob('runs/*-0')))} --no-clips")
    assert "two seeds or more" in Page().text and not any("Probability" in row for row in Page().rows)


def test_the_ends_of_an_interval_are_spelled_alike():
    assert cell_text(Estimate(np.array(90.4), np.array([67.8031, 112.9969]))) == "90.40 (67.80 to 113.00)"
    assert str(Evaluation([99.99, 100.0], [1, 1], [False] * 2, "")).endswith("99.93 to 100.06)")


def test_the_statistics_and_their_intervals_are_those_of_rliable():
    library, metrics = (pytest.importorskip(f"rliable.{name}") for name in ("library", "metrics"))
    ours, theirs = (np.random.default_rng(seed).gamma(2, [1, 2, 3, 4], (8, 4)).round() for seed in (0, 1))
    thresholds, draws = np.linspace(0, 12, 7), {"reps": 600}

    def assert_alike(estimate, expected, margin):
        np.testing.assert_allclose(estimate.value, expected[0]["x"].squeeze())
        np.testing.assert_allclose(estimate.interval, expected[1]["x"].squeeze(), atol=margin)

    expected = library.get_interval_estimates({"x": ours}, metrics.aggregate_iqm, **draws)
    assert_alike(interquartile_mean(ours.T), expected, 0.15)
    expected = library.create_performance_profile({"x": ours}, thresholds, **draws)
    assert_alike(performance_profile(ours.T, thresholds), expected, 0.04)
    expected = library.get_interval_estimates({"x": (ours, theirs)}, metrics.probability_of_improvement, **draws)
    assert_alike(probability_of_improvement(ours.T, theirs.T), expected, 0.025)


def test_the_page_fits_a_wide_and_a_narrow_browser_and_fetches_nothing(jaxcade):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    make_games()
    jaxcade(f"report runs --no-clips --label dqn={'long' * 60}<script>alert(1)</script>")
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        page, events = browser.new_page(offline=True), []
        page.on("request", lambda request: events.append(request.url.partition(":")[0]))
        page.on("dialog", lambda dialog: events.append("dialog"))
        page.goto(Path("report.html").resolve().as_uri())
        for summary in page.get_by_text("Runs", exact=True).and_(page.locator("summary")).all():
            summary.click()
        assert page.get_by_text("runs/ppo-pong-1").is_visible() and set(events) == {"file"}
        for width, side_by_side in (1_280, 2), (360, 1):
            page.set_viewport_size({"width": width, "height": 800})
            boxes = [image.bounding_box() for image in page.locator("img").all()]
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert len({box["x"] for box in boxes}) == side_by_side and min(box["width"] for box in boxes) > 300
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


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
        ("report run --export run/config.toml", "must be a folder"),
        ("report run --label ppo=x", "There are: 'dqn'"),
        ("report run --label dqn=", "is not OLD=NEW"),
    ],
)
def test_a_mistake_gets_one_message(jaxcade, line, message):
    make_run("run", 0)
    assert message in jaxcade(line, status=2)
