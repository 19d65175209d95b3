"""Find out whether an LLM judge can be trusted.

The public names are listed in `__init__.pyi`. Each loads on first use, so importing the package
costs nothing and has no side effect.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# Leaves out what imports pytest, so that `from calibrate import *` works without it.
__all__ = [name for name in _names if name not in ("llm_unit", "parametrize")]
