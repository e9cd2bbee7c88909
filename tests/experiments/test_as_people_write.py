"""Configs, flags and logs as people really write and leave them."""

import csv
import json
import random
import shutil
from types import SimpleNamespace

import pytest

import jaxcade
from jaxcade import envs
from jaxcade.experiments.commands.flags import Parser, add_flags, typed
from jaxcade.experiments.report.results import Result
from jaxcade.experiments.run.config import RunSettings, read_config
from jaxcade.experiments.run.log_rows import read_games
from jaxcade.experiments.run.scorer import trained_on
from jaxcade.experiments.sweep.grid import read_grid
from jaxcade.handlers.scores import spell_points, spell_score

pytestmark = pytest.mark.brief


@pytest.mark.parametrize("read", [read_config, read_grid])
@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("double_q = True", "`double_q = True`. Write true or false"),
        ("steps = 1,000", "`steps = 1,000`. Write a number without commas"),
        (r'out = "C:\Users\me"', "single quotes"),
        (r'out = "C:\new\table"', "single quotes"),
        ("env = pong", "Put text in quotes"),
        ("env = \u201cpong\u201d", "straight quotes"),
        ("discount = .9", "a digit on each side"),
        ("steps = 1M", "1_000_000"),
        ("steps: 10", "name = value"),
        ("load = None", "Leave the line out"),
        ("steps = 1 000 000", "one plain number"),
        ("steps = 10**6", "one plain number"),
        ("steps = 10,", "comma at the end"),
        ('env = "pong', "Close the quotes"),
        ("seed = 2", "only once"),
        *((text, "up to 16 parts") for text in ("a." * 30_000 + "a = 1", "[" + '"=" . ' * 9_000 + "a]")),
        ("x = {" + "'#'." * 15_000 + "a = 1}", "up to 16 parts"),
        ("x = " + '"\\' * 30_000, "not valid TOML"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_in_toml_is_shown_with_its_remedy(read, line, remedy, tmp_path):
    (path := tmp_path / "run.toml").write_text(f"seed = 1\n{line}\n", "utf-8")
    with pytest.raises(ValueError) as error:
        read(path)
    assert remedy in str(error.value) and len(str(error.value)) < 500


def test_dots_in_text_and_comments_are_no_keys(tmp_path):
    (path := tmp_path / "run.toml").write_text(f"# {'.' * 80}\nout = '{'../' * 20}it'  # it's far{'.' * 20}\n")
    assert read_config(path) == {"out": f"{'../' * 20}it"}


def parsed(line):
    add_flags(parser := Parser(), RunSettings, defaults=False)
    return RunSettings(**typed(vars(parser.parse_args(line.split())), RunSettings))


@pytest.mark.parametrize(
    ("line", "name", "value"),
    [
        *((line, "exact", True) for line in ("--exact true", "--exact=Yes", "--no-exact false", "--exact --seed 1")),
        *((line, "exact", False) for line in ("--exact False", "--exact=0", "--no-exact true")),
        ("--stop-at-score -1e2", "stop_at_score", -100),
        ("--stop-at-score -.5", "stop_at_score", -0.5),
        ("--stop-at-score 10k", "stop_at_score", 10_000),
        *((f"--steps {text}", "steps", 1_100_000) for text in ("1.1M", "1100k", "1,100,000", "1.1e6", "1_100_000")),
        ("--env GYM:cartpole-v1", "env", "gym:cartpole-v1"),
        ("--eval-env Gymnax:Catch-bsuite", "eval_env", "gymnax:Catch-bsuite"),
    ],
)
def test_a_flag_may_be_written_as_people_write_it(line, name, value):
    assert getattr(parsed(line), name) == value


@pytest.mark.parametrize("line", ["--minutes 5m", "--sticky 0,250", "--steps 1,5", "--steps 1.2345k"])
def test_a_number_that_might_mean_something_else_is_refused(line):
    with pytest.raises(ValueError, match="must be a"):
        parsed(line)


def test_an_id_has_any_letter_case():
    assert [envs.make(id).spec.id for id in ("GYM:cartpole-v1", "Gym:ale/pong-v5")] == ["gym:CartPole-v1", "ale:pong"]


@pytest.mark.parametrize("id", ["PYTHON:mine:build", "Jax:mine:build", "GYM:mine:Game-v0"])
def test_no_letter_case_lets_a_weights_file_import_code(id):
    with pytest.raises(ValueError, match="may not import code"):
        trained_on("file", SimpleNamespace(environment=envs.EnvSpec(id, envs.ArraySpec((1,)), (0,)).to_json()))


def test_a_score_keeps_three_digits():
    scores = 0.95, 0.995, 1, 0, -0.004, 18.14, 3.456, 12345.67, 499.96
    assert " ".join(map(spell_score, scores)) == "0.95 0.995 1.0 0.0 -0.004 18.1 3.46 12345.7 499.96"


def test_a_games_score_has_its_whole_points_and_no_noise():
    scores = 1.740000101, 1.679999981, -21.0, 0.0, 1234.5, 12_345_678.0, -0.004
    assert " ".join(map(spell_points, scores)) == "1.74 1.68 -21 0 1234.5 12345678 -0.004"


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    path = tmp_path_factory.mktemp("clean") / "run"
    jaxcade.train("dqn", "gym:CartPole-v1", steps=2000, warmup_steps=5000, log_every=200, num_envs=32, out=path)
    return path


@pytest.fixture
def run(clean, tmp_path):
    return shutil.copytree(clean, tmp_path / "run")


def save_again(path, change=lambda rows: rows, encoding="utf-8", **dialect):
    rows = list(csv.reader(path.read_text().splitlines()))
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(change(rows))


@pytest.mark.parametrize(
    "how",
    [
        {"change": lambda rows: [rows[0], *sorted(rows[1:], key=lambda row: -float(row[2]))]},
        {"change": lambda rows: random.Random(0).sample(rows, len(rows))},
        {"quoting": csv.QUOTE_ALL, "encoding": "utf-8-sig"},
        {"delimiter": ";", "change": lambda rows: [[cell.replace(".", ",") for cell in row] for row in rows]},
        {"delimiter": "\t", "encoding": "utf-16"},
        {"change": lambda rows: [[index or "", *map(str.title, reversed(row))] for index, row in enumerate(rows)]},
    ],
    ids=["sorted", "shuffled", "quoted", "semicolons", "tabs", "columns"],
)
def test_games_saved_by_a_spreadsheet_report_and_resume_like_clean_ones(how, clean, run, caplog):
    save_again(run / "episodes.csv", **how)
    assert Result.read(run).final == Result.read(clean).final
    jaxcade.resume(run, steps=2400)
    assert (run / "episodes.csv").read_text().startswith((clean / "episodes.csv").read_text()) and not caplog.text


def test_thousands_separators_are_refused_as_scores_would_pass_for_decimals(run):
    save_again(run / "episodes.csv", lambda rows: [*rows[:2], ["2.000", "1,5", "1.250", "9"]], delimiter=";")
    with pytest.raises(ValueError, match="thousands separators"):
        Result.read(run)


def test_a_column_of_ones_own_outlasts_resuming(run):
    save_again(run / "episodes.csv", lambda rows: [[*row, "a, b" if at else "note"] for at, row in enumerate(rows)])
    jaxcade.resume(run, steps=3000)
    notes = [game["note"] for game in read_games(run / "episodes.csv")]
    assert (notes[0], notes[-1]) == ("a, b", "")


@pytest.mark.parametrize("name", ["episodes.csv", "metrics.jsonl"])
def test_a_log_that_has_lost_rows_gets_one_warning(name, run, caplog):
    lines = (run / name).read_text().splitlines(keepends=True)
    (run / name).write_text("".join(lines[:-3]))
    Result.read(run)
    assert ("episodes.csv does not end in the games" in caplog.text) == (name == "episodes.csv")
    for steps in 2400, 2800:
        jaxcade.resume(run, steps=steps)
    assert caplog.text.count(f"{name} has lost rows") == 1
    assert json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])["step"] >= 2800
