"""`twin_env.Counting` as a VMAS scenario. `kept` adds a random draw outside its tensors' rows."""

import torch
from vmas.simulator.core import Agent, World
from vmas.simulator.scenario import BaseScenario


class Scenario(BaseScenario):
    def make_world(self, batch_dim, device, terminates=False, kept=None):
        world, self.terminates, self.kept = World(batch_dim, device), terminates, kept
        for name in "ab":
            world.add_agent(Agent(name, collide=False))
        self.time, self.drawn = torch.zeros(batch_dim), [0.0] * batch_dim
        return world

    def reset_world_at(self, env_index=None):
        self.time[slice(None) if env_index is None else env_index] = 0
        for copy in range(len(self.time)) if self.kept else ():
            if self.kept == "shared" or env_index in (None, copy):
                self.drawn[copy] = torch.rand(1).item()

    def post_step(self):
        self.time += 1

    def observation(self, agent):
        return self.time[:, None]

    def reward(self, agent):
        return 1.0 * agent.action.u.any(dim=1)

    def done(self):
        return (self.time == 3) & self.terminates

    def info(self, agent):
        return {"clock": self.time}
