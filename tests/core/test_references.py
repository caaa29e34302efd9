"""Certified and published answers: NIST's least-squares problems, and R's glm."""

import json
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from streaming_glm import StreamingGLM, families
from tests.core.helpers import everything

NIST_DIGITS = {"Norris": 10, "NoInt1": 10, "NoInt2": 10, "Longley": 10, "Filip": 9, "Pontius": 6}
NIST_DIGITS |= {f"Wampler{number}": 6 for number in range(1, 6)}
R_CASES = 51


@pytest.mark.parametrize("name", NIST_DIGITS)
def test_nist_in_three_batches(shared_data, name):
    lines = (shared_data / "nist" / f"{name}.dat").read_text().splitlines()
    certified = [line.split()[1:] for line in lines[:60] if re.match(r"\s+B\d+\s", line)]
    estimates, errors = np.array(certified, dtype=float).T
    data = np.loadtxt(lines[60:])
    has_intercept = not name.startswith("NoInt")
    degree = len(estimates) - 1 if has_intercept and data.shape[1] == 2 else 1
    model = StreamingGLM(degree=degree, fit_intercept=has_intercept)
    for batch in np.array_split(data, 3):
        model.partial_fit(batch[:, 1:], batch[:, 0])
    table = model.summary().table
    assert_allclose(table.estimate, estimates, rtol=10.0 ** -NIST_DIGITS[name])
    if errors.all():
        assert_allclose(table.std_error, errors, rtol=1e-6)


@pytest.mark.parametrize("number", range(R_CASES))
def test_r_glm(shared_data, number):
    cases = json.loads((shared_data / "r_glm_cases.json").read_text())["cases"]
    assert len(cases) == R_CASES
    case = cases[number]
    family = families.named(
        case["family"],
        link=case["link_power"] if case["link"] == "power" else case["link"],
        power=case["variance_power"] if case["family"] == "tweedie" else None,
    )
    model = StreamingGLM(family, fit_intercept=case["fit_intercept"])
    model.fit(np.array(case["rows"]), case["y"], case["weights"], case["offsets"])
    # R stopped short of the optimum in summary_tweedie, so that case is compared relatively.
    relative = 1e-3 if case["id"] == "summary_tweedie" else 0
    tolerance = {"atol": case["suite_abs_tol"], "rtol": relative}
    expected = [case["expected_intercept"], *case["expected_coefficients"]]
    assert_allclose(everything(model), expected, **tolerance)
    summary = model.summary()
    assert summary.converged and summary.exact and not summary.separated
    columns = {"std_errors": "std_error", "statistics": "statistic", "p_values": "p_value"}
    for name, value in case.get("summary", {}).items():
        if name in columns:
            assert_allclose(summary.table[columns[name]], value, **tolerance, err_msg=name)
        elif value is None:
            assert getattr(summary, name) is None
        elif name == "response_residuals":
            residuals = case["y"] - model.predict(case["rows"], offset=case["offsets"])
            assert_allclose(residuals, value, **tolerance)
        elif not name.endswith("residuals"):  # a streaming model keeps no rows
            assert_allclose(getattr(summary, name), value, **tolerance, err_msg=name)
