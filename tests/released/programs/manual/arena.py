import jax
from envs import ArenaProtocol
from envs.arena import Arena, ArenaPlan, Item, Vector3

plans = [ArenaPlan(t=250, items=[Item("GoodGoal", sizes=[Vector3(size, size, size)])]) for size in (1, 3)]
arena = Arena.of(plans, ArenaProtocol(resolution=32, rays=2))  # or from ArenaConfig(path).arenas.values()
start = jax.jit(jax.vmap(Arena.init, (None, 0)))
states, info = start(arena, jax.random.split(jax.random.key(0), 8))
print(info.obs["camera"].shape)

assert info.obs["camera"].shape == (8, 32, 32, 3)
