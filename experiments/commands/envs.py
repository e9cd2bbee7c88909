"""List the environments that ENV can name."""

import argparse
import textwrap
from typing import Any

_OTHERS = """
ale-ram:pong shows the console's 128 bytes of memory in place of its screen.

Gymnasium, with any actions:
  gym:CartPole-v1  gym:Acrobot-v1  gym:MountainCar-v0  gym:FrozenLake-v1
  gym:Pendulum-v1  gym:Taxi-v4  gym:HalfCheetah-v5 (the mujoco extra)
  gym:MiniGrid-DoorKey-5x5-v0  gym:BabyAI-GoToLocal-v0 (the minigrid extra)
  gym:my_module:MyEnv-v0 imports my_module, which registers MyEnv-v0

Consoles, with a ROM of your own and a description of its game:
  gameboy:my_game.gb  nes:my_game.nes (each with an extra of its name)

JAX environments, which train in one compiled loop:
  jaxatari:pong  jaxatari:freeway  jaxatari:seaquest  jaxatari:kangaroo, and with
    its sprites installed any other JAXAtari game (the jaxatari extra)
  jaxatari-objects:pong shows the objects, and jaxatari:pong+lazy_enemy adds a mod
  gymnax:Breakout-MinAtar  gymnax:CartPole-v1 (the gymnax extra)
  brax:ant  playground:CartpoleBalance  jumanji:Snake-v1  jaxued:Maze
  xminigrid:MiniGrid-DoorKey-5x5  craftax:Craftax-Classic-Symbolic-v1
  navix:DoorKey-5x5-v0  kinetix:s/h0_weak_thrust  kinetix:s/random
    (each has an extra of its name)
  wordle:vector  wordle:text, each with --env-arg words=100 or words=FILE
  jax:my_module:make_env, for a JaxEnv of your own or one from jax-envelope

Games of several agents, each kind with an extra of its name:
  pgx:connect_four  pgx:tic_tac_toe  pgx:kuhn_poker  pgx:leduc_holdem
  jaxmarl:MPE_simple_spread_v3  pettingzoo:classic.tictactoe_v3
  mapox:find_return  mapox:king_hill, and connectx:6x7x4, which needs no extra
  pettingzoo:my_module, or multi:my_module:make_game for a MultiAgentEnv

Animal-AI, from an arena file, a folder of them or a built-in curriculum:
  arena:everything  arena:curriculum  arena:food  arena:obstacles  arena:zones
  arena:ramps  arena:blackouts  arena:hiding  arena:counting  arena:pushing
  arena:my_arenas/ are JAX environments too, and need no Unity
  animalai:PATH --player EXE runs the Unity player (the animalai extra)"""


def add_arguments(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    pass


def run(options: dict[str, Any]) -> int:
    from jaxcade.envs.atari.games import game_names

    print("Atari, as pong, ale:pong, Pong, ALE/Pong-v5, PongNoFrameskip-v4 or a ROM's path:")
    print(textwrap.fill("  ".join(game_names()), 79, initial_indent="  ", subsequent_indent="  "))
    print(_OTHERS)
    return 0
