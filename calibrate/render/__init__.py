"""A `View` as terminal text, Markdown, HTML or a chart. It knows no result type."""
