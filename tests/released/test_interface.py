"""Every name, argument, setting and flag of the first release is still there. More may be added."""

import inspect
import json
import pkgutil

import pytest

from tests.released import interface

RELEASED = json.loads(interface.RECORD.read_text())
pytestmark = pytest.mark.brief


def each(section):
    return pytest.mark.parametrize(("name", "released"), RELEASED[section].items(), ids=RELEASED[section])


def takes_the_same_calls(old, new):
    """`new` may add optional parameters, give a default where there was none, and take a keyword by position."""

    def positional(parameters):
        return [each.partition("=")[0] for each in parameters if each[0] not in ".*"]

    def defaults(parameters):
        return dict(each.removeprefix(".").partition("=")[::2] for each in parameters)

    before, now = defaults(old), defaults(new)
    return (
        positional(new)[: len(positional(old))] == positional(old)
        and all(name in now and default in ("", now[name]) for name, default in before.items())
        and all(default or name in before or name[0] == "*" for name, default in now.items())
    )


@pytest.mark.parametrize(
    ("new", "fits"),
    [
        ("a b=1 .c=2", True),
        ("a=0 b=1 c=2 d=3 **more", True),
        ("a b=1", False),
        ("a b=2 .c=2", False),
        ("a b .c=2", False),
        ("a .b=1 .c=2", False),
        ("a d=3 b=1 .c=2", False),
        ("a b=1 .c=2 .d", False),
    ],
)
def test_only_additions_pass_for_the_same_call(new, fits):
    assert takes_the_same_calls(["a", "b=1", ".c=2"], new.split()) == fits


@each("calls")
def test_a_name_is_exported_and_takes_the_same_calls(name, released):
    if name.startswith("envs.animalai.messages"):
        pytest.importorskip("google.protobuf")
    found, (module, _, short) = pkgutil.resolve_name(name), name.partition(":")
    assert name in interface.IN_THE_MANUAL or short in pkgutil.resolve_name(module).__all__
    assert released is None or takes_the_same_calls(released, interface.parameters(found))


@each("members")
def test_a_class_keeps_its_methods_and_properties(name, released):
    kind, broken = pkgutil.resolve_name(name), {}
    for member, old in released.items():
        if inspect.getattr_static(kind, member, broken) is not broken:
            new = interface.member(kind, member)
        else:  # a property may become an instance's attribute
            new = "attribute" if hasattr(interface.instances().get(kind.__name__), member) else "missing"
        if isinstance(old, list) and isinstance(new, list):
            fits = takes_the_same_calls(old, new)
        else:
            fits = old == new or (old, new) == ("read-only", "attribute")
        if not fits:
            broken[member] = f"was {old}, and is {new}"
    assert not broken


@each("attributes")
def test_an_instance_keeps_its_attributes(name, released):
    assert [attribute for attribute in released if not hasattr(interface.instances()[name], attribute)] == []


CORRECTED = {("learners:PrioritizedSettings", "nature"): {"optimizer_epsilon": 1e-5 / 16}}


@each("settings")
def test_settings_keep_their_defaults_ranges_and_presets(name, released):
    kind, defaults = pkgutil.resolve_name(name), released["defaults"]

    def values(settings):
        return {setting: getattr(settings, setting) for setting in defaults}

    assert values(kind()) == defaults
    for setting, accepted in released["accepted"].items():
        assert [kind.check_each({setting: value})[setting] for value in accepted] == accepted

    def as_released(preset, spec=None):
        """On Atari `fast` is a better recipe now, and the first one is kept as changes to it."""
        return values(kind.preset(preset, spec, **kind.first_fast(spec) if preset == "fast" else {}))

    for preset, recorded in released["presets"].items():
        bare = defaults | recorded["changes"] | CORRECTED.get((name, preset), {})
        assert as_released(preset) == bare, preset
        for game, changes in recorded["fitted"].items():
            assert as_released(preset, interface.environment(game).spec) == bare | changes, (preset, game)


@each("flags")
def test_a_command_keeps_its_flags(name, released):
    now = interface.flags(name)
    assert {flag: now.get(flag) for flag in released} == released
