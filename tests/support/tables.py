"""Small tables, written as text."""

import numpy as np

from calibrate.stats.shares import Shares

# Krippendorff (2011), turned so that each string is a case. A dot is a missing rating.
KRIPPENDORFF = [
    "".join(case)
    for case in zip("123321412...", "1233224125..", ".33323422513", "12332441251.", strict=True)
]


def table(text):
    return np.array([row.split() for row in text.split("/")], float)


def from_table(counts):
    """The labels and verdicts that have this confusion table."""
    return np.divmod(np.arange(counts.size).repeat(counts.ravel().astype(int)), len(counts))


def shares(cases):
    given = [(case, float(v)) for case, values in enumerate(cases) for v in values if v != "."]
    case, value = np.array(given).T
    return Shares.of(case.astype(np.intp), value, len(cases))
