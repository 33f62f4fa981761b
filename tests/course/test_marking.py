import numpy as np
import pandas as pd
import pytest

from dpcore.course import check
from dpcore.course.exercises import EXERCISES
from dpcore.errors import InputError


def capped(values, cap):
    return np.clip(values, 0, cap).sum()


# A slip that a student might make in each exercise, and words from the hint that it must earn.
SLIPS = [
    ("1.1", lambda f, keys: len(f.drop_duplicates(keys)) / len(f), "every class once"),
    ("1.2", lambda people, c: (1 - 1 / c) ** people, "collide with yourself"),
    ("1.3", lambda f, keys, s: (f.groupby(keys)[s].nunique() == 1).mean(), "share of classes"),
    ("2.1", lambda ask, n, person: ask([person]), "refuses groups"),
    ("2.2", lambda groups, answers: np.linalg.lstsq(groups, answers)[0], "real-valued fit"),
    ("2.3", [16, 36, 56], "median, not the mean"),
    ("3.1", lambda v, cap, e, rng: capped(v, cap) + rng.laplace(0, 1 / e), "too little noise"),
    ("3.1", lambda v, cap, e, rng: capped(v, cap) + rng.laplace(0, cap * e), "excess noise"),
    ("3.1", lambda v, cap, e, rng: v.clip(max=cap).sum() + rng.laplace(0, cap / e), "both ends"),
    ("3.1", lambda v, cap, e, rng: capped(v, cap) + rng.normal(0, 1.25 * cap / e), "tails"),
    ("3.1", lambda v, cap, e, rng: capped(v, cap), "fresh noise"),
    ("3.2", lambda replies, keep: replies.mean(), "said yes"),
    ("3.3", lambda prior, e: prior * np.exp(e), "not the probability"),
    ("4.1", lambda e, error: int(2 / (e * error) ** 2), "Round up"),
    ("4.2", 25 * 0.2 + 0.3 + 0.2, "one district"),
    ("4.3", lambda answers, e: np.average(answers, weights=e), "weighted by ε"),
    ("5.1", lambda empty, e: empty / e, "only half"),
    ("5.2", lambda side, e: np.log2(side**2) / e, "total is a coefficient"),
    ("5.3", lambda length, b: length // b + length % b, "larger blocks"),
    ("6.1", lambda e, level, table: 1 / (e * level * table), "two cells"),
    ("6.2", lambda noisy, total: noisy * total / noisy.sum(), "scales them"),
    ("6.3", lambda truth, r, line: ((r > line) != (truth > line)).mean(0), "on the line"),
    ("7.1", lambda e, accuracy: np.diff(accuracy) / np.diff(e), "inverse"),
    ("7.2", lambda c, benefit: c * benefit, "square root"),
    ("7.3", lambda prior, ceiling, n: np.log(ceiling / prior) / n, "ratio of the odds"),
    ("8.1", lambda s, t: np.where(np.isnan(s), (t - np.nansum(s, 1))[:, None], s), "Two hidden"),
    ("8.2", lambda row, column, total: (row + column - total, min(row, column)), "below 0"),
    ("8.3", lambda outputs: abs(outputs) < 0.5, "near 0"),
]


@pytest.mark.parametrize("exercise", EXERCISES)
def test_every_check_rejects_a_likely_slip_with_its_own_hint(exercise):
    slips = [(answer, words) for name, answer, words in SLIPS if name == exercise]
    assert slips
    for answer, words in slips:
        feedback = check(exercise, answer)
        assert feedback.status == "wrong"
        assert words in feedback.hint


@pytest.mark.parametrize("exercise", EXERCISES)
def test_nonsense_is_marked_wrong_and_never_raises(exercise):
    results = (None, "text", 1, np.nan, [], {}, [[1], [2, 3]], pd.DataFrame({"a": ["b"]}))
    for answer in (*results, *(lambda *_, result=result: result for result in results)):
        feedback = check(exercise, answer)
        assert (feedback.status, bool(feedback.hint)) == ("wrong", True), answer


def test_other_right_answers_are_accepted():
    def unseeded(values, cap, epsilon, rng):
        signs = np.random.default_rng(rng.integers(2**32)).choice([-1, 1])
        return sum(min(max(v, 0), cap) for v in values) + signs * rng.exponential(cap / epsilon)

    assert check("3.1", unseeded).status == "correct"
    assert check("2.3", pd.Series([19.0, 30.0, 59.0])).status == "correct"
    assert check(4.2, 0.2 + 0.3 + 0.1 + 0.1).status == "correct"


def test_an_answer_that_changes_its_arguments_does_not_spoil_the_next():
    def destructive(frame, keys):
        share = np.mean(~frame.duplicated(keys, keep=False))
        frame[keys] = 0
        return share

    assert [check("1.1", destructive).status for _ in range(2)] == ["correct"] * 2


def test_an_error_in_an_answer_is_shown_as_text():
    def broken(empty, epsilon):
        raise ValueError("<b>no</b>")

    assert "ValueError: &lt;b&gt;no" in check("5.1", broken)._repr_html_()


def test_an_unknown_exercise_lists_the_real_ones():
    with pytest.raises(InputError, match=r"Unknown exercise '9\.1'.*1\.1, 1\.2"):
        check("9.1", 0)
