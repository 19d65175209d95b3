"""Running every test several times."""

import re

import pytest

from calibrate.tracing.current import REPEAT

MOST = 1000
_SUFFIX = re.compile(r"\[repeat\d+\](?=@|$)|-repeat\d+(?=\](@|$))")


class RepeatPlugin:
    """A repeat is one more parameter, so it has its own fixtures and can go to any worker."""

    def __init__(self, config: pytest.Config) -> None:
        self.count = config.option.calibrate_repeat
        if not 1 <= self.count <= MOST:
            raise pytest.UsageError(f"repeats run from 1 to {MOST}; got {self.count}.")
        self.ids = [f"repeat{number + 1}" for number in range(self.count)]
        config.args[:] = [one for argument in config.args for one in self._repeated(argument)]

    def _repeated(self, argument: str) -> list[str]:
        """A test that is named with its parameters stands for all its repeats."""
        if "::" in argument and argument.endswith("]") and not _SUFFIX.search(argument):
            return [f"{argument[:-1]}-{name}]" for name in self.ids]
        return [argument]

    @pytest.fixture(name=REPEAT, autouse=True)
    def _repeat(self) -> None:
        """Gives every test a name to be parametrized by."""

    @pytest.hookimpl(trylast=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        metafunc.parametrize(REPEAT, range(self.count), indirect=True, ids=self.ids)


def without_repeat(node_id: str) -> str:
    return _SUFFIX.sub("", node_id)
