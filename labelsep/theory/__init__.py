"""The theory of Wei et al. (2022), *To Aggregate or Not?*, and of Liu & Wang (2021), with their errata corrected.

The bounds often exceed the range of the loss, so they rank treatments and guarantee nothing. `loss` is `"ce"`,
`"backward"` or `"peer"`, and static under `jit`.
"""

from labelsep.theory._bounds import Problem, bias_proxy, noise_constant, richness, target_variance, variance_proxy
from labelsep.theory._majority import majority_transition
from labelsep.theory._measured import Bias, measured_bias, measured_variance
from labelsep.theory._rates import (
    Flip,
    balanced_proxy,
    balancing_flip,
    expected_agreement,
    expected_unanimity,
    noisy_error,
    surrogate_proxy,
)
from labelsep.theory._verdicts import (
    HALF_PI,
    Condition,
    Verdict,
    Winner,
    bias_condition,
    bias_verdict,
    printed_separates,
    target_variance_verdict,
    variance_verdict,
)

__all__ = [
    "HALF_PI",
    "Bias",
    "Condition",
    "Flip",
    "Problem",
    "Verdict",
    "Winner",
    "balanced_proxy",
    "balancing_flip",
    "bias_condition",
    "bias_proxy",
    "bias_verdict",
    "expected_agreement",
    "expected_unanimity",
    "majority_transition",
    "measured_bias",
    "measured_variance",
    "noise_constant",
    "noisy_error",
    "printed_separates",
    "richness",
    "surrogate_proxy",
    "target_variance",
    "target_variance_verdict",
    "variance_proxy",
    "variance_verdict",
]
