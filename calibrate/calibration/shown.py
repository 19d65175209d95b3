"""How a result shows itself."""


class Shown:
    """The base of every result. What it shows is drawn by `report`, imported when needed."""
