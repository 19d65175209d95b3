"""The address of a gateway, where a judge takes it from the environment."""

from calibrate.metrics.base import Metric
from calibrate.models.hosted import HostedModel


def addresses(metric: Metric) -> dict[str, str]:
    """For the lock: the addresses that the judge's models took from variables, by variable."""
    hosted = (model for model in metric.models if isinstance(model, HostedModel))
    return {model.address_variable: model.endpoint for model in hosted if model.address_from_env}


def assume_addresses(metric: Metric, accepted: dict[str, str]) -> None:
    """A job with no key has none of its author's variables either, so it takes the lock's word."""
    for model in metric.models:
        if isinstance(model, HostedModel) and model.address_variable in accepted:
            model.assume_address(accepted[model.address_variable])
