"""Lessons 3 and 4: the promise, and budgets."""

import math

import numpy as np

from dpcore.course.marking import Attempt, Test, Wrong


def private_sum(answer: Attempt) -> None:
    values, cap, epsilon, draws = np.array([-30.0, 2, 7, 90]), 10, 4, 4000
    rng = np.random.default_rng(0)
    answer(values, cap, epsilon, rng)
    released = np.array(
        [float(answer.answer(values.copy(), cap, epsilon, rng)) for _ in range(draws)]
    )
    scale, centre = cap / epsilon, np.median(released)
    spread = np.abs(released - centre).mean()
    if np.ptp(released) == 0:
        raise Wrong("Every call gives the same value. Draw fresh noise from `rng` each time.")
    # Each bound is six or more standard errors wide, so an unseeded right answer passes too.
    if abs(centre - 19) > 0.15 * max(scale, spread):
        raise Wrong("The sum is off. Clip each value to between 0 and `cap` first, at both ends.")
    if abs(spread / scale - 1) > 0.1:
        amount = "too little noise, which breaks the promise" if spread < scale else "excess noise"
        raise Wrong(f"There is {amount}. One person moves the sum by `cap`: use scale cap/ε, once.")
    if np.mean(np.abs(released - centre) > 3 * spread) < 0.029:
        raise Wrong("The tails are too thin for pure ε. Use rng.laplace.")


def true_share(answer: Attempt) -> None:
    hint = "If the true share is s, the share of yes is keep·s + (1 − keep)(1 − s). Solve for s."
    answer.gives(
        (np.array([1, 1, 0, 0, 0]), 0.75),
        0.3,
        hint,
        (0.4, "That is the share who said yes, which the lies have pulled toward one half."),
        (0.15, "You took away the false yeses. Now divide by 2·keep − 1."),
        (0.4 / 0.75, "Some who said yes were lying too: take 1 − keep away first."),
    )
    answer.gives((np.array([1, 1, 1, 0]), 0.9), 0.8125, hint)


def highest_belief(answer: Attempt) -> None:
    hint = "Turn the prior into odds p/(1 − p), multiply by exp(ε), and turn it back."
    answer.gives(
        (0.2, math.log(3)),
        3 / 7,
        hint,
        (0.6, "exp(ε) multiplies the odds, not the probability, which could then pass 1."),
        (0.75, "Those are the odds. As a probability they are odds/(1 + odds)."),
    )
    answer.gives((0.5, math.log(9)), 0.9, hint)


def repeats_needed(answer: Attempt) -> None:
    hint = "One answer has variance 2/ε², and the mean of k has 1/k of that. Solve for k; round up."
    answer.gives(
        (0.3, 0.5),
        89,
        hint,
        (45, "The variance of Laplace noise is twice its squared scale."),
        (88, "Round up: with one answer fewer the error is still too large."),
        (800 / 9, "A number of questions is whole. Round up."),
    )
    answer.gives((0.7, 0.2), 103, hint)


def total_epsilon(answer: Attempt) -> None:
    answer.equals(
        0.7,
        "Follow one person: add the ε of every noisy count that this person can change.",
        (5.5, "A person lives in one district, so the 25 district counts cost 0.2 together."),
        (0.3, "The three releases are about the same people, so their costs add up."),
        (0.9, "The chart is drawn from numbers that are already public. It is free."),
        (0.6, "Asking again with fresh noise is charged again."),
    )


def combine(answer: Attempt) -> None:
    hint = "Weight each answer by 1/variance, which is proportional to ε²."
    answer.gives(
        (np.array([100.0, 110.0]), np.array([0.1, 0.3])),
        109,
        hint,
        (105, "A plain mean trusts the noisier answer too much. Weight by 1/variance."),
        (107.5, "You weighted by ε. The variance goes as 1/ε², so weight by ε²."),
        (101, "The larger ε has less noise, so it deserves the larger weight."),
    )
    answer.gives((np.array([6.0, 12.0, 3.0]), np.array([1.0, 1.0, 2.0])), 5, hint)


TESTS: dict[str, Test] = {
    "3.1": private_sum,
    "3.2": true_share,
    "3.3": highest_belief,
    "4.1": repeats_needed,
    "4.2": total_epsilon,
    "4.3": combine,
}
