import math
from collections import Counter

from torchident.models import Hammerstein, Linear, Wiener
from torchident.training.frontier import Frontier
from torchident.training.structures import Hints, Structure

HINTS = Hints(order=2, delays=(1,), n_outputs=1, saturates=False)


def climb(error_of, families, trials):
    frontier, tried = Frontier(Structure.near(family, HINTS, order=2) for family in families), []
    while len(tried) < trials and (batch := frontier.choose(2)):
        for structure in batch:
            frontier.report(structure, error_of(structure), 10)
        tried += batch
    return tried


def test_a_family_whose_first_trial_was_unlucky_is_found_later():
    def error(structure):
        if structure.family is Wiener:
            return 3 if structure.rungs["order"] == 2 else 0.1
        return 1

    assert min(map(error, climb(error, [Linear, Wiener], 20))) == 0.1


def test_better_families_get_more_trials_and_nothing_is_tried_twice():
    errors = {Linear: 100, Wiener: 2, Hammerstein: 1}
    tried = climb(lambda structure: errors[structure.family], errors, 40)
    counts = Counter(structure.family for structure in tried)
    assert counts[Hammerstein] > 2 * counts[Wiener] > 2 * counts[Linear] == 2
    assert len({structure.key for structure in tried}) == len(tried)


def test_a_move_that_helped_is_made_again_before_those_that_did_not():
    tried = climb(lambda structure: 0.5 ** structure.places[-1], [Wiener], 17)
    assert max(structure.places[-1] for structure in tried) == 5


def test_a_failed_trial_has_no_neighbours():
    assert len(climb(lambda structure: math.inf, [Linear], 10)) == 1
