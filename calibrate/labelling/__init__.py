"""Making human labels: a blind local page, and spreadsheets that go out and come back."""
