import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxcade import envs
from jaxcade.envs.animalai.spelling import for_player
from jaxcade.envs.arena import RGB, Arena, ArenaConfig, ArenaPlan, Item, Operation, Vector3
from jaxcade.envs.arena.sources import plans_in
from tests.arenas import SHARED, needs_shared

OLD = """\
!ArenaConfig
arenas:
  0: !Arena
    t: 250
    pass_mark: -0.5
    blackouts: [5, 10]
    items:
    - !Item
      name: Wall  # café
      positions:
      - !Vector3 {x: 10, z: -1}
      rotations: [45]
      colors:
      - !RGB {r: 204, b: 204}
"""
PLAN = ArenaPlan(250, -0.5, [5, 10], [Item("Wall", [Vector3(10, 0, -1)], [45], [], [RGB(204, 0, 204)])])
SAVED = {
    "plain": OLD.encode(),
    "bom and crlf": codecs.BOM_UTF8 + OLD.replace("\n", "\r\n").encode(),
    "utf-16": OLD.encode("utf-16"),
    "windows": OLD.encode("cp1252"),
    "capitals": OLD.upper().replace("WALL", "Wall").encode(),
    "current": OLD.replace(" t:", " timeLimit:").replace("pass_mark", "passMark").encode(),
    "both spellings": OLD.replace(" t: 250", " timeLimit: 250\n    t: 9").encode(),
    "untagged": OLD.replace("!ArenaConfig", "---").replace("!Arena", "").replace("!Vector3", "").encode(),
    "merged": OLD.replace("{x: 10,", "{<<: {x: 1e1, z: 3},").encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_reads_alike_however_it_was_saved(tmp_path, way):
    (tmp_path / "a.YML").write_bytes(SAVED[way])
    assert plans_in(tmp_path) == [PLAN]


def laughs():
    return "a0: &a0 [1, 1, 1, 1, 1, 1, 1, 1, 1]\n" + "".join(
        f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
    )


BAD = {
    "line 1: it is empty": "",
    "line 1: there is no arena": "arenas: {}",
    "line 4: not valid YAML.*indent with spaces": OLD.replace("    t:", "\tt:"),
    "line 4: t must be a number.*'soon'": OLD.replace("250", "soon"),
    "line 4: t is -3": OLD.replace("250", "-3"),
    "line 6: blackouts must be rising": OLD.replace("5, 10", "10, 5"),
    "line 8: this item has no name": OLD.replace("name: Wall", "sizes: []"),
    "line 9: .*unknown symbol 'tik'.*tick": OLD.replace("Wall", "SignBoard").replace(
        "rotations: [45]", "symbolNames: [tik]"
    ),
    "line 12: an operation needs one of the tags": OLD.replace("rotations: [45]", "operations: [{reward: 1}]"),
    "line 12: toggleObject needs `spawnable`": OLD.replace("rotations: [45]", "operations: [!toggleObject {}]"),
    "line 12: endEpisode has no 'why'": OLD.replace("rotations: [45]", "operations: [!endEpisode {why: 1}]"),
    "line 12: delays must be a number": OLD.replace("rotations: [45]", "delays: [soon]"),
    "line 10: .*no 'positons'. Did you mean positions": OLD.replace("positions", "positons"),
    "line 11: x of a position must be a number.*nan": OLD.replace("x: 10", "x: .nan"),
    "line 11: a position has x, y, z": OLD.replace("x: 10", "x:10"),
    "line 12: rotations must be a list": OLD.replace("[45]", "45"),
    "line 12: no Animal-AI player .* has the key 'magnets'": OLD.replace("rotations", "magnets"),
    "line 12: the tag .*python/object/apply": OLD.replace("[45]", "!!python/object/apply:print [45]"),
    "line 8: over the limit of 500 objects": OLD.replace("[45]", str([0] * 501)),
    "line 3: over the limit of .* parts": OLD.replace("Wall", "CylinderTunnel").replace("[45]", str([0] * 300)),
    "line 1: over the limit of 16 levels": "[" * 17,
    "line 1: .*nesting": "[" * 100_000,
    "line 1: the alias": "arenas: &loop {0: *loop}",
    "line 2: over the limit of 1,000 aliases": "a: &a 1\nb: [" + "*a, " * 1001 + "]",
    "line 6: over the limit of 100,000 values": laughs(),
    "line 1: not text": "\0\1\2",
    "over the limit of 1,048,576 bytes": OLD + "#" * 2**20,
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_file_is_refused_with_its_name_line_and_cause(tmp_path, message):
    (tmp_path / "bad.yaml").write_text(BAD[message])
    with pytest.raises(ValueError, match=rf"bad\.yaml\W+(is )?{message}"):
        envs.make(f"arena:{tmp_path}")


def test_a_key_given_twice_is_reported(caplog):
    assert ArenaConfig.from_text(OLD.replace(" t: 250", " t: 9\n    t: 250")).arenas[0] == PLAN
    assert "line 5: t is given twice" in caplog.text


def test_a_missing_path_and_an_empty_folder_say_so(tmp_path):
    with pytest.raises(FileNotFoundError, match="built-in ones are food"):
        plans_in(tmp_path / "none")
    with pytest.raises(ValueError, match=r"holds 0 \.yaml"):
        plans_in(tmp_path)


numbers = st.floats(-1e6, 1e6)
vectors = st.lists(st.builds(Vector3, numbers, numbers, numbers), max_size=2)
items = st.builds(Item, st.sampled_from(["Wall", "a: {b}", "null"]), vectors, st.lists(numbers, max_size=2), vectors)


@given(st.builds(ArenaPlan, st.integers(0, 10**6), numbers, st.sampled_from([[], [-3], [0, 4]]), st.lists(items)))
def test_what_is_written_for_a_player_is_read_back(plan):
    assert ArenaConfig.from_text(plan.to_yaml()).arenas == {0: plan}


@given(st.integers(0, len(OLD)), st.integers(0, 30), st.text("!&*[]{}:-,#'\"\n <0a", max_size=4))
def test_a_damaged_file_loads_or_is_refused_by_name(start, length, patch):
    try:
        Arena.of(list(ArenaConfig.from_text(OLD[:start] + patch + OLD[start + length :], "mine").arenas.values()))
    except ValueError as error:
        assert str(error).startswith("mine, line ")


def test_an_unknown_object_and_a_second_agent_are_passed_over_with_a_warning(caplog):
    text = OLD.replace("Wall", "WallTranparent") + "    - {name: Agent, positions: [{x: 3, z: 3}, {x: 9, z: 9}]}"
    layouts = Arena.of([ArenaConfig.from_text(text, "typo").arenas[0]]).layouts
    assert layouts.count == 1 and layouts.position[0, 0].tolist() == [3, 0, 3]
    assert "typo, line 9: there is no 'WallTranparent', so it is skipped. Did you mean WallTransparent?" in caplog.text
    assert "typo, line 15: there is one Agent, so only its first place counts" in caplog.text


def test_the_real_player_gets_only_what_it_can_take():
    text = """
    arenas:
      0:
        T: 20
        blackouts: [5, 30]
        mergenextarena: yes
        items:
        - {name: agent, randColor: true}
        - {name: Cylinder}
        - name: pillar-button
          OPERATIONS: [!TOGGLEOBJECT {Spawnable: {name: goodgoal}}]
      1: {mergeNextArena: true}
    """
    written = for_player(ArenaConfig.from_text(text).arenas[0]).to_yaml()
    button = Item(
        "SpawnerButton", settings={"operations": [Operation("toggleObject", {"spawnable": Item("GoodGoal")})]}
    )
    expected = ArenaPlan(20, 0, [5], [Item("Agent", [Vector3(-1, 0, -1)], [-1]), button], then=ArenaPlan())
    assert ArenaConfig.from_text(written).arenas[0] == expected
    assert written.count("mergeNextArena") == 1 and "- !toggleObject" in written and "spawnable: !Item" in written
    assert "randColor" not in written
    with pytest.raises(ValueError, match=r"line 12: .*'magnets'"):
        for_player(ArenaConfig.from_text(OLD.replace("rotations", "magnets")).arenas[0])


@needs_shared
def test_every_competition_file_loads():
    assert Arena.of(plans_in(SHARED / "competition")).layouts.count.shape == (600,)
