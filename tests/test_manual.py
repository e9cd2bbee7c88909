"""The manual's examples run, its commands and flags exist, and its links lead somewhere."""

import argparse
import functools
import re
import sys

import pytest

from jaxcade.experiments.algorithms import ALGORITHMS
from jaxcade.experiments.commands.dispatch import COMMANDS
from tests.manual import PAGES, ROOT, blocks, write_files
from tests.test_install import run

ELSEWHERE = {"adding-a-learner", "tutorial", "unity"}
"""Their examples run further down, and with the stand-in for Unity. The parts also train, in `tests/learners/`."""
ABOVE = {"README": 200, "agents": 15, "jax-environments": 0.9, "multi-agent": 0.9, "offline": 100, "sac": -400}
"""The score that a page's examples print last. Random play has 22, -21, 0.46, 0.33, 22 and -1,200."""
AN_EXAMPLES_OWN = {"--temperature", "--noise", "--no-deps"}


def named(page):
    return page.parent.name if page.stem == "index" else page.stem


def last_score(output):
    return float(re.findall(r"-?\d[\d.]*", re.sub(r"\(.*| over .*", "", output.splitlines()[-1]))[-1])


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python") and p.stem not in ELSEWHERE], ids=named)
def test_the_examples_of_a_page_run_one_after_the_other(page, tmp_path):
    examples = write_files(page, tmp_path)
    imports = [f"import {file.stem}" for file in tmp_path.glob("*.py")]
    output = run(sys.executable, "-c", "\n".join(imports + examples), cwd=tmp_path)
    assert page.stem not in ABOVE or last_score(output) > ABOVE[page.stem]
    assert page.stem != "gpu" or output.splitlines()[-1] == "5000 62"


@pytest.mark.slow
def test_the_tutorial_works_as_far_as_its_training_on_pong(tmp_path):
    page = "docs/tutorial.md"
    for line in "".join(blocks(page, "sh")[1:-1]).splitlines():
        run(sys.executable, "-m", *line.split(), cwd=tmp_path)
    assert (tmp_path / "pong.gif").is_file() and "ppo" in (tmp_path / "report.html").read_text()
    assert float(run(sys.executable, "-c", *blocks(page, "python"), cwd=tmp_path)) > 200


@pytest.mark.slow
def test_a_learner_takes_one_file_one_script_and_one_test(tmp_path):
    page = "docs/adding-a-learner.md"
    assert not write_files(page, tmp_path)
    programs = {"python": [sys.executable], "jaxcade": [sys.executable, "-m", "jaxcade"]}
    train, resume, score = (line.split() for line in blocks(page, "sh")[-1].splitlines())
    outputs = [run(*programs[program], *words, cwd=tmp_path) for program, *words in (train, resume, score)]
    assert "after 3,000 steps" in outputs[1]
    assert "Mean score" in outputs[2]
    assert "temperature = 0.2" in (tmp_path / "runs/boltzmann/config.toml").read_text()
    assert "1 passed" in run(sys.executable, "-m", "pytest", "test_boltzmann.py", cwd=tmp_path)


@functools.cache
def flags_of(command, algorithm=None):
    if command in ("train", "tune") and algorithm not in ALGORITHMS:
        return frozenset().union(*(flags_of(command, each) for each in ALGORITHMS))
    COMMANDS[command].add_arguments(parser := argparse.ArgumentParser(), [algorithm])
    return frozenset(parser._option_string_actions)


def flags_in(text):
    return set(re.findall(r"(?<![\w=-])--[a-z][a-z-]*", text))


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_every_command_has_the_flags_that_it_is_given(page):
    spans = re.findall(r"`([^`\n]+)`", re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL))
    scripts = "".join(file.read_text() for file in ROOT.glob("benchmarks/*.py"))
    known = flags_in(scripts).union(AN_EXAMPLES_OWN, *map(flags_of, COMMANDS))
    for line in [*spans, *"".join(blocks(page, "sh")).splitlines()]:
        line = line.partition("  # ")[0]
        first, second, third, *_ = *line.split(), "", "", ""
        if first == "jaxcade" and second.islower() and not second.startswith("-"):
            assert second != "train" or third in ALGORITHMS or not re.fullmatch(r"[a-z][\w-]*", third), line
            assert flags_in(line) <= flags_of(second, third) | (AN_EXAMPLES_OWN if ":" in third else set()), line
        elif first in ALGORITHMS:
            assert flags_in(line) <= flags_of("train", first), line
        elif first == "python" and second.startswith("benchmarks/"):
            assert flags_in(line) <= flags_in((ROOT / second).read_text()), line
        else:
            assert flags_in(line) <= known, line


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_links_and_named_files_exist(page):
    text = page.read_text("utf-8")
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
    for file in re.findall(r"\b((?:envs|networks|handlers|learners|experiments|benchmarks|tests)/[\w/]+\.py)", text):
        assert (ROOT / file).exists()


@pytest.mark.slow
def test_the_site_builds_strictly_with_its_reference_and_its_search(tmp_path):
    pytest.importorskip("mkdocs", reason="needs the docs extra")
    run(sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path, cwd=ROOT)
    assert "--magnet-weight" in (tmp_path / "learners/mmd.html").read_text("utf-8")
    assert "--export" in (tmp_path / "commands.html").read_text("utf-8")
    assert "episode_start" in (tmp_path / "api.html").read_text("utf-8")
    assert "PipelinedLoop" in (tmp_path / "search/search_index.json").read_text("utf-8")
