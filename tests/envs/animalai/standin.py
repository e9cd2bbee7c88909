#!/usr/bin/env python3
"""A stand-in for the Unity player: the same flags and gRPC protocol, with the JAX arena behind them.

It runs by itself, as in `jaxcade train dqn animalai:FILE --player tests/envs/animalai/standin.py`. Tests give it
`--engine`, a socket at which their own process simulates, which spares each player JAX's start and a compilation.
"""

import argparse
import io
import itertools
import json
import os
import signal
import socket
import struct
import sys
import time
import uuid

import grpc
from PIL import Image

from jaxcade.envs.animalai.messages import prepare_mlagents

BEHAVIOUR = "AnimalAI?team=0"
ARENA_CHANNEL, ENGINE_CHANNEL = "9c36c837-cad5-498a-b675-bc19c9370072", "e951342c-4f7e-11ea-b238-784f4387d1f7"
RESET, QUIT, PNG = 1, 2, 1


class Engine:
    """Plays a config's arenas in turn, under the current time rule."""

    def __init__(self):
        self.player = None

    def __call__(self, request):
        from jaxcade.envs.animalai.jax_player import JaxPlayer
        from jaxcade.envs.arena import ArenaConfig
        from jaxcade.envs.spec import ArenaProtocol

        self.player = self.player or JaxPlayer(ArenaProtocol(**request["senses"], time_rule="current"), request["seed"])
        if request["config"]:
            self.plans = itertools.cycle(ArenaConfig.from_text(request["config"]).arenas.values())
        restarts = request["action"] is None
        outcome = self.player.reset(next(self.plans)) if restarts else self.player.step(request["action"])
        state, seen = self.player.state, outcome.observation
        return {
            "reward": outcome.reward,
            "done": outcome.ended,
            "camera": seen["camera"].tobytes().hex() if "camera" in seen else None,
            "rays": seen["rays"].tolist() if "rays" in seen else None,
            "vector": [float(state.health), *seen["velocity"].tolist(), *state.agent.position.tolist()],
        }


def remote_engine(path):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(path)
    lines = connection.makefile("rw")

    def ask(request):
        print(json.dumps(request), file=lines, flush=True)
        return json.loads(lines.readline())

    return ask


