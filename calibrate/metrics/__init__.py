"""Metrics: what to ask about a case, and how to score the answer.

They are listed in `__init__.pyi`. Each loads on first use, so that a judge pays for no other's
import.
"""

import lazy_loader

from calibrate.core.code import snake_case

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

BUILT_IN = {snake_case(name): name for name in __all__ if not name.lower().endswith("metric")}
"""The metrics that calibrate.toml can name, with their classes' names."""
