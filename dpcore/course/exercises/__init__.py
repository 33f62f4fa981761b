"""The test of each exercise. Exercise "3.2" is the second test of the third lesson."""

from typing import Any

from dpcore.course.exercises import attacks, decisions, mechanisms, releases
from dpcore.course.marking import Feedback, mark
from dpcore.errors import unknown

EXERCISES = attacks.TESTS | mechanisms.TESTS | releases.TESTS | decisions.TESTS


def check(exercise: str, answer: Any) -> Feedback:
    """Mark a function or a value. A wrong answer gets a hint, not an exception.

    >>> check("4.2", ...).status
    'unanswered'
    """
    if str(exercise) not in EXERCISES:
        raise unknown("exercise", str(exercise), EXERCISES)
    return mark(str(exercise), EXERCISES[str(exercise)], answer)
