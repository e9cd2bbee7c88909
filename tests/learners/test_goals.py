import pytest

import jaxcade
from tests.goal_toys import Lamps, Pointer


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "game", "steps"), [("dqn", Lamps, 12_000), ("prioritized", Lamps, 12_000), ("sac", Pointer, 8_000)]
)
def test_a_sparse_goal_is_learned_across_a_resume(algorithm, game, steps, tmp_path, capsys):
    run = jaxcade.train(algorithm, game, steps=2_000, out=tmp_path)
    assert "with hindsight" in capsys.readouterr().err
    assert jaxcade.evaluate(jaxcade.resume(run, steps=steps), episodes=50).info_means["is_success"] > 0.8
