"""Each published figure and table beside ours, with a verdict computed from the stored numbers."""

from dpcore.book.figures import Figures
from dpcore.book.verdicts import census, centroids, contest, mesh
from dpcore.book.verdicts.judging import Comparison, Publication, judge

PUBLICATIONS = [mesh.PAPER, census.SLIDES, contest.SLIDES, centroids.SLIDES]


def compare(stored: list[Figures]) -> list[tuple[Publication, list[Comparison]]]:
    results = []
    for publication in PUBLICATIONS:
        ours = {each.dataset: each for each in stored if each.study == publication.study}
        candidates = [ours[name] for name in publication.datasets if name in ours]
        results.append((publication, [judge(item, candidates) for item in publication.items]))
    return results
