import pickle

import pytest

from dpcore import InputError
from dpcore.privacy import Source


def test_children_depend_on_their_key_alone():
    used = Source(5)
    used.words(10)
    assert used.child("a", 1).words(1) == Source(5).child("a", 1).words(1)
    sources = [Source(5), used.child("a", 1), used.child("a1"), Source(6).child("a", 1)]
    assert len({int(source.words(1)[0]) for source in sources}) == 4


def test_unseeded_bits_come_from_the_operating_system(monkeypatch):
    source = pickle.loads(pickle.dumps(Source().child("a")))
    monkeypatch.setattr("os.urandom", lambda count: b"\xff" * count)
    assert source.words(2).tolist() == [2**64 - 1] * 2
    assert not source.seeded


@pytest.mark.parametrize("seed", [-1, 1.5, "1", True])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(InputError, match="seed"):
        Source(seed)
