import random
from collections import Counter

import pytest

from coilscan.kernels.assessment.matching import match
from coilscan.kernels.assessment.running_matching import RunningMatching


@pytest.mark.parametrize("length", [8, 100, 3000])
def test_equals_matching_afresh_after_every_change(length):
    rng = random.Random(8)
    for _ in range(40):
        pairs, nodes = Counter(), []
        running = RunningMatching(
            lambda ideal, found, sign, pairs=pairs: pairs.update({(ideal, found): sign})
        )
        ideal_share = [rng.choice([0, 0.5, 1]) for _ in range(6)]  # runs of one kind make pairs nest
        for serial in range(80):
            if nodes and rng.random() < 0.15:
                running.remove(nodes.pop(rng.randrange(len(nodes))))
            else:
                position = rng.randrange(length)
                is_ideal = rng.random() < ideal_share[position * 6 // length]
                nodes.append((position, (position,) if is_ideal else (), serial))
                running.add(nodes[-1])
            ideal, found = (sorted(node for node in nodes if bool(node[1]) is kind) for kind in (True, False))
            afresh = match([node[0] for node in ideal], [node[0] for node in found])
            assert set(+pairs) == {(ideal[i], found[j]) for i, j in afresh}
