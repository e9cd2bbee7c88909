"""The manual's examples run, and its links lead somewhere."""

import re
import sys

import pytest

from tests.test_install import ROOT, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def example(page):
    return blocks(page, "python")[0]


def test_the_readme_example_runs(tmp_path):
    out = run(sys.executable, "-c", example("README.md"), cwd=tmp_path)
    assert float(out) > 200  # random play scores 22


def test_the_example_of_a_jax_environment_runs(capsys):
    exec(example("docs/jax-environments.md"), {"__name__": __name__})
    assert float(capsys.readouterr().out.split()[-1]) > 0.9  # random play scores 0.46


def test_the_offline_example_improves_on_random_play(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(example("docs/offline.md"), {"__name__": __name__})
    recorded, learned = (float(line.split()[0]) for line in capsys.readouterr().out.splitlines())
    assert learned > 4 * recorded


def test_the_example_of_the_pipeline_runs(capsys):
    exec(example("docs/gpu.md"), {"__name__": __name__})
    assert capsys.readouterr().out.splitlines()[-1] == "5000 62"


def test_the_example_of_sac_learns(capsys):
    exec(example("docs/control.md"), {"__name__": __name__})
    assert float(capsys.readouterr().out.split()[0]) > -400  # random play scores -1,200


def test_a_learner_takes_one_file_one_script_and_one_test(tmp_path):
    page = "docs/adding-a-learner.md"
    for block in blocks(page, "python"):
        (tmp_path / block.split()[1]).write_text(block)
    programs = {"python": [sys.executable], "jaxcade": [sys.executable, "-m", "experiments"]}
    train, resume, score = (line.split() for line in blocks(page, "sh")[0].splitlines())
    outputs = [run(*programs[program], *words, cwd=tmp_path) for program, *words in (train, resume, score)]
    assert "after 3,000 steps" in outputs[1]
    assert "Mean score" in outputs[2]
    assert "temperature = 0.2" in (tmp_path / "runs/boltzmann/config.toml").read_text()
    assert "1 passed" in run(sys.executable, "-m", "pytest", "test_boltzmann.py", cwd=tmp_path)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_named_files_exist(page):
    text = page.read_text("utf-8")
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
    for file in re.findall(
        r"\b((?:envs|networks|handlers|learners|experiments|benchmarks|tests)/[a-z_/0-9]+\.py)", text
    ):
        assert (ROOT / file).exists()
