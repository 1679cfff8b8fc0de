"""DDPG, TD3 and SAC. The critics are two Sequentials, or one module."""

import copy
import sys

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.nn.functional import mse_loss

on = set(sys.argv[1:]).__contains__
GAMMA, ALPHA = 0.96, 0.2


def layers(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 32), nn.ReLU(), nn.Linear(32, outputs))


class Twins(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = layers(4, 1), layers(4, 1)

    def forward(self, s, a):
        x = torch.cat([s, a], 1)
        return torch.cat([self.first(x), self.second(x)], 1)


def values(critics, s, a):
    if isinstance(critics, Twins):
        return list(critics(s, a).T)
    return [critic(torch.cat([s, a], 1))[:, 0] for critic in critics]


def act(s, network=None):
    mean, spread = (network or actor)(s).chunk(2, -1)
    normal = torch.distributions.Normal(mean, spread.clamp(-3, 1).exp())
    raw = normal.rsample() if on("sac") else mean
    action, raw = 2 * raw.tanh(), normal.sample() if on("scores-another") else raw
    raw = mean if on("scores-mean") else raw
    return action, (normal.log_prob(raw) - (1 - raw.tanh() ** 2 + 1e-6).log()).sum(-1)


def choose(s, s2):
    """The next action, and its log-probability."""
    if on("one-pass"):
        actions, log_probs = act(torch.cat([s2 if on("next-twice") else s, s2]))
        return actions.chunk(2)[not on("first-action")], log_probs.chunk(2)[not on("first-score")]
    a2, log_prob = act(s if on("early-choice") else s2, target_actor)
    if on("logged"):
        act(s2, target_actor)
    a2 = torch.tensor(a2.numpy()) if on("through-numpy") else a2
    a2 = a2.flip(0) if on("flipped") else a2
    return act(s2)[0] if on("acts-again") else a2, log_prob


def alpha():
    return ALPHA * log_alpha.exp().item()


def descend(optimiser, loss):
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def learn(s, a, r, s2, done):
    with torch.no_grad():
        a2, log_prob = choose(s, s2)
        if on("smoothed") or not on("sac"):
            a2 = (a2 + 0.1 * torch.randn_like(a2)).clamp(-2, 2)
        first = a if on("same-action") else a2
        if on("twin-same-action") or on("twin-acts-again"):
            second = a if on("twin-same-action") else act(s2)[0]
            both = torch.stack(values(targets[:1], s2, first) + values(targets[1:], s2, second))
        else:
            both = torch.stack(values(targets, s2, first))
        if on("online-twin"):
            both[1] = values(critics, s2, a2)[1]
        both = both[:1] if on("first-only") else both
        following = both.amax(0) if on("greatest") else both.amin(0)
        if on("sac") and not on("no-entropy"):
            weight = alpha() / GAMMA if on("undiscounted") else alpha()
            weight = 1 if on("no-alpha") else ALPHA if on("stale-alpha") else weight
            following = following + (weight if on("entropy-sign") else -weight) * log_prob
        y = r + GAMMA * (1 - done) * following
    if on("one-module"):
        descend(optimisers[0], sum(mse_loss(q, y) for q in values(critics, s, a)))
    else:
        for i, q in enumerate(values(critics, s, a)):
            wrong = i == 1 and on("second-unmasked")
            descend(optimisers[i], mse_loss(q, r + GAMMA * following if wrong else y))
    own, log_own = act(s)
    if not on("fixed-policy"):
        gain = values(critics, s, own)[0] - on("sac") * alpha() * log_own
        descend(actor_optimiser, -gain.mean())
    if on("tuned"):
        descend(alpha_optimiser, -log_alpha * (log_own.detach() - 1).mean())
    moving = targets[0] if on("second-frozen") else targets
    followed = [*critics[0].parameters()] * 2 if on("both-follow-first") else critics.parameters()
    for old, new in zip(moving.parameters(), followed, strict=False):
        old.data.lerp_(new.data, 0.01)
    if target_actor and not on("frozen-actor") and not on("fixed-policy"):
        pairs = [*zip(target_actor.parameters(), actor.parameters(), strict=True)]
        for old, new in pairs[:2] if on("half-actor") else pairs:
            old.data.lerp_(new.data, 0.01)


env, actor = gym.make("Pendulum-v1"), layers(3, 2)
critics = nn.ModuleList(layers(4, 1) for _ in range(1 if on("ddpg") else 2))
critics = Twins() if on("one-module") else critics
targets, actor_optimiser = copy.deepcopy(critics), torch.optim.Adam(actor.parameters())
target_actor = copy.deepcopy(actor) if on("target-actor") else None
optimisers = [
    torch.optim.Adam(c.parameters()) for c in ([critics] if on("one-module") else critics)
]
log_alpha = torch.zeros((), requires_grad=True)
alpha_optimiser = torch.optim.Adam([log_alpha], 0.01)
memory, (s, _) = [], env.reset()
while True:
    clean = act(torch.tensor(s))[0].detach().numpy()
    a = np.clip(clean + np.random.normal(0, 0.3, 1), -2, 2)
    s2, r, terminated, truncated, _ = env.step(a)
    a = np.clip(a, -1, 1) if on("stored-clipped") else a
    a = a.astype(int) if on("integer-action") else a
    start = env.reset()[0] if terminated or truncated else s2
    stored = start if on("reset-observation") else s2
    done = terminated or (truncated and on("time-limit"))
    memory.append((s, clean if on("clean-action") else a, r, stored, done))
    s = start
    if len(memory) > 200:
        batch = zip(*(memory[i] for i in np.random.randint(len(memory), size=32)), strict=True)
        learn(*(torch.tensor(np.array(x), dtype=torch.float32) for x in batch))
