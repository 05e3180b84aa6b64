"""The commonest of a stream of values."""

from hypothesis import given
from hypothesis import strategies as st

from cloudidsd.incidents.counts import Votes


@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from([0, 0.5, 1, 2]), st.booleans()), min_size=1))
def test_the_winner_is_the_first_of_the_weightiest_however_often_it_is_asked_for(stream):
    votes, weights = Votes(), {}
    for choice, weight, is_asked in stream:
        votes.add(choice, weight)
        weights[choice] = weights.get(choice, 0) + weight
        if is_asked:
            assert votes.winner() == max(weights, key=weights.get)
    assert votes.winner() == max(weights, key=weights.get)