class StandIn:
    def __init__(self, flags):
        prepare_mlagents()
        from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
        from mlagents_envs.communicator_objects.unity_to_external_pb2_grpc import UnityToExternalProtoStub

        self.flags, self.message, self.config, self.introduced = flags, UnityMessageProto, None, False
        self.channel = grpc.insecure_channel(f"127.0.0.1:{flags.mlagents_port}", [("grpc.enable_http_proxy", 0)])
        self.stub = UnityToExternalProtoStub(self.channel)
        self.engine = remote_engine(flags.engine) if flags.engine else Engine()
        self.senses = {
            "resolution": flags.resolution * flags.useCamera,
            "rays": flags.raysPerSide * flags.useRayCasts,
            "ray_degrees": flags.rayMaxDegrees,
        }

    def run(self):
        version = "9.0.0" if self.flags.fault == "future-version" else "1.5.0"
        greeting = {"communication_version": version, "capabilities": {"baseRLCapabilities": True}}
        self.seed = self.call({"rl_initialization_output": greeting}).rl_initialization_input.seed
        note(self.flags, seed=self.seed)
        fail_at("handshake", self.flags)
        order = self.call({}).rl_input
        endings = itertools.cycle(["together", "apart", "with a gap"])
        for turn in itertools.count():
            if order.command == QUIT:
                return
            self.read_side_channels(order.side_channel)
            if order.command == RESET:
                start = self.simulate(None)
                stale = [start | {"done": True, "reward": -7}] if turn % 2 else []
                order = self.send_in_turn([stale, [start]] if stale else [[start]])
                continue
            fail_at("step", self.flags)
            move, rotation = order.agent_actions[BEHAVIOUR].value[0].discrete_actions
            note(self.flags, action=[move, rotation])
            now = self.simulate(3 * move + rotation)
            if now["done"]:
                start = self.simulate(None)
                shapes = {"together": [[start, now]], "apart": [[now], [start]], "with a gap": [[now], [], [start]]}
                replies = shapes[next(endings)]
            else:
                replies = [[], [now]] if turn % 7 == 3 else [[now]]
            faulty = {"two-agents": [[now, now]], "no-decisions": itertools.repeat([])}
            order = self.send_in_turn(faulty.get(self.flags.fault, replies))

    def simulate(self, action):
        config, self.config = self.config, None
        return self.engine({"senses": self.senses, "seed": self.seed, "config": config, "action": action})

    def send_in_turn(self, replies):
        for agents in replies:
            output = {}
            if agents:
                names = [BEHAVIOUR, "Other?team=0"][: 1 + (self.flags.fault == "two-brains")]
                infos = {"value": [self.agent_info(each) for each in agents]}
                output["rl_output"] = {"agentInfos": dict.fromkeys(names, infos)}
                if not self.introduced:
                    actions = {"num_discrete_actions": 2, "discrete_branch_sizes": [3, 3]}
                    brains = [{"brain_name": name, "action_spec": actions} for name in names]
                    output["rl_initialization_output"], self.introduced = {"brain_parameters": brains}, True
            order = self.call(output).rl_input
            if order.command == RESET:
                break
        return order

    def agent_info(self, agent):
        observations, side = [], self.flags.resolution
        if agent["camera"] and self.flags.fault != "no-camera":
            png = io.BytesIO()
            Image.frombytes("RGB", (side, side), bytes.fromhex(agent["camera"])).save(png, "PNG", compress_level=1)
            picture = {"compressed_data": png.getvalue(), "compressed_channel_mapping": [0, 1, 2]}
            observations.append({"shape": [3, side, side], "compression_type": PNG, **picture})
        rays = agent["rays"] and agent["rays"] + [0] * 15 * (self.flags.fault == "more-tags")
        for floats in filter(None, [rays, agent["vector"] * (1 + (self.flags.fault == "stacked"))]):
            observations.append({"shape": [len(floats)], "float_data": {"data": floats}})
        return {"id": 0, "reward": agent["reward"], "done": agent["done"], "observations": observations}

    def call(self, output):
        try:
            reply = self.stub.Exchange(self.message(header={"status": 200}, unity_output=output))
        except grpc.RpcError:
            sys.exit()
        if reply.header.status != 200:
            note(self.flags, quit=True)
            sys.exit()
        return reply.unity_input

    def read_side_channels(self, data):
        while data:
            channel, (length,) = str(uuid.UUID(bytes_le=data[:16])), struct.unpack_from("<i", data, 16)
            payload, data = data[20 : 20 + length], data[20 + length :]
            if channel == ARENA_CHANNEL:
                self.config = payload.decode()
                note(self.flags, config=self.config)
            elif channel == ENGINE_CHANNEL:
                layout = {0: "<3i", 2: "<if"}.get(payload[0], "<2i")
                note(self.flags, engine=struct.unpack(layout, payload))


def fail_at(moment, flags):
    if flags.fault == f"dies-at-{moment}":
        print("Segmentation fault in the stand-in", flush=True)
        os._exit(3)
    if flags.fault == f"silent-at-{moment}":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(600)


def note(flags, **facts):
    if flags.notes:
        with open(flags.notes, "a") as file:
            file.write(json.dumps(facts) + "\n")


def main():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--mlagents-port", type=int, required=True)
    for name, default in {"playerMode": 1, "resolution": 84, "raysPerSide": 2, "rayMaxDegrees": 60}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    for name in "useCamera", "useRayCasts":
        parser.add_argument(f"--{name}", action="store_true")
    for name in "engine", "notes", "fault":
        parser.add_argument(f"--{name}")
    flags, _ = parser.parse_known_args()
    if flags.playerMode != 0:
        sys.exit("the stand-in has no keyboard")
    print("Unity's chatter, which must not reach our output")
    fail_at("launch", flags)
    StandIn(flags).run()


if __name__ == "__main__":
    main()
