"""How well a judge agrees with people, and with itself."""
