"""Which findings say the same thing, judged by their words alone.

The score of two texts does not depend on the rest of the set. Weighting words by their rarity would, and
among two or three findings it discounts exactly the words that a pair of duplicates shares.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby, pairwise

THRESHOLD = 0.32
"""The least cosine between a text and the group it joins. Fitted with benchmarks/duplicate_findings.py."""

_NEAR = 4 / 3
"""How much more the likeness of two texts counts if they are known to be about the same code."""

_STEM_LENGTH = 5
_STOP_WORDS = frozenset(
    """
    a about after all also an and any are as at be because been before being both but by can cannot could
    did do does doesn don each either for from had has have here how if in instead into is isn it its just
    may might more must no nor not of on once only or other our over rather shall should since so some still
    such than that the their them then there these they this those though through thus to too under until
    up upon us very via was we were what when where whether which while who whose why will with within
    without won would yet you your
    """.split()  # noqa: SIM905
)
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ies|ied|ed|es|(?<!s)s|e|y)$")
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: no spaces, or endings that cling to the word.
_UNSPACED = re.compile(
    r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]+"
)
_TOKEN = re.compile(r"[A-Za-z0-9_$]+(?:[./][A-Za-z0-9_$]+)*\(?")
_LOOKS_LIKE_CODE = re.compile(r"[a-z][A-Z]|[_(]|[a-z][./][a-zA-Z]{2}")


def stems(text: str) -> frozenset[str]:
    """The stems of the meaningful words. In scripts without spaces, each pair of characters is one."""
    text = unicodedata.normalize("NFKC", text)
    found = {a + b for run in _UNSPACED.findall(text) for a, b in pairwise(run)}
    found.update(run for run in _UNSPACED.findall(text) if len(run) == 1)
    for word in _words(_CAMEL_HUMP.sub(" ", _UNSPACED.sub(" ", text)).casefold()):
        if word not in _STOP_WORDS and (len(word) > 1 or word.isdigit()):
            found.add(_ENDING.sub("", word)[:_STEM_LENGTH])
    return frozenset(found)


def code_names(text: str) -> frozenset[str]:
    """The words that look like names from the code."""
    return frozenset(token.rstrip("(") for token in _TOKEN.findall(text) if _LOOKS_LIKE_CODE.search(token))


def group(
    texts: Sequence[str],
    may_join: Callable[[int, int], bool] = lambda a, b: True,
    *,
    is_near: Callable[[int, int], bool] = lambda a, b: False,
    threshold: float = THRESHOLD,
) -> list[list[int]]:
    """Partition the indexes of `texts` into groups that say the same thing, ordered by first member.

    `may_join(a, b)`, always asked with a < b, holds for every pair within a group. `is_near(a, b)` says that two are
    about the same code, and so need fewer words in common.
    """
    wordings = [_Wording.of(text) for text in texts]
    scores = [[0.0] * len(texts) for _ in texts]
    seeds = []
    for a, b in combinations(range(len(texts)), 2):
        score = wordings[a].similarity(wordings[b])
        scores[a][b] = scores[b][a] = min(score * _NEAR, 1) if score and is_near(a, b) else score
        if scores[a][b] >= threshold:
            seeds.append((-scores[a][b], a, b))

    # One group is finished before the next starts. Started side by side, two halves of one group can each
    # take a finding of the same reviewer, and then never join.
    free = set(range(len(texts)))
    groups = []
    for _, a, b in sorted(seeds):
        if a in free and b in free and may_join(a, b):
            groups.append(_grow([a, b], free - {a, b}, scores, may_join, threshold))
            free.difference_update(groups[-1])
    return sorted(groups + [[index] for index in free])


def _grow(
    members: list[int],
    others: set[int],
    scores: list[list[float]],
    may_join: Callable[[int, int], bool],
    threshold: float,
) -> list[int]:
    """Add the closest of the others to the members, for as long as one is close enough."""

    def allowed(a: int, b: int) -> bool:
        return may_join(min(a, b), max(a, b))

    # A text's cosine with the sum of the members is its total over the length of that sum.
    total = {other: sum(scores[other][member] for member in members) for other in sorted(others)}
    squared_length = 2 + 2 * scores[members[0]][members[1]]
    candidates = list(total)
    while candidates:
        best = max(candidates, key=total.__getitem__)
        candidates.remove(best)
        length = math.sqrt(squared_length)
        if total[best] / length < threshold:
            break
        belongs_elsewhere = any(
            total[other] / length < threshold <= total[best] / length < scores[best][other] and allowed(best, other)
            for other in total
        )
        if not belongs_elsewhere and all(allowed(best, member) for member in members):
            members.append(best)
            squared_length += 1 + 2 * total.pop(best)
            total = {other: score + scores[best][other] for other, score in total.items()}
    return sorted(members)


@dataclass(frozen=True)
class _Wording:
    """A text's stems. Names from the code mostly say where a defect is, not what, so they count half."""

    stems: frozenset[str]
    weights: dict[str, float]
    length: float

    @classmethod
    def of(cls, text: str) -> "_Wording":
        prose = stems(_TOKEN.sub(lambda token: " " if _LOOKS_LIKE_CODE.search(token[0]) else token[0], text))
        weights = {stem: 1.0 if stem in prose else 0.5 for stem in stems(text)}
        return cls(frozenset(weights), weights, math.sqrt(sum(weight**2 for weight in weights.values())))

    def similarity(self, other: "_Wording") -> float:
        """The cosine, or zero if they share only names and one word, as any two short texts may."""
        products = [self.weights[stem] * other.weights[stem] for stem in self.stems & other.stems]
        shared_words = sum(product > 0.25 for product in products)
        if shared_words >= 2 or (products and self.stems == other.stems):
            return sum(products) / (self.length * other.length)
        return 0.0


def _words(text: str) -> Iterator[str]:
    # `\w` would cut Indic and Arabic words at their vowel marks.
    runs = groupby(text, key=lambda character: unicodedata.category(character)[0] in "LMN")
    return ("".join(run) for is_word, run in runs if is_word)
