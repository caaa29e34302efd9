"""All powers and interactions up to a degree, in the order of scikit-learn's PolynomialFeatures."""

from collections import Counter
from functools import lru_cache
from itertools import combinations_with_replacement, product
from math import comb, prod
from typing import Any

import numpy as np

from streaming_glm.arrays import Array


def count(width: int, degree: int) -> int:
    """The number of monomials, without the constant."""
    return comb(width + degree, degree) - 1


@lru_cache(maxsize=8)
def monomials(width: int, degree: int) -> list[tuple[int, ...]]:
    """Each monomial as the positions of its factors: (0, 0, 1) is a²b. The constant is first."""
    orders = range(degree + 1)
    return [term for order in orders for term in combinations_with_replacement(range(width), order)]


def expand(values: Array, degree: int) -> Array:
    """rows × numbers → rows × monomials."""
    if degree == 1:
        return values
    rows, width = values.shape
    terms = np.empty((count(width, degree), rows))
    terms[:width] = values.T
    end = width
    for order in range(1, degree):
        previous_end = end
        for factor in range(width):
            # The monomials of one order with no earlier factor come last among that order.
            run = comb(width - factor + order - 1, order)
            earlier = terms[previous_end - run : previous_end]
            np.multiply(earlier, terms[factor], out=terms[end : end + run])
            end += run
    return terms.T


def translation(shift: Array, degree: int) -> Any:
    """The sparse matrix that takes the monomials of z, constant first, to those of z + shift."""
    from scipy.sparse import csr_matrix

    terms, divisors, quotients, multiples = _binomial_expansions(len(shift), degree)
    powers = np.append(1.0, expand(shift[None], degree))
    return csr_matrix((multiples * powers[quotients], (terms, divisors)))


@lru_cache(maxsize=8)
def _binomial_expansions(width: int, degree: int) -> tuple[Array, ...]:
    position = {term: at for at, term in enumerate(monomials(width, degree))}
    entries = []
    for term, at in position.items():
        powers = Counter(term)
        for kept in product(*(range(power + 1) for power in powers.values())):
            divisor = Counter(dict(zip(powers, kept, strict=True)))
            places = (position[tuple(part.elements())] for part in (divisor, powers - divisor))
            entries.append((at, *places, float(prod(map(comb, powers.values(), kept)))))
    return tuple(map(np.array, zip(*entries, strict=True)))
