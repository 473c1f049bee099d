"""The three models on plain arrays: `python examples/estimators.py`, about 20 seconds."""

import numpy as np

from oddmote.training import AGNN, GTN, DBNQuarterSphere

rng = np.random.default_rng(0)


def pump(count: int) -> np.ndarray:
    """Pressure (Pa), current (A) and flow (l/min), which all follow the load."""
    load = rng.normal(size=(count, 1)) + rng.normal(scale=0.05, size=(count, 3))
    return [250_000, 1.4, 32] + load * [8_000, 0.2, 3]


def strokes(count: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Two channels over strokes of unequal length. A worn valve chatters."""
    labels = rng.choice(["sound", "worn"], count)
    cases = []
    for label in labels:
        turn = np.linspace(0, 2 * np.pi, rng.integers(20, 30))
        chatter = 0.3 * np.sin(5 * turn) * (label == "worn")
        clean = np.stack([np.sin(turn) + chatter, np.cos(turn)])
        cases.append(clean + rng.normal(scale=0.1, size=clean.shape))
    return cases, labels


healthy, new = pump(1000), pump(40)
new[25, 1] -= 0.3  # a current that is ordinary in itself, but not at this load
for detector in (DBNQuarterSphere(random_state=0), AGNN(contamination=0.001, random_state=0)):
    flagged = detector.fit(healthy).predict(new).nonzero()[0]
    print(f"{type(detector).__name__} flags rows {flagged.tolist()}")

classifier = GTN(max_iter=150, random_state=0).fit(*strokes(60))
cases, labels = strokes(40)
print(f"GTN names {classifier.score(cases, labels):.0%} of new strokes correctly")
steps, channels = classifier.explain(cases).gate.mean(axis=0)
print(f"Its gate gives {steps:.2f} to the step tower and {channels:.2f} to the channel tower")
