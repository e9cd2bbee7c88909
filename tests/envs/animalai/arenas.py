"""Tiny arenas, with the agent in the middle and facing +z."""

from jaxcade.envs.animalai import ArenaConfig

IDLE, RIGHT, FORWARD = 0, 1, 3
SIDE = 16
"""Each resolution is another compilation, so the tests share this one."""


def item(name, x=20, z=20, size=1, rotation=0):
    return (
        f"!Item {{name: {name}, positions: [!Vector3 {{x: {x}, y: 0, z: {z}}}], rotations: [{rotation}], "
        f"sizes: [!Vector3 {{x: {size}, y: {size}, z: {size}}}]}}"
    )


def arena(*items, t=250, blackouts=()):
    return f"!Arena {{t: {t}, blackouts: {list(blackouts)}, items: [{', '.join([item('Agent'), *items])}]}}"


def text(*arenas):
    return "!ArenaConfig\narenas:\n" + "".join(f"  {index}: {each}\n" for index, each in enumerate(arenas))


def config(*arenas):
    return ArenaConfig.from_text(text(*arenas))


def saved(folder, *arenas):
    path = folder / "arena.yaml"
    path.write_text(text(*arenas))
    return str(path)


FOOD = arena(item("GoodGoal", z=24, size=2))
POISON = arena(item("BadGoal", z=24, size=2))
