"""What a released program relies on: the public names, their keywords, and what a seed gives.

`python tests/test_released.py` adds the values of new cases to the reference. It changes none.
"""

import inspect
import json
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest

import spikescape
from spikescape import Model, Schedule, sim

REFERENCE = Path(__file__).parent / "reference"
KEYWORDS = json.loads((REFERENCE / "released_names.json").read_text())
MIXED, PCA = Model({2: 0.2, 3: 0.5}, {2: 0.9, 3: 0.8}), Model.tensor_pca(3, snr=6.0)
EVEN = Model.tensor_pca(4, snr=12.0)
HEATED = {"temperature": Schedule.steps({0: 0.5, 0.33: 0}), "weights": {3: "ramp:0=0.5,1=1"}}


def rippled(x):
    return np.sum(0.05 * np.cos(4 * x) - 0.3 * x), -0.2 * np.sin(4 * x) - 0.3


def ends(run):
    last = run.isel(time=-1)
    return np.concatenate([np.ravel(last[name])[:6].astype(float) for name in sorted(run)])


def spiked_tensor(order, n):
    rng = np.random.default_rng(order)
    u = rng.standard_normal(n) / n**0.5
    spike = np.prod(np.meshgrid(*[u] * order), axis=0)
    return 30 * spike + rng.standard_normal(spike.shape)


def fit(tensor, **options):
    found = sim.recover(tensor, seed=2, **options)
    return [found.weight, found.noise, found.starts, *found.vector[:3]]


CASES = {}
for engine, n in (("dense", 30), ("lazy", 1000), ("kernel", 10**4)):
    shared = {"n": n, "engine": engine, "seed": 5, "samples": 2}
    CASES |= {
        f"langevin {engine}": lambda o=shared: ends(
            sim.langevin(MIXED, t_max=0.5, m0=0.3, waiting_times=[0.2], **HEATED, **o)
        ),
        f"descent {engine}": lambda o=shared: ends(
            sim.gradient_descent(MIXED, dt=0.05, steps=12, keep_state=True, **HEATED, **o)
        ),
        f"amp {engine}": lambda o=shared: ends(sim.amp(MIXED, steps=6, keep_state=True, **o)),
        f"ml amp {engine}": lambda o=shared: ends(sim.amp(MIXED, steps=6, m0=0.3, rule="ml", **o)),
        # Without a tensor, rounding shapes the frame that a later sample on it finds. On the kernel
        # engine, the last bit of the signal moves the second sample by 3e-4.
        f"instance {engine}": lambda e=engine, count=2 if engine == "dense" else 1: ends(
            sim.langevin(sim.draw(MIXED, 40, engine=e, seed=3), t_max=0.3, samples=count, seed=1)
        ),
    }
for method in (
    "replicated",
    sim.Replicated(replicas=14, iterations=6),
    "gradient_descent",
    sim.GradientDescent(starts=13, iterations=4),
    sim.PowerIteration(iterations=4),
    sim.SMPI(starts=3, iterations=4),
    sim.Homotopy(stages=2, iterations=2),
    "partial_trace",
    "unfolding",
    "kikuchi",
):
    CASES |= {
        f"{method} at order {max(model.noise)}": lambda model=model, method=method: ends(
            sim.search(model, 12, method=method, steps=4, seed=4, engine="dense")
        )
        for model in (PCA, EVEN)
    }
CASES |= {
    "sum of squares": lambda: ends(sim.search(PCA, 12, method="sum_of_squares", steps=4)),
    "replicated lazy": lambda: ends(sim.search(PCA, 10**4, method="replicated", steps=4)),
    "function": lambda: ends(
        sim.search(rippled, 9, method=sim.Replicated(replicas=4), steps=4, samples=2, seed=3)
    ),
    "success": lambda: (
        sim.success_probability(
            "gradient_descent", p=3, n=12, snr=[2, 3, 4], samples=12, steps=20, seed=2
        ).probability
    ),
    "threshold": lambda: (
        sim.recovery_threshold("homotopy", p=3, n=[1e4, 1e6], samples=10, steps=10, seed=1).snr
    ),
    "recover": lambda: fit(spiked_tensor(3, 12)),
    "recover even": lambda: fit(-spiked_tensor(4, 8)),
    "recover named": lambda: fit(spiked_tensor(3, 12), method="power_iteration"),
    "stationary": lambda: sim.stationary_points(sim.draw(PCA, 4, seed=2)).energy,
}
SEEDED = json.loads((REFERENCE / "seeded.json").read_text())


@pytest.mark.parametrize("name", CASES)
def test_a_seed_gives_the_numbers_that_it_gave(name):
    # Single precision, and the order of sums on other processors, set the tolerance.
    np.testing.assert_allclose(CASES[name](), SEEDED[name], rtol=2e-4, atol=2e-5)


@pytest.mark.parametrize("name", KEYWORDS)
def test_a_released_name_takes_the_arguments_that_it_took(name):
    thing = attrgetter(name)(spikescape)
    positional, keywords = KEYWORDS[name]
    if positional or keywords:
        parameters = list(inspect.signature(thing).parameters)
        assert parameters[: len(positional)] == positional
        assert set(keywords) <= set(parameters)


if __name__ == "__main__":
    new = {name: np.asarray(case()).tolist() for name, case in CASES.items() if name not in SEEDED}
    rows = (f" {json.dumps(name)}: {json.dumps(values)}" for name, values in (SEEDED | new).items())
    (REFERENCE / "seeded.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")
